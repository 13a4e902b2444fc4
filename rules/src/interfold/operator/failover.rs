//! Who aggregates, as one member sees it. A party that overruns its budget gives way to the next.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::interfold::aggregator;

/// In the order that an E3 passes through them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Phase {
    DkgRoster,
    PublicKey,
    Plaintext,
}

/// The seconds that each aggregator gets.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budgets {
    pub dkg_roster: u64,
    pub public_key: u64,
    pub plaintext: u64,
}

impl Default for Budgets {
    fn default() -> Self {
        Self { dkg_roster: 600, public_key: 2400, plaintext: 600 }
    }
}

impl Budgets {
    fn of(&self, phase: Phase) -> u64 {
        match phase {
            Phase::DkgRoster => self.dkg_roster,
            Phase::PublicKey => self.public_key,
            Phase::Plaintext => self.plaintext,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Turn {
    pub phase: Phase,
    pub party: usize,
    pub deadline: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Failover {
    parties: usize,
    /// Expelled or locally excluded, for good.
    barred: BTreeSet<usize>,
    timed_out: BTreeSet<usize>,
    /// The latest phase to begin, and whether it is still running.
    phase: Option<(Phase, bool)>,
    pub turn: Option<Turn>,
}

impl Failover {
    pub fn new(parties: usize) -> Self {
        Self { parties, ..Self::default() }
    }

    pub fn bar(&mut self, party: usize) {
        self.barred.insert(party);
    }

    /// Hearing of a phase again, as after a restart, leaves its clock alone.
    pub fn mark(&mut self, phase: Phase, running: bool) {
        if self.phase.is_none_or(|(latest, _)| phase > latest || phase == latest && !running) {
            self.phase = Some((phase, running));
            self.timed_out.clear();
            self.turn = None;
        }
    }

    pub fn advance(&mut self, now: u64, budgets: &Budgets) {
        let Some((phase, true)) = self.phase else { return };
        let mut skipped = &self.barred | &self.timed_out;
        if let Some(overdue) = self.turn.filter(|turn| now >= turn.deadline) {
            let was_active = skipped.insert(overdue.party);
            if aggregator(self.parties, &skipped).is_some() {
                self.timed_out.insert(overdue.party);
            } else if was_active {
                // The last party is never dropped.
                return;
            }
        }
        let party = aggregator(self.parties, &skipped);
        if party != self.turn.map(|turn| turn.party) {
            self.turn = party.map(|party| Turn { phase, party, deadline: now.saturating_add(budgets.of(phase)) });
        }
    }
}
