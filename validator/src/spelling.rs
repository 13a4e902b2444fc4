//! Finds the key that someone meant, from serde's account of what is wrong with a file.

use serde_json::Value;

/// Of Jaro-Winkler similarity, which favours a common start, as in `rpc` for `rpc_url`.
const SIMILAR: f64 = 0.8;

/// The error, with a line of advice if a misspelling explains it. `json` is the file, if it is JSON.
pub fn with_suggestion(error: &str, json: Option<&str>) -> String {
    match among_expected(error).or_else(|| among_present(error, &serde_json::from_str(json?).ok()?)) {
        Some((typed, meant)) => format!("{error}\nfix: write `{meant}` in place of `{typed}`"),
        None => error.into(),
    }
}

/// For "unknown field `a`, expected one of `b`, `c`".
fn among_expected(error: &str) -> Option<(String, String)> {
    let mut quoted = error.strip_prefix("unknown ")?.split('`').skip(1).step_by(2);
    let typed = quoted.next()?;
    let scored = quoted.map(|name| (strsim::jaro_winkler(&bare(typed), &bare(name)), name));
    let (_, meant) = scored.filter(|(score, _)| *score >= SIMILAR).max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some((typed.into(), meant.into()))
}

/// For "missing field `a`", which is all that a type says when it passes over keys that it does not know.
fn among_present(error: &str, file: &Value) -> Option<(String, String)> {
    let meant = error.strip_prefix("missing field `")?.split('`').next()?;
    Some((near_miss(file, meant)?.into(), meant.into()))
}

/// Stricter than [`SIMILAR`], since most keys here are right as they are.
fn near_miss<'a>(value: &'a Value, meant: &str) -> Option<&'a str> {
    let is_near = |key: &&String| strsim::damerau_levenshtein(&bare(key), &bare(meant)) <= (meant.len() / 3).min(2);
    match value {
        Value::Array(items) => items.iter().find_map(|item| near_miss(item, meant)),
        Value::Object(object) => {
            let here = object.keys().find(is_near).filter(|_| !object.contains_key(meant));
            here.map(String::as_str).or_else(|| object.values().find_map(|inner| near_miss(inner, meant)))
        }
        _ => None,
    }
}

/// So that `rpcUrl`, `rpc-url` and `RPC_URL` are all `rpc_url`.
fn bare(key: &str) -> String {
    key.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).take(64).collect()
}
