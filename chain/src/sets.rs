//! Reads the validator sets that ValidatorRegistry has announced.

use alloy_primitives::{Address, U64};
use quorate_proto::{Member, ValidatorSet, field};
use serde_json::json;

use crate::contracts::ValidatorRegistry::{self, latestSetIdCall, validatorSetCall};
use crate::{ChainError, Rpc};

/// No two sets start on one day, so these are eleven years of them.
const MAX_UNREAD_SETS: u64 = 4096;

#[derive(Debug, Clone)]
pub struct Announcement {
    pub id: u64,
    pub active_from: u64,
    /// The contract checks no point or proof. A set that is not valid never takes over.
    pub set: Result<ValidatorSet, String>,
    pub is_finalized: bool,
}

/// Those with an id above `after`, in order.
pub async fn read_announcements(rpc: &Rpc, registry: Address, after: u64) -> Result<Vec<Announcement>, ChainError> {
    let latest = rpc.call(registry, &latestSetIdCall {}).await?;
    if latest <= after {
        return Ok(Vec::new());
    }
    if latest - after > MAX_UNREAD_SETS {
        return Err(rpc.malformed(format_args!("{latest} validator sets, where {after} are known")));
    }
    // Read before the sets, so that what is called finalized cannot have been replaced since. Before the registry
    // existed, or while finality is stalled past the endpoint's state, nothing is known to be.
    let finalized =
        async { rpc.call_at(registry, &latestSetIdCall {}, json!(U64::from(rpc.finalized().await?.number))).await };
    let (finalized, mut announcements) = (finalized.await.unwrap_or(0), Vec::new());
    for id in (after..=latest).skip(1) {
        let announced = rpc.call(registry, &validatorSetCall { setId: id }).await?;
        let members: Result<Vec<_>, _> = announced.members.iter().map(member).collect();
        let set = members.and_then(|members| {
            ValidatorSet::new(id, announced.activeFrom, members).map_err(|error| error.to_string())
        });
        announcements.push(Announcement { id, active_from: announced.activeFrom, set, is_finalized: id <= finalized });
    }
    Ok(announcements)
}

fn member(listed: &ValidatorRegistry::Member) -> Result<Member, String> {
    Ok(Member {
        bls_public_key: field("blsPublicKey", &listed.blsPublicKey).map_err(|malformed| malformed.0)?,
        proof_of_possession: field("proofOfPossession", &listed.proofOfPossession).map_err(|malformed| malformed.0)?,
        public_key: listed.ed25519PublicKey,
    })
}
