//! Counts validators' votes on sealed rounds, and tells miners how each ended.

use alloy_primitives::B256;
use anyhow::{Context, Result};
use quorate::{
    api::{ApiError, explorer::Progress},
    hub::Votes,
    records::{all_json, get_json, json},
};
use quorate_proto::ed25519::PublicKey;
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{Code, canon, round_id::RoundId, tally::Poll},
    sealed::{body::RoundBody, round::RoundState},
};
use quorate_storage::{Changes, Order};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    Hub, State,
    rounds::Unsealed,
    tables::{AWAITED, RESULTS, VOTES},
};
use crate::relay::{FromHub, Outcome, Told};

/// A sealed round on which no quorum has voted yet.
#[derive(Serialize, Deserialize)]
pub struct Awaited {
    round_id: RoundId,
    state: RoundState,
    leaseholders: Vec<PublicKey>,
    /// Of a committee round, else 0.
    pub deadline: u64,
    pub epoch: ProjectEpoch,
}

impl Awaited {
    fn tell(&self, state: &mut State, outcome: impl Fn(&PublicKey) -> Outcome) {
        for &node_key in &self.leaseholders {
            state.links.send(
                node_key,
                FromHub::Outcome(Told { node_key, round_id: self.round_id, outcome: outcome(&node_key) }),
            );
        }
    }
}

impl Hub {
    pub(super) fn await_outcome(&self, state: &mut State, round: &Unsealed) -> Result<Awaited> {
        let slot = round.entry.slot;
        let mut awaited = Awaited {
            round_id: round.entry.round_id,
            state: RoundState::Pending,
            leaseholders: Vec::new(),
            deadline: 0,
            epoch: slot.into(),
        };
        if let Some(leases) = &round.leases {
            let epoch = self.valid_epoch(slot.into())?.context("a committee round has no valid snapshot")?;
            let is_clean = Poll::new(&epoch.roster, &leases.task)?.tally(&leases.ballots()).agreed.is_some();
            (awaited.leaseholders, awaited.deadline) = (leases.leaseholders(), leases.deadline);
            awaited.state = if is_clean { RoundState::CommitteeAgreed } else { RoundState::Escalated };
            if !is_clean {
                awaited.tell(state, |_| Outcome::Escalated);
            }
        }
        Ok(awaited)
    }

    pub(super) fn load_awaited(&self) -> Result<()> {
        let stored: Vec<Awaited> = all_json(&self.db, AWAITED, &[])?;
        self.state.lock().awaited = stored.into_iter().map(|awaited| (awaited.round_id, awaited)).collect();
        Ok(())
    }

    pub(super) fn fail_awaited(&self, state: &mut State, epoch: ProjectEpoch, changes: &mut Changes) {
        let failed: Vec<_> = state.awaited.extract_if(.., |_, awaited| awaited.epoch == epoch).collect();
        for (round_id, awaited) in failed {
            changes.delete(AWAITED, round_id.to_string());
            awaited.tell(state, |_| Outcome::Failed);
        }
    }

    /// Keeps every vote that counts, and then refuses the request if any did not.
    pub(super) fn add_votes(&self, text: &[u8]) -> Result<(), ApiError> {
        let Votes { finality_votes, exec_votes } = canon::parse_exact(text, Code::InvalidVote)?;
        let validators = |round_id| {
            anyhow::Ok(self.archive.by_id(&round_id)?.map_or(vec![], |round| self.validators_at(round.issued_at)))
        };
        let mut all_count = true;
        for vote in finality_votes {
            let counts = vote.counted_for(&validators(vote.round_id)?).is_some();
            all_count &= counts && self.add_vote(vote.public_key, json(&vote), RoundBody::Committee(vote.finality))?;
        }
        for vote in exec_votes {
            let (counts, text) = (vote.counts(&validators(vote.round_id)?), json(&vote));
            all_count &= counts
                && self.add_vote(
                    vote.public_key,
                    text,
                    RoundBody::Fallback { receipt: vote.receipt, round: vote.round },
                )?;
        }
        self.changed.send_replace(());
        Ok(Code::InvalidVote.unless(all_count, "a vote is not a validator's, or is on an unknown round")?)
    }

    /// Says whether the round is known.
    fn add_vote(&self, validator: PublicKey, vote: Vec<u8>, body: RoundBody) -> Result<bool> {
        let round_id = body.round_id();
        let Some(round) = self.archive.by_id(&round_id)? else { return Ok(false) };
        let prefix = votes_prefix(&round_id, body.digest());
        self.db.put(VOTES, [prefix.as_slice(), validator.as_slice()].concat(), vote)?;
        if self.db.scan(VOTES, &prefix, None, Order::Ascending).count()
            >= self.sets.lineage().serving(round.issued_at).quorum()
        {
            let state = &mut *self.state.lock();
            self.db.write(
                Changes::default()
                    .put(RESULTS, round_id.to_string(), json(&body))
                    .delete(AWAITED, round_id.to_string()),
            )?;
            if let (Some(awaited), RoundBody::Committee(record)) = (state.awaited.remove(&round_id), body) {
                awaited.tell(state, |key| Outcome::Finalized {
                    counted: record.voters.iter().any(|voter| voter.public_key == *key),
                });
            }
        }
        Ok(true)
    }

    /// Of a sealed round.
    pub(super) fn round_progress(&self, round_id: &RoundId) -> Result<Progress> {
        let open = self.state.lock().awaited.get(round_id).map_or(RoundState::Failed, |awaited| awaited.state);
        Ok(self.result(round_id)?.map_or(Progress::Open(open), Progress::Final))
    }

    pub(super) fn result(&self, round_id: &RoundId) -> Result<Option<RoundBody>> {
        Ok(get_json(&self.db, RESULTS, round_id.to_string())?)
    }

    pub(super) fn votes_on<V: DeserializeOwned>(&self, round_id: &RoundId) -> Result<Vec<V>> {
        Ok(all_json(&self.db, VOTES, round_id.to_string().as_bytes())?)
    }
}

fn votes_prefix(round_id: &RoundId, digest: B256) -> Vec<u8> {
    [round_id.to_string().as_bytes(), digest.as_slice()].concat()
}
