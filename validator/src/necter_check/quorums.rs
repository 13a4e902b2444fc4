//! Counts validators' signatures. Only today's validators are known, so any other signer counts for nothing.

use std::collections::BTreeSet;

use alloy_primitives::B256;
use quorate_proto::{ed25519::PublicKey, quorum};
use quorate_rules::necter::keys::{Endorsement, Purpose};
use serde_json::Value;

use super::{
    Standing::{Inferred, Published},
    network::Network,
    subject::Subject,
};

/// The keys whose signatures verified.
pub type Signers = BTreeSet<PublicKey>;

impl Subject<'_> {
    pub fn attesters(&self, field: &str, attestations: &Value, purpose: Purpose, hash: B256) -> Signers {
        let attestations: Vec<Endorsement> = self.read(field, attestations).unwrap_or_default();
        let holds = |(index, one): &(usize, &Endorsement)| {
            let holds = one.holds(purpose, hash, &[one.public_key]);
            self.require(&format!("{field}[{index}]"), Published, holds, "its signature or `node_id` does not verify")
        };
        attestations.iter().enumerate().filter(holds).map(|(_, one)| one.public_key).collect()
    }

    pub fn require_quorum(&self, field: &str, network: &Network, signers: &Signers) {
        let (current, needed) = (network.count(signers), quorum(network.validators.len()));
        let (strangers, short) = (signers.len() - current, format!("{current} validators signed, and {needed} must"));
        match (current >= needed, strangers) {
            (true, 0) => {}
            (true, _) => self.skip("signatures by other keys", "they are not validators now, and may have been"),
            (false, 0) => self.fault(field, Published, short),
            (false, _) => {
                self.fault(field, Inferred, format!("{short}; {strangers} other keys did, perhaps past validators"));
            }
        }
    }
}

impl Network {
    pub fn is_quorum(&self, signers: &Signers) -> bool {
        self.count(signers) >= quorum(self.validators.len())
    }

    fn count(&self, signers: &Signers) -> usize {
        self.validators.iter().filter(|key| signers.contains(*key)).count()
    }
}
