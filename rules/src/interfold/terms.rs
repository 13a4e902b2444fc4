//! What a request freezes, read from its own transaction and from the settings before it.

use alloy_primitives::{Address, B256, U256};

use super::{HistoryError, Moment, RequestChange, Threshold, VrfRequest, ledger::Ledger, timeline::When};

/// One log about one request.
#[derive(Debug, Clone)]
pub(super) struct Entry {
    pub at: Moment,
    pub transaction: B256,
    pub emitter: Address,
    pub change: RequestChange,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Entropy {
    BlockHash { block: u64, deadline: u64 },
    Vrf(VrfRequest),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Terms {
    pub chain_id: u64,
    pub registry: Address,
    pub e3_id: U256,
    pub at: Moment,
    pub transaction: B256,
    pub entropy: Entropy,
    /// One seat for each bond owner.
    pub capped: bool,
    /// Interfold's `committeeSize`, which names a threshold.
    pub size: u8,
    pub threshold: Threshold,
    pub ticket_price: U256,
    pub dkg_window: u64,
}

impl Terms {
    pub(super) fn read(chain_id: u64, e3_id: U256, entries: &[Entry], ledger: &Ledger) -> Result<Self, HistoryError> {
        let opening = entries.iter().find(|entry| entry.change.opens()).ok_or(HistoryError::NoRegistryLog)?;
        let Entry { at, transaction, emitter: registry, .. } = *opening;
        if matches!(opening.change, RequestChange::BlockHashRequested { entropy_block, .. }
            if Some(entropy_block) != at.block.checked_add(1))
        {
            return Err(HistoryError::Unsupported);
        }
        let beside = || entries.iter().filter(|entry| entry.transaction == transaction).map(|entry| &entry.change);
        let size = beside().find_map(|change| match change {
            RequestChange::Requested { size } => Some(*size),
            _ => None,
        });
        let size = size.ok_or(HistoryError::NoInterfoldLog)?;

        let when = When::At(at);
        // Demanded even where the request logs its price: without it, the bonding contract's logs are missing.
        let set_price = ledger.ticket_price.get(when).ok_or(HistoryError::NeverSet("ticket price"))?;
        let (entropy, threshold, ticket_price, capped) = match opening.change {
            RequestChange::BlockHashRequested { entropy_block, threshold, deadline, ticket_price } => {
                (Entropy::BlockHash { block: entropy_block, deadline }, threshold, ticket_price, false)
            }
            RequestChange::RandomnessRequested { request_id, provider, deadline } => {
                let window = ledger.submission_window.get(when).ok_or(HistoryError::NeverSet("submission window"))?;
                let threshold = ledger.threshold(size, when).ok_or(HistoryError::NeverSet("committee thresholds"))?;
                let request = VrfRequest { provider, request_id, response_deadline: deadline, window };
                let capped = beside().any(|change| *change == RequestChange::OwnerCapEnabled);
                (Entropy::Vrf(request), threshold, set_price, capped)
            }
            _ => return Err(HistoryError::NoRegistryLog),
        };
        let dkg_window = ledger.dkg_window.get(when).ok_or(HistoryError::NeverSet("DKG window"))?;
        let terms = Self {
            chain_id,
            registry,
            e3_id,
            at,
            transaction,
            entropy,
            capped,
            size,
            threshold,
            ticket_price,
            dkg_window,
        };
        terms.check_possible(ledger).map(|()| terms)
    }

    /// The registry reverts such a request, so finding one means that logs are missing.
    fn check_possible(&self, ledger: &Ledger) -> Result<(), HistoryError> {
        let (active, seats) = (ledger.active_count(self.snapshot_time()), self.threshold.seats);
        if self.ticket_price.is_zero() {
            Err(HistoryError::Zero("ticket price"))
        } else if seats == 0 {
            Err(HistoryError::Zero("committee size"))
        } else if active < seats as usize {
            Err(HistoryError::TooFewActive { active, seats })
        } else {
            Ok(())
        }
    }

    /// Nothing in the request's own second counts, so the requester cannot shape the pool in the same block.
    pub fn snapshot_time(&self) -> u64 {
        self.at.timestamp.saturating_sub(1)
    }

    /// The polynomial threshold `T`, which is not on chain. For a size that Interfold has not defined, `H - 1` is
    /// our guess.
    pub fn polynomial_threshold(&self) -> u32 {
        [1, 4, 9].get(usize::from(self.size)).copied().unwrap_or(self.threshold.viable.saturating_sub(1))
    }
}

impl RequestChange {
    pub(super) fn opens(&self) -> bool {
        matches!(self, Self::BlockHashRequested { .. } | Self::RandomnessRequested { .. })
    }
}
