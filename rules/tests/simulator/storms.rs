//! Every fault at once, as the seed picks them. The referee checks safety throughout, and each calm checks liveness.

use quorate_proto::ClaimKey;
use quorate_rules::necter::canon::Canonical;
use rand::{RngExt, seq::IndexedRandom};

use crate::{
    liar::Lie,
    project::{FIRST_EPOCH, beacon_time, of_epoch, start},
    referee::Note,
    rounds::{Plot, Truth},
    seeds::for_each_seed,
    sim::{Sim, Weather, secs},
};

#[test]
fn one_validator_weathers_storms() {
    for_each_seed(0..60, |seed| drop(two_stormy_epochs(seed, 1)));
}

#[test]
fn four_validators_weather_storms() {
    for_each_seed(0..40, |seed| drop(two_stormy_epochs(seed, 4)));
}

#[test]
fn seven_validators_weather_storms() {
    for_each_seed(0..12, |seed| drop(two_stormy_epochs(seed, 7)));
}

#[test]
fn a_handover_weathers_storms() {
    /// A newcomer crashes between a close and the last certificate of its epoch.
    const CRASH_AFTER_CLOSE: u64 = 511;
    for_each_seed((0..24).chain([CRASH_AFTER_CLOSE]), |seed| {
        // From one more member to a set that shares nobody with the first.
        let (leavers, newcomers) = [(0, 1), (1, 2), (1, 1), (4, 4)][seed as usize % 4];
        let mut sim = Sim::with_newcomers(seed, 4, newcomers);
        sim.announce(sim.members().skip(leavers), start(FIRST_EPOCH + 1));
        corrupt_at_random(&mut sim, 1);
        let sim = weather_two_epochs(sim);
        assert_eq!(sim.holders(sim.set(1).handover_claim().key()), sim.honest());
    });
}

#[test]
fn a_snapshot_that_waited_for_its_set_is_not_signed_over_a_replaced_block() {
    for_each_seed(0..4, |seed| {
        let (mut sim, key) = (Sim::new(seed, 4), of_epoch(FIRST_EPOCH).snapshot_key());
        sim.announce(sim.members(), start(FIRST_EPOCH));
        sim.members().for_each(|member| sim.node_mut(member).sees_sets_at = vec![start(FIRST_EPOCH) - 300]);
        sim.run_to(start(FIRST_EPOCH) - 400);
        assert!(sim.status(0).snapshots[0].problem.as_ref().unwrap().contains("not yet finalized"));
        sim.reorg(50);
        sim.run_to(start(FIRST_EPOCH));
        assert!(sim.referee.signed.keys().all(|(_, signed)| *signed != key));
        assert_eq!(sim.holders(sim.set(1).handover_claim().key()), sim.honest());
    });
}

#[test]
fn a_seed_replays_identically() {
    for_each_seed(0..2, |seed| {
        let history = |seed| two_stormy_epochs(seed, 4).referee.history;
        let first = history(seed);
        assert!(first == history(seed), "one seed gave two runs");
        assert!(first != history(seed + 1), "two seeds gave one run");
    });
}

fn two_stormy_epochs(seed: u64, n: u8) -> Sim {
    let mut sim = Sim::new(seed, n);
    corrupt_at_random(&mut sim, (n - 1) / 3);
    weather_two_epochs(sim)
}

fn corrupt_at_random(sim: &mut Sim, most: u8) {
    for _ in 0..most {
        let (member, lie) = (sim.rng.random_range(sim.members()), *Lie::ALL.choose(&mut sim.rng).unwrap());
        if sim.chance(0.8) {
            sim.corrupt(member, lie);
        }
    }
}

fn weather_two_epochs(mut sim: Sim) -> Sim {
    for epoch in [FIRST_EPOCH, FIRST_EPOCH + 1] {
        sim.skip_to(beacon_time(epoch) - 60);
        sim.hub.inflates_a_bond = sim.chance(0.1);
        // Most storms end with time left to sign; the rest run over the deadline.
        let calms_in_time = sim.chance(0.7);
        storm(&mut sim, start(epoch) - if calms_in_time { 300 } else { 0 }, |_| {});
        sim.run_to(start(epoch));
        if calms_in_time {
            require_snapshot(&sim, epoch);
        }
        let closes = (epoch > FIRST_EPOCH).then(|| sim.close(epoch - 1));
        storm(&mut sim, start(epoch) + 360, submit_at_random);
        sim.run_for(secs(45));
        closes.into_iter().flatten().for_each(|key| assert_eq!(sim.holders(key), sim.honest(), "who holds {key}"));
        require_rounds(&sim);
        require_alarms(&sim);
    }
    sim.skip_to(start(FIRST_EPOCH + 2));
    let closes = sim.close(FIRST_EPOCH + 1);
    storm(&mut sim, start(FIRST_EPOCH + 2) + 300, |_| {});
    sim.run_for(secs(25));
    require_close(&sim, closes);
    sim
}

