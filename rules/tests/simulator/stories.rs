//! One fault at a time, and what must come of it.

use std::collections::BTreeSet;

use quorate_proto::{Claim, ClaimKey, Kind};
use quorate_rules::{
    duties::{Action, Purpose, Report},
    quorum::Fault,
};

use crate::{
    hub::Proposing,
    liar::Lie,
    perform::{SLOW_TASK, WORKER_DEADLINE},
    project::{FIRST_EPOCH as EPOCH, beacon_time, of_epoch, start},
    referee::Note,
    rounds::{Plot, Truth},
    seeds::for_each_seed,
    signatures::Signatures,
    sim::{Sim, secs},
};

const ALL: [u32; 4] = [0, 1, 2, 3];
const NOBODY: [u32; 0] = [];
/// The beacon block is some 40 deep by then, and there is as long again to sign.
const MID_WINDOW: u64 = 480;

fn snapshot() -> ClaimKey {
    of_epoch(EPOCH).snapshot_key()
}

fn signers(sim: &Sim) -> Vec<u32> {
    sim.who(|note| matches!(note, Note::Signed(_)))
}

fn story(test: fn(Sim)) {
    for_each_seed(0..3, |seed| test(Sim::new(seed, 4)));
}

#[test]
fn two_of_four_down_gives_no_certificate_until_one_returns() {
    story(|mut sim| {
        sim.crash(2);
        sim.crash(3);
        sim.run_to(start(EPOCH) - 240);
        assert_eq!((signers(&sim), sim.holders(snapshot())), (vec![0, 1], vec![]));

        sim.start(2);
        sim.run_for(secs(3));
        assert_eq!(sim.holders(snapshot()), [0, 1, 2]);
    });
}

#[test]
fn a_validator_that_returns_after_the_deadline_signs_nothing() {
    story(|mut sim| {
        sim.crash(3);
        sim.node_mut(2).endpoint_down = true;
        sim.run_to(start(EPOCH));
        sim.start(3);
        sim.node_mut(2).endpoint_down = false;
        sim.run_for(secs(20));
        assert_eq!((signers(&sim), sim.holders(snapshot())), (vec![0, 1], vec![]));
        assert_eq!(sim.who(|note| matches!(note, Note::Report(Report::SnapshotMissed { .. }))), [0, 1]);
    });
}

#[test]
fn a_returning_validator_pulls_what_it_missed() {
    story(|mut sim| {
        sim.crash(3);
        sim.run_to(start(EPOCH));
        let rounds = sim.submit(&[Plot::Clean, Plot::Contested, Plot::Fallback]);
        sim.run_for(secs(15));
        sim.start(3);
        sim.run_for(secs(2));
        assert!(rounds.into_iter().chain([snapshot()]).all(|key| sim.holders(key) == ALL));
        assert_eq!(sim.status(3).open_rounds, 0);
    });
}

#[test]
fn a_wrong_proposal_gets_no_signature_and_its_tasks_fall_back() {
    story(|mut sim| {
        sim.hub.proposing = Proposing::AnInflatedBond;
        sim.run_to(start(EPOCH));
        let names_the_field = |note: &Note| {
            matches!(note, Note::Report(Report::ProposalDiffers { differences, .. })
                if differences.len() == 1 && differences[0].contains("collateral"))
        };
        assert_eq!((sim.who(names_the_field), signers(&sim)), (ALL.to_vec(), vec![]));

        let round = sim.submit(&[Plot::Fallback])[0];
        sim.run_for(secs(2));
        assert_eq!(sim.holders(round), ALL);
    });
}

#[test]
fn a_reorg_under_an_unsigned_snapshot_rewinds() {
    story(|mut sim| {
        sim.run_to(beacon_time(EPOCH) + 240);
        sim.reorg(25);
        sim.run_to(start(EPOCH));
        assert_eq!(sim.chain.boundaries_ever(beacon_time(EPOCH)).count(), 2);
        assert_eq!(sim.holders(snapshot()), ALL);
        assert_eq!(sim.who(|note| matches!(note, Note::Alarm(_))), NOBODY);
    });
}

