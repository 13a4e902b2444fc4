//! The call by which ValidatorRegistry's owner announces a set.

use alloy_primitives::{Address, Bytes, U256};
use alloy_sol_types::SolCall;
use quorate_proto::ValidatorSet;

use crate::account::estimate;
use crate::contracts::ValidatorRegistry::{Member, announceCall, ownerCall};
use crate::{ChainError, Rpc, SendError};

/// ValidatorRegistry's `NOTICE_SECS`.
pub const NOTICE_SECS: u64 = 2 * 86_400;
/// CertificateVerifier's `MAX_MEMBERS`.
pub const MAX_VERIFIED_MEMBERS: usize = 191;

pub async fn owner(rpc: &Rpc, registry: Address) -> Result<Address, ChainError> {
    rpc.call(registry, &ownerCall {}).await
}

pub fn call(set: &ValidatorSet) -> announceCall {
    let members = set.members().iter().map(|member| Member {
        blsPublicKey: member.bls_public_key.into(),
        proofOfPossession: member.proof_of_possession.into(),
        ed25519PublicKey: member.public_key,
    });
    announceCall { setId: set.id(), activeFrom: set.active_from(), members: members.collect() }
}

/// The calldata, once a trial shows that the registry would take it from `owner` now.
pub async fn tried(rpc: &Rpc, registry: Address, owner: Address, call: &announceCall) -> Result<Bytes, SendError> {
    let data = call.abi_encode().into();
    estimate(rpc, owner, Some(registry), U256::ZERO, &data).await?;
    Ok(data)
}
