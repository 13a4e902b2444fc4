//! One seed's run: an epoch or two of every duty, under every fault at once, with calms between.

use std::{collections::BTreeSet, ops::RangeInclusive};

use rand::{RngExt, SeedableRng, seq::SliceRandom};

use crate::{
    chain::BLOCK_SECS,
    closes::Paying,
    hazards::Hazard,
    hub::Proposing,
    liar::Lie,
    project::{FIRST_EPOCH, beacon_time, of_epoch, start},
    rounds::Plot,
    signatures::Signatures,
    sim::{Rng, Sim, Weather, secs},
};

/// The number of validators in a seed's first set. A run's cost grows with its square, so large ones are rare.
pub fn size_of(seed: u64) -> u32 {
    const SMALL: [u64; 11] = [4, 1, 4, 2, 4, 7, 4, 3, 5, 4, 6];
    (match seed {
        _ if seed % 1000 == 999 => 100 - seed / 1000 % 84,
        _ if seed % 50 == 49 => 8 + seed / 50 % 9,
        _ => SMALL[seed as usize % SMALL.len()],
    }) as u32
}

pub fn weather(seed: u64, n: u32, signatures: Signatures) -> Sim {
    // From one more member to a set that shares nobody with the first.
    let changes = [(0, 1), (1, 1), (1, 2), (n.div_ceil(3), u32::from(n == 1)), (n.min(7), n.min(7))];
    let handover = changes.get(Rng::seed_from_u64(!seed).random_range(0..5 * changes.len()));
    let mut sim = Sim::with(seed, n, handover.map_or(0, |(_, newcomers)| *newcomers), signatures);
    sim.tick = sim.pick(&[100, 250, 500, 500, 500, 1000, 1000, 1000]);
    let mut last = FIRST_EPOCH + u64::from(sim.chance(0.15));
    if let Some(&(leavers, _)) = handover {
        last = FIRST_EPOCH + u64::from(sim.chance(0.6));
        sim.announce(sim.members().skip(leavers as usize), start(last));
    }
    if last > FIRST_EPOCH && sim.chance(0.5) {
        // Far shorter than a node allows, so that pruning meets work that is still going on.
        sim.retention = sim.pick(&[0, 1800, 3600]);
    }
    sim.corrupt_at_random();
    for epoch in FIRST_EPOCH..=last {
        sim.weather_snapshot(epoch);
        sim.weather_rounds(epoch);
    }
    sim.skip_to(start(last + 1) + 8 * BLOCK_SECS);
    sim.close_at_random(last);
    sim.storm(2..=6, |_| {});
    sim.calm();
    if sim.chance(if sim.retention <= 3600 { 0.5 } else { 0.03 }) {
        // The Hub shows it the other sealings this time, and only its signing log remembers.
        let honest = sim.honest();
        let member = sim.pick(&honest);
        sim.lose_store(member);
        sim.hub.turn += 1;
        sim.start(member);
        sim.cut_off([member].into());
        sim.run_for(secs(3));
        sim.storm(1..=3, |_| {});
    }
    sim
}

