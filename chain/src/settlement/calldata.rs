//! Certificates, sets and payments as the contracts take them. Points are uncompressed, as EIP-2537 wants them.

use alloy_primitives::{Address, B256, U256};
use quorate_proto::{Certificate, Claim, ValidatorSet, bls};
use quorate_rules::necter::rewards::{Rewards, reward_leaf, reward_tree};

use super::bindings::{self, CertificateVerifier, RewardVault};

impl From<&Claim> for bindings::Claim {
    fn from(claim: &Claim) -> Self {
        Self { kind: claim.kind as u8, at: claim.at, subject: claim.subject, digest: claim.digest }
    }
}

/// Fails if the signature is not on the curve. Every other check is the contract's.
impl TryFrom<&Certificate> for bindings::Certificate {
    type Error = bls::PointError;

    fn try_from(certificate: &Certificate) -> Result<Self, bls::PointError> {
        Ok(Self {
            networkId: certificate.network_id,
            validatorsHash: certificate.validators_hash,
            claim: (&certificate.claim).into(),
            proof: certificate.proof.clone(),
            signers: certificate.signers.clone(),
            signature: words(&bls::Signature::from_bytes(certificate.signature.as_slice())?.coordinates()),
        })
    }
}

pub fn members(set: &ValidatorSet) -> Vec<bindings::Member> {
    let keys = (0..).map_while(|index| set.key(index));
    keys.zip(set.members())
        .map(|(key, member)| bindings::Member { blsKey: words(&key.coordinates()), ed25519Key: member.public_key })
        .collect()
}

/// `certificate` is the outgoing set's, for `next`.
pub fn hand_over_call(
    certificate: &Certificate,
    next: &ValidatorSet,
) -> Result<CertificateVerifier::handOverCall, bls::PointError> {
    let certificate = certificate.try_into()?;
    Ok(CertificateVerifier::handOverCall { certificate, activeFrom: next.active_from(), members: members(next) })
}

/// `receipt` is the canonical JSON of a receipt's body.
pub fn settle_call(receipt: &[u8], certificate: &Certificate) -> Result<RewardVault::settleCall, bls::PointError> {
    Ok(RewardVault::settleCall { receipt: receipt.to_vec().into(), certificate: certificate.try_into()? })
}

/// `None` if the receipt pays `miner` nothing.
pub fn claim_call(rewards: &Rewards, miner: Address) -> Option<RewardVault::claimCall> {
    let Rewards { project_id, round: epoch, ref compute_units, .. } = *rewards;
    let amount = compute_units.iter().find(|row| row.miner == miner)?.amount;
    let tree = reward_tree(project_id, epoch, compute_units.iter().map(|row| (row.miner, row.amount)));
    let proof: Vec<B256> = tree.proof(reward_leaf(project_id, epoch, miner, amount))?;
    Some(RewardVault::claimCall { epoch, miner, amount: amount.0, proof })
}

/// Each 48-byte element takes two words.
fn words<const WORDS: usize>(elements: &[[u8; 48]]) -> [U256; WORDS] {
    std::array::from_fn(|index| {
        let (high, low) = elements[index / 2].split_at(16);
        U256::from_be_slice(if index % 2 == 0 { high } else { low })
    })
}
