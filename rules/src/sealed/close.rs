//! Derives an epoch's reward receipt and reputation table from its sealed close.
//!
//! The result depends on the close, the documents that it names and certificates alone. What else a validator knows
//! goes into remarks, which decide nothing. Submissions are added one at a time, so memory grows with the miners
//! and hardly with the rounds.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{B256, keccak256};
use bytes::Bytes;
use quorate_proto::{
    Claim, ClaimKey, Malformed, field,
    sealed::{Close, Submission},
};

use super::{
    body::RoundBody,
    conduct::{Behaviour, FinalRound, judge},
    examine::CertifiedEpoch,
    reputations::Reputations,
    round::{Form, SealedRound},
};
use crate::{
    duties::ProjectEpoch,
    necter::{
        canon::Canonical, consensus::Consensus, params::PARAMS, reputation::Conduct, rewards::Rewards,
        round_id::RoundId, units::Earnings,
    },
    quorum::Derived,
};

const MAX_LAPSES: usize = 20;

/// Why a close gives no claims.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    /// It may yet arrive.
    #[error("{0}")]
    Lacking(String),
    /// No honest validator signs this close.
    #[error("{0}")]
    Invalid(String),
}

impl From<Malformed> for Obstacle {
    fn from(malformed: Malformed) -> Self {
        Self::Invalid(format!("it holds a {malformed}"))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Closed {
    /// The rewards, then the reputation table.
    pub claims: Vec<Derived>,
    /// What speaks against the Hub's close.
    pub remarks: Vec<String>,
}

impl Closed {
    /// Leaves out the claims that `held` gives. Both must come from one close, so one that differs stops the other.
    pub fn without(mut self, held: &[Claim]) -> Result<Self, Obstacle> {
        if let Some(other) = held.iter().find(|held| self.claims.iter().all(|ours| ours.claim != **held)) {
            return Err(Obstacle::Invalid(format!("{} was certified from another close", other.key())));
        }
        self.claims.retain(|ours| !held.contains(&ours.claim));
        Ok(self)
    }
}

pub struct Closing {
    epoch: ProjectEpoch,
    unpaid: BTreeSet<u32>,
    seen: BTreeSet<u32>,
    unpaid_but_certified: Vec<u32>,
    earnings: Earnings,
    conduct: BTreeMap<B256, Conduct>,
    /// The first rounds in which this subscription lost reputation are noted, with what it did.
    pub followed: Option<B256>,
    lapses: Vec<(RoundId, &'static str)>,
}

impl Closing {
    pub fn new(close: &Close) -> Result<Self, Obstacle> {
        if close.reputation_epoch.is_some_and(|base| base >= close.epoch) {
            return Err(Obstacle::Invalid("the table that it builds on is not of an earlier epoch".into()));
        }
        Ok(Self {
            epoch: ProjectEpoch { project_id: field("project_id", &close.project_id)?, epoch: close.epoch },
            unpaid: close.unpaid.iter().copied().collect(),
            seen: BTreeSet::new(),
            unpaid_but_certified: Vec::new(),
            earnings: Earnings::default(),
            conduct: BTreeMap::new(),
            followed: None,
            lapses: Vec::new(),
        })
    }

    /// Counts the close's next submission. A slot's round is the first well-formed one that the close names.
    pub fn add<E: From<Obstacle>>(
        &mut self,
        submission: &Submission,
        snapshot: Option<&CertifiedEpoch>,
        certified: impl Fn(ClaimKey) -> Result<Option<RoundBody>, E>,
    ) -> Result<(), E> {
        let ProjectEpoch { project_id, epoch } = self.epoch;
        if (submission.project_id.as_ref(), submission.epoch) != (project_id.as_slice(), epoch) {
            return Err(Obstacle::Invalid(format!("submission {} is of another epoch", submission.cursor)).into());
        }
        let mut paid = Vec::new();
        let rounds = submission.rounds.iter().filter_map(|round| SealedRound::read(project_id, epoch, round).ok());
        for round in rounds.filter(|round| self.seen.insert(round.slot.seq)) {
            let seq = round.slot.seq;
            match (certified(round.slot.key())?, round.form) {
                (body, _) if self.unpaid.contains(&seq) => self.unpaid_but_certified.extend(body.map(|_| seq)),
                (None, _) => return Err(Obstacle::Lacking(format!("round {seq} has no certificate here")).into()),
                (Some(body), _) if body.round_id() != round.round_id => {
                    return Err(Obstacle::Invalid(format!("round {seq} was certified with another task")).into());
                }
                (Some(RoundBody::Committee(record)), Form::Committee { task, transcript }) => {
                    paid.push((task, transcript, record));
                }
                // No miner earns in a fallback round.
                (Some(_), _) => {}
            }
        }
        let paid: Vec<_> =
            paid.iter().map(|(task, transcript, record)| FinalRound { task, transcript, record }).collect();
        Ok(if paid.is_empty() { Ok(()) } else { self.count(&paid, snapshot) }?)
    }

    /// The conduct and the lapses of the followed subscription.
    pub fn into_followed(self) -> (Conduct, Vec<(RoundId, &'static str)>) {
        (self.followed.and_then(|id| self.conduct.get(&id).copied()).unwrap_or_default(), self.lapses)
    }

    /// `table` is the one that the close builds on.
    pub fn finish(self, chain_id: u64, consensus: &Consensus, mut table: Reputations) -> Closed {
        let ProjectEpoch { project_id, epoch } = self.epoch;
        let economics = &consensus.economics;
        let rows = self.earnings.capped(economics.max_recipients_per_epoch, economics.max_units_per_epoch);
        self.conduct.iter().for_each(|(&subscription_id, conduct)| table.apply(subscription_id, conduct));
        let derived = |key: ClaimKey, body: Vec<u8>| Derived {
            claim: key.claim(consensus.work.epoch_secs.start(epoch), keccak256(&body)),
            body: Bytes::from(body),
        };
        let rewards = Rewards::new(chain_id, project_id, epoch, consensus, &rows);
        let claims = vec![
            derived(self.epoch.rewards_key(), rewards.canonical()),
            derived(self.epoch.reputation_key(), table.canonical()),
        ];
        Closed { claims, remarks: self.remarks() }
    }

    fn count(&mut self, rounds: &[FinalRound], snapshot: Option<&CertifiedEpoch>) -> Result<(), Obstacle> {
        let snapshot = snapshot.ok_or_else(|| Obstacle::Lacking("the snapshot has no certificate here".into()))?;
        rounds.iter().for_each(|round| self.earnings.add(round.record, PARAMS.gas_per_unit));
        for deed in judge(rounds, snapshot).map_err(|invalid| Obstacle::Invalid(invalid.reason))? {
            let conduct = self.conduct.entry(deed.member.subscription_id).or_default();
            let (count, lapse) = match deed.behaviour {
                Behaviour::Agreed => (&mut conduct.agreed, None),
                Behaviour::Declined => continue,
                Behaviour::Unanswered => (&mut conduct.unanswered, Some("did not answer its offer")),
                Behaviour::Missed => (&mut conduct.missed, Some("accepted, and cast no valid vote")),
                Behaviour::Equivocated(_) => (&mut conduct.invalid, Some("voted for two results")),
                Behaviour::Overruled(_) => (&mut conduct.invalid, Some("voted against the audit")),
            };
            *count += 1;
            if self.followed == Some(deed.member.subscription_id) && self.lapses.len() < MAX_LAPSES {
                self.lapses.extend(lapse.map(|lapse| (deed.round_id, lapse)));
            }
        }
        Ok(())
    }

    fn remarks(&self) -> Vec<String> {
        let certified = &self.unpaid_but_certified;
        let unpaid = certified
            .first()
            .map(|first| format!("leaves {} certified rounds unpaid, the first being round {first}", certified.len()));
        let gap = self.seen.iter().zip(0..).find(|&(&seq, due)| seq != due);
        unpaid.into_iter().chain(gap.map(|(_, due)| format!("skips round {due}"))).collect()
    }
}