#[test]
fn a_reorg_under_a_signed_snapshot_raises_the_alarm_and_gets_no_second_signature() {
    story(|mut sim| {
        sim.crash(2);
        sim.crash(3);
        sim.run_to(beacon_time(EPOCH) + MID_WINDOW);
        assert_eq!(signers(&sim), [0, 1]);

        // Validator 1 is down for the reorg, and the Hub proposes again for the new chain.
        sim.crash(1);
        sim.reorg(50);
        sim.hub.proposing = Proposing::AgainAfterAReorg;
        sim.run_for(secs(2));
        ALL.into_iter().for_each(|member| sim.start(member));
        sim.run_to(start(EPOCH));
        assert_eq!(sim.who(|note| matches!(note, Note::Alarm(_))), [0, 1]);
        assert_eq!(sim.who(|note| matches!(note, Note::Report(Report::Refused { .. }))), [1]);
        assert_eq!((signers(&sim), sim.holders(snapshot())), (ALL.to_vec(), vec![]));
    });
}

#[test]
fn a_liar_who_backs_both_of_a_hubs_tasks_for_one_slot_certifies_only_one() {
    story(|mut sim| {
        sim.corrupt(3, Lie::TwoDigests);
        sim.run_to(start(EPOCH));
        // Validator 1 is shown one task, and the other two are later shown another.
        sim.crash(0);
        sim.crash(2);
        let round = sim.submit_as(&[Plot::Contested], 2, |_| 0)[0];
        sim.run_for(secs(2));
        assert_eq!(sim.holders(round), NOBODY);

        sim.start(0);
        sim.start(2);
        sim.run_for(secs(5));
        assert_eq!(sim.holders(round), [0, 1, 2]);
        assert_eq!(sim.who(|note| matches!(note, Note::Fault(Fault::Outvoted { .. }))), [1]);
    });
}

#[test]
fn one_slow_round_holds_back_no_other() {
    story(|mut sim| {
        sim.run_to(start(EPOCH));
        let rounds = sim.submit(&[Plot::EndlessFallback, Plot::SlowFallback, Plot::Fallback, Plot::Contested]);
        let held = |sim: &Sim| rounds.iter().map(|&key| sim.holders(key) == ALL).collect::<Vec<_>>();
        sim.run_for(secs(2));
        assert_eq!(held(&sim), [false, false, true, true]);
        sim.run_for(SLOW_TASK);
        assert_eq!(held(&sim), [false, true, true, true]);
        sim.run_for(WORKER_DEADLINE - SLOW_TASK);
        let failed =
            |note: &Note| matches!(note, Note::Report(Report::RoundFailed { slot, .. }) if slot.key() == rounds[0]);
        assert_eq!(sim.who(failed), ALL);
    });
}

#[test]
fn dissent_is_reported_with_its_member() {
    story(|mut sim| {
        sim.corrupt(1, Lie::WrongDigest);
        sim.run_to(start(EPOCH));
        let dissent = |note: &Note| matches!(note, Note::Fault(Fault::Dissent { peer: 1, theirs, .. }) if theirs.key() == snapshot());
        assert_eq!((sim.who(dissent), sim.holders(snapshot())), (vec![0, 2, 3], vec![0, 2, 3]));
    });
}

#[test]
fn only_a_member_that_signs_two_digests_is_convicted() {
    for (lie, witnesses) in [(Lie::TwoDigests, &[0, 2, 3][..]), (Lie::WrongDigest, &[]), (Lie::BadSignature, &[])] {
        for_each_seed(0..3, |seed| {
            let mut sim = Sim::new(seed, 4);
            sim.corrupt(1, lie);
            sim.run_to(start(EPOCH));
            assert_eq!(sim.who(|note| *note == Note::Convicted(1)), witnesses, "{lie:?}");
        });
    }
}

