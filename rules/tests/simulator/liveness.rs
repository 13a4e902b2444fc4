//! Ends every fault but the liars, and requires that all which can be certified is, everywhere, and nothing is left over.

use std::collections::BTreeSet;

use quorate_proto::{ClaimKey, Kind};

use crate::{
    hub::{Proposing, Slot},
    project::{beacon_time, of_epoch, start},
    rounds::Truth,
    sim::{Sim, Weather, secs},
};

/// A calm must begin this much chain time before an epoch for its snapshot to be due.
const TIME_TO_SIGN: u64 = 360;

#[derive(Debug)]
#[expect(dead_code, reason = "a failure prints it")]
enum Unmet {
    NoCertificate(ClaimKey),
    NotHeldBy(u32, ClaimKey),
    NoAlarm(u32, ClaimKey),
    NoRuling(u32),
    LeftOver(u32, &'static str),
}

impl Sim {
    pub fn mend(&mut self) {
        self.weather = Weather::CALM;
        self.cut_off(BTreeSet::new());
        self.hub.withholds_from.clear();
        for member in self.members() {
            self.node_mut(member).endpoint_down = false;
            self.start(member);
        }
    }

    pub fn calm(&mut self) {
        self.mend();
        let (epoch, clock) = (self.epoch() + 1, self.chain.clock);
        let snapshot = (beacon_time(epoch)..=start(epoch) - TIME_TO_SIGN).contains(&clock).then_some(epoch);
        // Catching up takes two peers a second, and a certificate may be at only one.
        let deadline = self.now + secs(90 + self.nodes.len() as u64);
        loop {
            self.run_for(secs(1));
            let Err(unmet) = self.is_settled(snapshot) else { return };
            assert!(self.now < deadline, "no progress after the faults stopped: {unmet:?}");
        }
    }

    fn is_settled(&self, snapshot: Option<u64>) -> Result<(), Unmet> {
        // What one validator has pruned, the others may lack the quorum or the certificates for.
        let horizon = self.nodes.iter().map(|node| node.pruned_to).max().unwrap_or(0);
        let is_certified = |key: ClaimKey| self.referee.certified.contains_key(&key);
        let require = |key, is_due: &dyn Fn() -> bool| match !is_certified(key) && is_due() {
            true => Err(Unmet::NoCertificate(key)),
            false => Ok(()),
        };
        snapshot.map_or(Ok(()), |epoch| require(of_epoch(epoch).snapshot_key(), &|| self.is_snapshot_due(epoch)))?;
        for (&key, slot) in self.hub.slots.iter().filter(|(_, slot)| slot.at >= horizon) {
            let is_unpaid = || self.closes_of(slot.at / 3600).iter().any(|c| c.close.unpaid.contains(&slot.seq));
            require(key, &|| {
                !is_endless(slot) && !is_unpaid() && slot.truths.len() == 1 && self.truths(key, slot.at).len() <= 1
            })?;
        }
        for epoch in self.hub.closes.iter().map(|sealings| sealings[0].close.epoch) {
            let is_due =
                || start(epoch) >= horizon && matches!(self.closes_of(epoch), [only] if self.outcome(only).is_some());
            require(of_epoch(epoch).rewards_key(), &is_due)?;
            require(of_epoch(epoch).reputation_key(), &is_due)?;
        }
        for (index, claim) in self.sets[1..].iter().map(|set| set.handover_claim()).enumerate() {
            let is_final = || self.nodes.iter().all(|node| node.sees_sets_at[index] <= self.chain.clock);
            require(claim.key(), &|| claim.at >= horizon && is_final())?;
        }
        self.interfold.truths.iter().try_for_each(|(&key, truth)| require(key, &|| truth.claim.at >= horizon))?;
        let honest = self.honest();
        for (&key, _) in self.referee.certified.iter().filter(|(key, c)| c.at >= horizon || key.kind > Kind::Rewards) {
            let lacking = honest.iter().find(|&&member| !self.node(member).disk.holds(key));
            lacking.map_or(Ok(()), |&member| Err(Unmet::NotHeldBy(member, key)))?;
        }
        self.has_raised_alarms(horizon)?;
        honest.into_iter().try_for_each(|member| self.is_tidy(member, horizon))
    }

    /// The Hub is honest, and no reorg has gone past its depth or the validators'.
    fn is_snapshot_due(&self, epoch: u64) -> bool {
        let beacon = self.chain.locate(beacon_time(epoch)).map(|found| found.before);
        matches!(self.hub.proposing, Proposing::Honestly | Proposing::AgainAfterAReorg)
            && self.hub.proposals.get(&epoch).into_iter().flatten().all(|proposal| Some(proposal.beacon) == beacon)
            && self.deep_beacons(epoch).all(|deep| Some(deep) == beacon)
    }

    fn has_raised_alarms(&self, horizon: u64) -> Result<(), Unmet> {
        for (&(member, key), claim) in self.referee.signed.iter().filter(|((_, key), _)| key.kind == Kind::Snapshot) {
            let epoch = claim.at / 3600;
            let beacon = self.chain.locate(beacon_time(epoch)).map(|found| found.before);
            let stands = beacon == self.hub.proposal(epoch, claim.digest).map(|proposal| proposal.beacon);
            let is_watched = beacon_time(epoch) >= horizon && !self.referee.excused.contains(&member);
            if !stands && is_watched && !self.referee.alarms.contains(&(member, epoch)) {
                return Err(Unmet::NoAlarm(member, key));
            }
        }
        Ok(())
    }

    fn is_tidy(&self, member: u32, horizon: u64) -> Result<(), Unmet> {
        let (status, disk) = (self.status(member), &self.node(member).disk);
        let may_stay_open = |(key, slot): &(&ClaimKey, &Slot)| {
            let closes = self.closes_of(slot.at / 3600);
            let is_unpaid = !closes.is_empty() && closes.iter().all(|sealed| sealed.close.unpaid.contains(&slot.seq));
            // Only its own set executes a task, so the others learn from the close that it never ended.
            let has_failed = is_endless(slot) && self.seat(member, self.set_at(slot.at).id()).is_some();
            !disk.holds(**key) && slot.at >= disk.horizon() && !is_unpaid && !has_failed
        };
        let is_closed = |epoch| {
            let is_held = disk.holds(of_epoch(epoch).rewards_key()) && disk.holds(of_epoch(epoch).reputation_key());
            start(epoch) < disk.horizon() || is_held && start(epoch) >= horizon && self.closes_of(epoch).len() == 1
        };
        let pulled = (self.hub.submissions.len() as u64, self.hub.closes.len() as u64);
        let left_over = [
            ((status.submissions_pulled, status.closes_pulled) != pulled, "a document that it has not pulled"),
            (status.open_rounds > self.hub.slots.iter().filter(may_stay_open).count(), "a settled round"),
            (disk.open.len() > status.open_rounds, "a finished submission"),
            (disk.open_closes.values().any(|notice| is_closed(notice.epoch.epoch)), "a finished close"),
            (status.rounds_problem.is_some(), "a problem that has passed"),
            (disk.watches.len() > 1, "a watch that a newer one covers"),
        ];
        if self.interfold.wrong.iter().any(|e3_id| !disk.rulings.contains_key(e3_id)) {
            return Err(Unmet::NoRuling(member));
        }
        left_over
            .into_iter()
            .find(|(is_left, _)| *is_left)
            .map_or(Ok(()), |(_, what)| Err(Unmet::LeftOver(member, what)))
    }
}

fn is_endless(slot: &Slot) -> bool {
    matches!(slot.truths[0], Truth::Never)
}
