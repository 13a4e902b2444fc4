//! Ids as people paste them.

use std::str::FromStr;

/// In lower case, with no spaces or quotes around it, and with `:` for a browser's `%3A`.
pub fn tidy(pasted: &str) -> String {
    pasted.trim().trim_matches('"').to_lowercase().replace("%3a", ":")
}

pub fn parse<T: FromStr>(pasted: &str) -> Result<T, T::Err> {
    tidy(pasted).parse()
}