#[test]
fn a_close_waits_for_the_epochs_end_and_fails_its_unpaid_rounds() {
    story(|mut sim| {
        sim.run_to(start(EPOCH));
        let keys = sim.submit(&Plot::COMMITTEES);
        sim.run_for(secs(10));
        sim.crash(2);
        sim.crash(3);
        let unpaid = sim.submit(&[Plot::Contested])[0];
        let closes = sim.close(EPOCH);
        sim.run_for(secs(5));
        assert_eq!((sim.holders(keys[0]), sim.holders(closes[0]), sim.status(0).open_rounds), (ALL.into(), vec![], 0));
        assert!(sim.referee.signed.keys().all(|(_, key)| !closes.contains(key)));

        sim.skip_to(start(EPOCH + 1) + 120);
        sim.start(2);
        sim.run_for(secs(10));
        assert_eq!((closes.map(|key| sim.holders(key)), sim.holders(unpaid)), ([[0, 1, 2]; 2].map(Vec::from), vec![]));
    });
}

#[test]
fn a_validator_that_was_down_all_epoch_completes_the_quorum_of_its_close() {
    story(|mut sim| {
        sim.crash(3);
        sim.run_to(start(EPOCH));
        sim.submit(&Plot::COMMITTEES);
        sim.run_for(secs(10));
        sim.crash(0);
        sim.skip_to(start(EPOCH + 1) + 120);
        let [rewards, table] = sim.close(EPOCH);
        sim.run_for(secs(5));
        assert_eq!(sim.holders(table), NOBODY);
        sim.start(3);
        sim.run_for(secs(15));
        assert_eq!([sim.holders(rewards), sim.holders(table)], [[1, 2, 3]; 2]);
    });
}

#[test]
fn a_bad_signature_is_reported_with_its_member_and_takes_no_place() {
    for lie in [Lie::BadSignature, Lie::Garbage] {
        for_each_seed(0..2, |seed| {
            let mut sim = Sim::new(seed, 4);
            sim.corrupt(2, lie);
            sim.crash(3);
            sim.run_to(beacon_time(EPOCH) + MID_WINDOW);
            assert_eq!(sim.who(|note| matches!(note, Note::Fault(Fault::BadSignature { peer: 2, .. }))), [0, 1]);
            assert_eq!(sim.holders(snapshot()), NOBODY);

            sim.start(3);
            sim.run_for(secs(3));
            assert_eq!(
                sim.who(|note| matches!(note, Note::Stored { signers, .. } if *signers == [0, 1, 3])),
                [0, 1, 3]
            );
        });
    }
}

#[test]
fn a_flood_displaces_no_honest_attestation() {
    for_each_seed(0..1, |seed| {
        let mut sim = Sim::with(seed, 4, 0, Signatures::Modelled);
        sim.corrupt(3, Lie::Flood(5000));
        sim.node_mut(0).endpoint_down = true;
        sim.run_to(beacon_time(EPOCH) + MID_WINDOW);

        // With no resend to help it, validator 0 has only the attestations that it kept.
        sim.cut_off([0].into());
        sim.node_mut(0).endpoint_down = false;
        sim.run_for(secs(3));
        assert_eq!(sim.holders(snapshot()), [0]);
    });
}

#[test]
fn a_fault_free_submissions_unaudited_rounds_share_one_root() {
    story(|mut sim| {
        sim.run_to(start(EPOCH));
        // Their deadlines differ, and one block decides them all.
        let rounds = sim.submit_as(&[Plot::Clean; 12], 1, |index| index);
        sim.run_for(secs(20));
        assert!(rounds.iter().all(|&key| sim.holders(key) == ALL));
        let is_spared = |claim: &Claim| claim.kind == Kind::Round && !is_audited(&sim, claim.key());
        let roots = sim.referee.history.iter().filter_map(|(_, _, note)| match note {
            Note::Signed(batch) if batch.claims().iter().any(is_spared) => Some(batch.root()),
            _ => None,
        });
        assert_eq!(roots.collect::<BTreeSet<_>>().len(), 1);
    });
}

