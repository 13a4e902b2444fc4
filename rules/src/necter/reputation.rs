//! How an epoch changes a subscription's reputation.

use serde::Deserialize;

use super::params::PARAMS;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub struct Conduct {
    /// Leases whose vote is in a finalized round.
    pub agreed: u64,
    /// Accepted leases with no valid vote in time.
    pub missed: u64,
    /// Offers that got no reply.
    pub unanswered: u64,
    /// Votes proven wrong.
    pub invalid: u64,
}

impl Conduct {
    pub fn next_reputation(&self, reputation: u64) -> u64 {
        let gained = reputation.saturating_add(25 * self.agreed.min(40));
        let losses = [self.missed.saturating_mul(150), 25 * self.unanswered.min(40), self.invalid.saturating_mul(2500)];
        losses.into_iter().fold(gained, u64::saturating_sub).clamp(PARAMS.reputation_min, PARAMS.reputation_max)
    }
}
