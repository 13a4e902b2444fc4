//! The ids of projects and subscriptions.

use alloy_primitives::{Address, B256};
use quorate_proto::{Network, hash_parts};

use super::{Code, Invalid};

pub fn project_id(developer: Address, slug: &str) -> Result<B256, Invalid> {
    let well_formed = (3..=48).contains(&slug.len())
        && Network::is_valid_name(slug)
        && !slug.starts_with('-')
        && !slug.ends_with('-');
    Code::InvalidSlug.unless(well_formed, "a slug is 3 to 48 of a-z, 0-9 and -, and neither starts nor ends with -")?;
    Ok(hash_parts(&[b"necter-project-v1:", developer.as_slice(), slug.as_bytes()]))
}

pub fn subscription_id(project_id: B256, owner: Address, node_key: B256) -> B256 {
    hash_parts(&[&project_id.0, &owner.into_word().0, &node_key.0])
}
