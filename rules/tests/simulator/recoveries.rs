//! Validators that lose writes, prune, or come back after a long time.

use quorate_proto::{ClaimKey, Kind};
use quorate_rules::{duties::Report, quorum::Fault, sealed::round::RoundState};

use crate::{
    hazards::Hazard,
    liar::Lie,
    project::{FIRST_EPOCH as EPOCH, beacon_time, of_epoch, start},
    referee::Note,
    rounds::Plot,
    seeds::for_each_seed,
    signatures::Signatures,
    sim::{Sim, secs},
};

fn story(test: fn(Sim)) {
    for_each_seed(0..8, |seed| test(Sim::with(seed, 4, 0, Signatures::Modelled)));
}

fn refusals(sim: &Sim) -> Vec<u32> {
    sim.who(|note| matches!(note, Note::Report(Report::Refused { .. })))
}

fn failures(sim: &Sim) -> Vec<u32> {
    sim.who(|note| matches!(note, Note::Report(Report::RoundFailed { .. })))
}

/// Each has a round and a close, and no snapshot.
fn pass_epochs(sim: &mut Sim, count: u64) -> Vec<ClaimKey> {
    let mut pass = |epoch| {
        sim.skip_to(start(epoch) + 120);
        let round = sim.submit(&[Plot::Fallback])[0];
        sim.run_for(secs(2));
        sim.skip_to(start(epoch + 1) + 120);
        sim.close(epoch);
        sim.run_for(secs(2));
        round
    };
    (EPOCH..EPOCH + count).map(&mut pass).collect()
}

#[test]
fn a_power_cut_after_signing_leads_to_no_second_signature() {
    story(|mut sim| {
        (1..4).for_each(|member| sim.crash(member));
        sim.skip_to(start(EPOCH));
        let round = sim.submit_as(&[Plot::Fallback], 2, |_| 0)[0];
        sim.run_for(secs(2));
        assert!(sim.referee.signed.contains_key(&(0, round)));

        // It forgets the task that it was shown, and the Hub shows it the other.
        sim.cut_power(0);
        sim.lose_store(0);
        sim.hub.turn += 1;
        sim.start(0);
        sim.run_for(secs(2));
        assert_eq!(refusals(&sim), [0]);
    });
}

#[test]
fn the_floor_refuses_a_pruned_round_that_the_hub_seals_again() {
    story(|mut sim| {
        sim.retention = 3600;
        sim.skip_to(start(EPOCH));
        let round = sim.submit_as(&[Plot::Fallback], 2, |_| 0)[0];
        sim.run_for(secs(2));
        sim.skip_to(start(EPOCH + 2));
        sim.submit(&[Plot::Fallback]);
        sim.run_for(secs(4));
        assert!(sim.referee.signed.contains_key(&(0, round)) && !sim.node(0).log.signed.contains_key(&round));

        sim.lose_store(0);
        (1..4).for_each(|member| sim.crash(member));
        sim.retention = 86_400;
        sim.hub.turn += 1;
        sim.start(0);
        sim.run_for(secs(2));
        assert_eq!((refusals(&sim), sim.hazards.count(Hazard::RefusedByTheFloor)), (vec![0], 1));
    });
}

#[test]
fn a_certificate_that_a_liar_shows_to_one_validator_reaches_all() {
    story(|mut sim| {
        // Its only friend is validator 1, and validator 2 cannot sign.
        sim.corrupt(3, Lie::Hoarding);
        sim.node_mut(2).endpoint_down = true;
        sim.run_to(start(EPOCH));
        assert_eq!(sim.holders(of_epoch(EPOCH).snapshot_key()), [0, 1, 2]);
        assert_eq!(sim.hazards.count(Hazard::LiarShowsACertificateToAFew), 1);
    });
}

#[test]
fn dissent_that_was_explained_before_we_derived_our_claim_is_reported() {
    story(|mut sim| {
        sim.corrupt(1, Lie::WrongDigest);
        sim.node_mut(0).endpoint_down = true;
        sim.run_to(beacon_time(EPOCH) + 600);
        let dissent = |sim: &Sim| sim.who(|note| matches!(note, Note::Fault(Fault::Dissent { peer: 1, .. })));
        assert_eq!(dissent(&sim), [2, 3]);

        sim.node_mut(0).endpoint_down = false;
        sim.run_for(secs(2));
        assert_eq!(dissent(&sim), [0, 2, 3]);
    });
}

#[test]
fn a_validator_that_returns_after_two_days_calls_no_certified_round_failed() {
    story(|mut sim| {
        sim.crash(3);
        let rounds = pass_epochs(&mut sim, 48);
        // It reaches the Hub and its endpoint before any peer.
        sim.cut_off([3].into());
        sim.start(3);
        sim.run_for(secs(10));
        let state = sim.process(3).unwrap().duties.round_state(&rounds[0], 0);
        assert_eq!((state, sim.status(3).submissions_pulled), (Some(RoundState::Pending), 48));

        sim.calm();
        assert_eq!((sim.holders(rounds[0]).len(), failures(&sim)), (4, vec![]));
    });
}

#[test]
fn a_validator_that_joins_after_its_peers_have_pruned_signs_the_next_close() {
    story(|mut sim| {
        sim.retention = 3 * 3600;
        sim.crash(3);
        let rounds = pass_epochs(&mut sim, 12);
        sim.calm();
        assert_eq!((sim.holders(rounds[0]), sim.holders(rounds[11]).len()), (vec![], 4));
        assert_eq!((sim.status(3).open_rounds, sim.status(3).closes, failures(&sim)), (0, vec![], vec![]));

        sim.crash(0);
        sim.skip_to(start(EPOCH + 13) + 120);
        let [_, table] = sim.close(EPOCH + 12);
        sim.run_for(secs(2));
        assert_eq!(sim.holders(table), [1, 2, 3]);
    });
}

#[test]
fn a_newcomer_is_not_held_up_by_requests_that_the_old_set_never_certified() {
    let mut sim = Sim::with(0, 1, 1, Signatures::Modelled);
    sim.crash(0);
    sim.announce(1..2, start(EPOCH));
    sim.skip_to(start(EPOCH));
    sim.interfold.form_committees(260);
    sim.request_committees(start(EPOCH) + 1);
    sim.run_for(secs(5));
    assert!(sim.referee.certified.keys().any(|key| key.kind == Kind::Interfold));
}
