//! Keeps an API key out of text that a provider wrote, since providers echo the request in their errors.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use url::{Url, form_urlencoded};

/// Shorter parts of a path or query, such as `v3`, are no keys, and hiding them would garble the text.
const MIN_KEY_LEN: usize = 4;
const MAX_QUOTE_CHARS: usize = 300;

/// Each part of a URL that may be a key, in each form that it may come back in. Longest first, in lower case.
#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(url: &Url) -> Self {
        let (user, password) = (url.username(), url.password().unwrap_or_default());
        let parts = url.path().split('/').chain(url.query().unwrap_or_default().split(['&', '=']));
        let parts = parts.filter(|part| part.len() >= MIN_KEY_LEN).chain([user, password]);
        let mut secrets: Vec<String> = parts
            .flat_map(|part| [part.to_owned(), percent_decode(part), percent_decode(&part.replace('+', " "))])
            .collect();
        if !user.is_empty() || !password.is_empty() {
            secrets.push(STANDARD_NO_PAD.encode(percent_decode(&format!("{user}:{password}"))));
        }
        secrets.retain(|secret| !secret.is_empty());
        secrets.iter_mut().for_each(|secret| secret.make_ascii_lowercase());
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self(secrets)
    }

    /// The start of `text` on one line, with every secret hidden.
    pub fn quote(&self, text: &str) -> String {
        let mut rest = text.trim();
        let mut quoted = String::new();
        for _ in 0..MAX_QUOTE_CHARS {
            let Some(next) = rest.chars().next() else { return quoted };
            let starts_with =
                |secret: &&String| rest.get(..secret.len()).is_some_and(|s| s.eq_ignore_ascii_case(secret));
            if let Some(secret) = self.0.iter().find(starts_with) {
                quoted.push_str("***");
                rest = &rest[secret.len()..];
            } else {
                quoted.push(if next.is_control() { ' ' } else { next });
                rest = &rest[next.len_utf8()..];
            }
        }
        quoted + "..."
    }
}

fn percent_decode(part: &str) -> String {
    // The form decoder gives these three a meaning that they do not have here.
    let escaped = part.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
    form_urlencoded::parse(escaped.as_bytes()).map(|(decoded, _)| decoded).collect()
}