impl Sim {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.random_range(0..choices.len())]
    }

    fn some_members(&mut self) -> BTreeSet<u32> {
        let share = self.pick(&[0.0, 0.3, 0.5]);
        self.members().filter(|_| self.chance(share)).collect()
    }

    /// Mostly as many as every set can bear.
    fn corrupt_at_random(&mut self) {
        let mut members: Vec<_> = self.members().collect();
        members.shuffle(&mut self.rng);
        let (share, common_lie) = (self.pick(&[0.0, 0.2, 1.0, 1.0, 1.0]), self.pick(&Lie::ALL));
        for member in members {
            let has_room = |set_id| 3 * (self.liars_in(set_id).count() + 1) < self.numbers(set_id).len();
            if (0..self.sets.len() as u64).all(|id| self.seat(member, id).is_none() || has_room(id))
                && self.chance(share)
            {
                let lie = if self.chance(0.5) { common_lie } else { self.pick(&Lie::ALL) };
                self.corrupt(member, lie);
            }
        }
    }

    fn weather_snapshot(&mut self, epoch: u64) {
        use Proposing::*;
        let faulty = [AnInflatedBond, Nothing, AgainAfterAReorg, AgainAfterAReorg, AgainAfterAReorg];
        self.hub.proposing = if self.chance(0.25) { self.pick(&faulty) } else { Honestly };
        let depth = self.rng.random_range(26..=34);
        self.skip_to(beacon_time(epoch) + depth * BLOCK_SECS);
        self.storm(3..=12, |_| {});
        if self.chance(0.75) {
            self.calm();
        } else {
            self.skip_to(start(epoch) - 4 * BLOCK_SECS);
            self.storm(4..=4, |_| {});
        }
        self.skip_to(start(epoch));
    }

    fn weather_rounds(&mut self, epoch: u64) {
        self.hub.next_seq = 0;
        if self.chance(0.2) {
            self.request_committees(start(epoch));
        }
        self.submit_at_random();
        if epoch > FIRST_EPOCH {
            self.close_at_random(epoch - 1);
        }
        self.storm(3..=12, |sim| {
            if sim.chance(0.12) {
                sim.submit_at_random();
            }
        });
        if self.chance(0.7) {
            self.calm();
        }
    }

    /// Its faults last until the next storm or calm.
    fn storm(&mut self, seconds: RangeInclusive<u64>, each_second: impl Fn(&mut Self)) {
        self.weather = Weather {
            loss: self.rng.random_range(0.0..0.6),
            duplication: self.rng.random_range(0.0..0.3),
            longest_delay: self.pick(&[20, 500, 5000]),
            longest_work: self.pick(&[10, 10, 200, 1500]),
            errors: self.rng.random_range(0.0..0.3),
            crashes: self.pick(&[0.0, 0.005, 0.02, 0.08]),
        };
        let deepest_reorg = self.pick(&[1, 2, 6, 60]);
        for _ in 0..self.rng.random_range(seconds) {
            let member = self.rng.random_range(self.members());
            if self.chance(0.15) {
                let members = self.some_members();
                self.cut_off(members);
            }
            if self.chance(0.1) {
                self.hub.withholds_from = self.some_members();
            }
            self.hub.turn += usize::from(self.chance(0.2));
            if self.meets(0.1, Hazard::EndpointDown) {
                self.node_mut(member).endpoint_down ^= true;
            }
            if self.node(member).process.is_some() && self.meets(0.04, Hazard::Outage) {
                self.cut_power(member);
            }
            if self.chance(0.12) {
                let depth = self.rng.random_range(1..=deepest_reorg);
                self.reorg(depth);
            }
            each_second(self);
            self.run_for(secs(1));
        }
    }

    fn submit_at_random(&mut self) {
        let has_snapshot = self.referee.certified.contains_key(&of_epoch(self.epoch()).snapshot_key());
        let rounds = self.rng.random_range(1..=3);
        let mut plot = |_| match self.rng.random_range(0..20) {
            0..6 if has_snapshot => Plot::Clean,
            6..13 if has_snapshot => self.pick(&Plot::COMMITTEES),
            18.. => self.pick(&Plot::FALLBACKS),
            _ => Plot::Fallback,
        };
        let plots: Vec<_> = (0..rounds).map(&mut plot).collect();
        if self.hub.next_seq > 0 && self.meets(0.15, Hazard::HubReusesASlot) {
            self.hub.next_seq -= 1;
        } else if self.meets(0.05, Hazard::HubSkipsASlot) {
            self.hub.next_seq += 1;
        }
        let sealings = 1 + usize::from(self.meets(0.2, Hazard::HubSealsASubmissionTwice));
        let apart = self.rng.random_range(0..10);
        self.submit_as(&plots, sealings, |index| index * apart);
    }

    fn close_at_random(&mut self, epoch: u64) {
        use Paying::*;
        if self.meets(0.03, Hazard::HubSkipsAClose) {
            return;
        }
        let ways: &[Paying] = match self.meets(0.15, Hazard::HubSealsACloseTwice) {
            true => &[Honestly, AllButOne],
            false => &[self.pick(&[Honestly, Honestly, Honestly, Honestly, AllButOne, EveryRound])],
        };
        self.close_as(epoch, ways);
        if self.meets(0.05, Hazard::HubClosesAgain) {
            self.close_as(epoch, &[AllButOne]);
        }
    }
}