#[test]
fn a_unanimous_lie_is_overturned_exactly_when_the_draw_audits_it() {
    story(|mut sim| {
        sim.run_to(start(EPOCH));
        let rounds = sim.submit(&[Plot::UnanimousLie; 60]);
        sim.run_for(secs(15));
        // The referee has held each digest against the draw; this shows that both outcomes came up.
        let outcomes: BTreeSet<_> = rounds.iter().map(|&key| is_audited(&sim, key)).collect();
        assert_eq!(outcomes.len(), 2);
    });
}

#[test]
fn a_backlog_of_draws_asks_the_endpoint_little_at_a_time() {
    for_each_seed(0..1, |seed| {
        let mut sim = Sim::new(seed, 1);
        sim.run_to(start(EPOCH));
        let rounds = sim.submit_as(&[Plot::Clean; 40], 1, |index| 20 * index);
        sim.run_for(secs(1));
        sim.skip_to(start(EPOCH) + 1200);
        sim.send_head(0);
        assert_eq!(sim.under_way(locates_an_audit_block), 4);
        sim.run_for(secs(1));
        assert!(rounds.into_iter().all(|key| sim.holders(key) == [0]));
    });
}

#[test]
fn rounds_that_peers_certified_wait_for_no_draw() {
    story(|mut sim| {
        sim.run_to(start(EPOCH) + 12);
        sim.run_for(500);
        sim.node_mut(0).endpoint_down = true;
        let round = sim.submit(&[Plot::Clean])[0];
        sim.run_for(secs(15));
        assert_eq!(sim.holders(round), ALL);

        sim.node_mut(0).endpoint_down = false;
        sim.send_head(0);
        assert_eq!(sim.under_way(locates_an_audit_block), 0);
    });
}

#[test]
fn a_round_waits_for_its_epoch_to_begin() {
    story(|mut sim| {
        let round = sim.submit_as(&[Plot::Fallback], 1, |_| 1200)[0];
        sim.run_to(start(EPOCH) - 24);
        assert_eq!(sim.holders(round), NOBODY);
        sim.run_for(secs(5));
        assert_eq!(sim.holders(round), ALL);
    });
}

#[test]
fn rounds_that_can_never_be_certified_are_given_up_after_a_day() {
    for_each_seed(0..1, |seed| {
        let mut sim = Sim::new(seed, 1);
        sim.hub.proposing = Proposing::AnInflatedBond;
        sim.run_to(start(EPOCH));
        sim.submit(&[Plot::Clean]);
        sim.submit_as(&[Plot::Fallback], 1, |_| 1 << 50);
        sim.run_for(secs(5));
        assert_eq!(sim.status(0).open_rounds, 2, "one has no snapshot, and the other's epoch never comes");

        sim.skip_to(start(EPOCH + 25));
        sim.run_for(secs(33));
        assert_eq!(sim.status(0).open_rounds, 1);
        sim.sleep(secs(86_400));
        sim.run_for(secs(2));
        assert_eq!((sim.status(0).open_rounds, sim.node(0).disk.open.len()), (0, 0));
    });
}

#[test]
fn a_snapshot_that_waited_for_its_set_is_not_signed_over_a_replaced_block() {
    story(|mut sim| {
        sim.announce(sim.members(), start(EPOCH));
        sim.members().for_each(|member| sim.node_mut(member).sees_sets_at = vec![start(EPOCH) - 300]);
        sim.run_to(start(EPOCH) - 400);
        assert!(sim.status(0).snapshots[0].problem.as_ref().unwrap().contains("not yet finalized"));
        sim.reorg(50);
        sim.run_to(start(EPOCH));
        assert!(sim.referee.signed.keys().all(|(_, signed)| *signed != snapshot()));
        assert_eq!(sim.holders(sim.set(1).handover_claim().key()), ALL);
    });
}

fn is_audited(sim: &Sim, key: ClaimKey) -> bool {
    matches!(sim.hub.slots[&key].truths[0], Truth::Drawn { audited, .. } if audited == sim.referee.certified[&key].digest)
}

fn locates_an_audit_block(action: &Action) -> bool {
    matches!(action, Action::Locate(query) if query.purpose == Purpose::Audit)
}
