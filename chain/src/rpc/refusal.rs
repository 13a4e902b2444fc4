//! Sorts refusals by their wording. Codes alone mislead: -32005 is both a rate limit and "too many logs".

use crate::Refusal;

const HTTP_UNAUTHORIZED: i64 = 401;
const HTTP_TOO_MANY_REQUESTS: i64 = 429;
const HISTORY_PRUNED: i64 = 4444;

const RATE_LIMIT_PHRASES: [&str; 8] = [
    "rate limit",
    "rate exceeded",
    "too many requests",
    "request limit",
    "request count exceeded",
    "credits limited",
    "concurrent requests",
    "per second",
];

/// `code` is an HTTP status or a JSON-RPC error code; providers use each as the other.
pub(super) fn classify(code: i64, message: &str) -> Refusal {
    let message = message.to_ascii_lowercase();
    if code == HTTP_TOO_MANY_REQUESTS || RATE_LIMIT_PHRASES.iter().any(|phrase| message.contains(phrase)) {
        Refusal::RateLimited
    } else if code == HTTP_UNAUTHORIZED || code == HISTORY_PRUNED || message.contains("pruned history") {
        Refusal::Lasting
    } else {
        Refusal::Other
    }
}
