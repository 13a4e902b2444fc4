//! The handover duty: each set certifies its successor, as soon as that one's announcement is finalized.

use std::sync::Arc;

use quorate_proto::ValidatorSet;

use super::Context;
use crate::{quorum::Derived, sealed::body::set_body};

/// What the chain says of the validator sets.
#[derive(Debug, Clone)]
pub struct KnownSets {
    /// Set 0 and the valid ones that are finalized, ascending.
    pub sets: Vec<Arc<ValidatorSet>>,
    /// The ids of those whose handover has no certificate here.
    pub uncertified: Vec<u64>,
    /// No other set can be active before this time.
    pub until: u64,
}

#[derive(Default)]
pub(super) struct Handovers {
    /// The id of the last set that has been attested or found certified.
    last: u64,
}

impl Handovers {
    pub fn on_sets(&mut self, cx: &mut Context, known: &KnownSets) {
        cx.with_quorum(|seats, now| seats.on_sets(now, &known.sets, known.until));
        for set in known.sets.iter().skip(1).filter(|set| set.id() > self.last) {
            let claim = set.handover_claim();
            if known.uncertified.contains(&set.id()) && !cx.quorum.was_certified_lately(&claim.key()) {
                cx.attest(vec![Derived { claim, body: set_body(set).into() }]);
            }
        }
        self.last = known.sets.last().map_or(0, |set| set.id());
    }
}
