//! E3 ids, as people paste them.

use alloy_primitives::{Address, U256};
use anyhow::{Context, Result, bail};
use quorate_chain::interfold::Synced;
use quorate_rules::interfold::{e3_id, e3_id_parts};

use crate::cli::printable;

/// Several words that are shorter than this in all are request numbers, not the pieces of one id.
const SHORTEST_ID: usize = 40;

/// Decimal or hex, with any spacing, even if the shell has split it there.
pub fn parse(words: &[String]) -> Result<U256> {
    let text = &words.join(" ");
    if words.len() > 1 && text.len() < SHORTEST_ID {
        bail!("\"{}\" is more than one id\nfix: trace one request at a time", printable(text));
    }
    let digits = text.replace(|c: char| c.is_whitespace() || "_,\"'#".contains(c), "").to_ascii_lowercase();
    let (digits, radix) = match digits.strip_prefix("0x") {
        Some(hex) => (hex, 16),
        None if digits.len() == 64 => (digits.as_str(), 16),
        None => (digits.as_str(), 10),
    };
    U256::from_str_radix(digits, radix).ok().filter(|_| !digits.is_empty()).with_context(|| {
        let text = printable(text);
        format!("\"{text}\" is not an E3 id\nfix: give the id in decimal or 0x hex, or its number from `quorate interfold list`")
    })
}

/// Takes an id with no address in it for the counter of one of `interfold`'s requests.
pub fn resolve(given: U256, interfold: Address, synced: &Synced) -> Result<U256> {
    let replay = &synced.replay;
    let (address, counter) = e3_id_parts(given);
    let numbered = u64::try_from(counter).ok().filter(|_| address.is_zero()).map(|counter| e3_id(interfold, counter));
    if let Some(known) = numbered.into_iter().chain([given]).find(|id| replay.requests().contains(id)) {
        return Ok(known);
    }
    if !address.is_zero() && address != interfold {
        bail!(
            "unknown request: that id belongs to an Interfold contract at {address}, but this one is at {interfold}\n\
             fix: check the id, and use the endpoint and addresses of its deployment"
        );
    }
    let held = match replay.requests().len() {
        0 => "has no requests yet".into(),
        1 => "has only request 0".into(),
        count => format!("has requests 0 to {}", count - 1),
    };
    bail!(
        "unknown request {counter}: as of block {}, the deployment at {interfold} {held}\n\
         fix: see `quorate interfold list`, or wait for the endpoint to reach the request's block",
        synced.head.number
    )
}