/// Rages until the chain reaches `until`, and then mends everything.
fn storm(sim: &mut Sim, until: u64, each_second: impl Fn(&mut Sim)) {
    let rng = &mut sim.rng;
    sim.weather = Weather {
        loss: rng.random_range(0.0..0.6),
        duplication: rng.random_range(0.0..0.3),
        longest_delay: *[20, 500, 5000].choose(rng).unwrap(),
        longest_work: *[10, 200, 1500].choose(rng).unwrap(),
        errors: rng.random_range(0.0..0.3),
        crashes: *[0.0, 0.005, 0.05].choose(rng).unwrap(),
    };
    let deepest_reorg = *[1, 2, 6, 45].choose(rng).unwrap();
    while sim.chain.clock < until {
        if sim.chance(0.1) {
            sim.cut_off = sim.members().filter(|_| sim.rng.random_bool(0.3)).collect();
        }
        if sim.chance(0.1) {
            let member = sim.rng.random_range(sim.members());
            sim.node_mut(member).endpoint_down ^= true;
        }
        if sim.chance(0.08) {
            let depth = sim.rng.random_range(1..=deepest_reorg);
            sim.reorg(depth);
        }
        each_second(sim);
        sim.run_for(secs(1));
    }
    sim.weather = Weather::CALM;
    sim.cut_off.clear();
    for member in sim.honest() {
        sim.node_mut(member).endpoint_down = false;
        sim.start(member);
    }
}

fn submit_at_random(sim: &mut Sim) {
    if !sim.chance(0.1) {
        return;
    }
    let has_snapshot = sim.referee.certified.contains_key(&of_epoch(sim.epoch()).snapshot_key());
    let mut plot = |_| {
        let plots: &[Plot] = if has_snapshot && sim.chance(0.8) { &Plot::COMMITTEES } else { &Plot::FALLBACKS };
        *plots.choose(&mut sim.rng).unwrap()
    };
    let plots: Vec<_> = (0..3).map(&mut plot).collect();
    if sim.chance(0.15) {
        sim.reuse_last_slot();
    }
    let (sealings, apart) = (1 + usize::from(sim.chance(0.2)), sim.rng.random_range(0..10));
    sim.submit_as(&plots, sealings, |index| index * apart);
}

fn require_snapshot(sim: &Sim, epoch: u64) {
    let key = of_epoch(epoch).snapshot_key();
    let proposed = sim.hub.proposals.get(&epoch).map(|(_, snapshot)| snapshot.hash());
    if sim.true_digests(key, start(epoch)).into_iter().eq(proposed) && proposed.is_some() {
        assert_eq!(sim.holders(key), sim.honest(), "who holds the snapshot of epoch {epoch}");
    }
}

fn require_rounds(sim: &Sim) {
    let (mut split, mut endless) = (0, Vec::new());
    for (&key, (at, truths)) in &sim.hub.truths {
        let is_endless = matches!(truths[0], Truth::Never);
        if sim.referee.certified.contains_key(&key) || (!is_endless && sim.true_digests(key, *at).len() <= 1) {
            assert_eq!(sim.holders(key), sim.honest(), "who holds {key}, {truths:?}");
        } else {
            split += usize::from(!is_endless);
            endless.extend(is_endless.then(|| sim.set_at(*at)));
        }
    }
    for member in sim.honest() {
        let status = sim.status(member);
        // Only its own set executes a task, so the others learn from the close that it never ended.
        let untried = endless.iter().filter(|set| sim.seat(member, set).is_none()).count();
        assert!(status.open_rounds <= split + untried, "validator {member} keeps settled rounds open");
        assert!(sim.node(member).disk.open.len() <= status.open_rounds, "validator {member} would resume too much");
        assert_eq!(status.rounds_problem, None, "validator {member} names a problem that has passed");
    }
}

fn require_close(sim: &Sim, keys: [ClaimKey; 2]) {
    keys.into_iter().for_each(|key| assert_eq!(sim.holders(key), sim.honest(), "who holds {key}"));
    for member in sim.honest() {
        let status = sim.status(member);
        assert_eq!((status.open_rounds, status.closes), (0, vec![]), "validator {member} is not done with the epochs");
        assert!(sim.node(member).disk.open_closes.is_empty(), "validator {member} would resume a finished close");
    }
}

fn require_alarms(sim: &Sim) {
    for (&(member, key), claim) in &sim.referee.signed {
        let epoch = claim.at / 3600;
        let Some((_, snapshot)) = sim.hub.proposals.get(&epoch).filter(|_| key == of_epoch(epoch).snapshot_key())
        else {
            continue;
        };
        let stands = sim.chain.locate(beacon_time(epoch)).unwrap().before.hash == snapshot.beacon.block_hash;
        let alarmed = sim.who(|note| matches!(note, Note::Alarm(watch) if watch.epoch.epoch == epoch));
        assert!(stands || alarmed.contains(&member), "validator {member} missed the reorg under epoch {epoch}");
    }
    for member in sim.honest() {
        assert!(sim.node(member).disk.watches.len() <= 1, "validator {member} keeps a watch that a newer one covers");
    }
}
