//! No sequence of logs makes the rules panic, or gets a committee signed that its tickets do not give.

use alloy_primitives::{B256, U256};
use quorate_rules::interfold::{
    AdmissionPolicy, Change, Moment, OperatorChange, Prediction, Replay, RequestChange, Search, Setting, Stage, e3_id,
    odds,
    operator::{Budgets, Input, Operator, Phase, Shortlist},
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::chain::*;

fn edge(rng: &mut StdRng) -> u64 {
    *[0, 1, 2, 3, 1_024, 1_125, u64::MAX - 1, u64::MAX].choose(rng).unwrap()
}

fn any_change(rng: &mut StdRng) -> Change {
    let (number, flag, who) = (edge(rng), rng.random(), operator(rng.random_range(0..6)));
    let wide = *[U256::ZERO, U256::ONE, U256::ONE << 200, U256::MAX].choose(rng).unwrap();
    let threshold = [edge(rng) as u32, edge(rng) as u32].into();
    let (paused, pause_time) = (rng.random(), edge(rng));
    let policy = AdmissionPolicy { cooldown_enabled: flag, cooldown: number, paused, pause_time, ..Default::default() };
    let settings = [
        Setting::Threshold { size: 0, threshold },
        Setting::TicketPrice(wide),
        Setting::SubmissionWindow(number),
        Setting::DkgWindow(number),
        Setting::Admission(policy),
        Setting::EligibilityReset,
    ];
    let updates = [
        OperatorChange::Registered(flag),
        OperatorChange::Active(flag),
        OperatorChange::Balance(wide),
        OperatorChange::Owner(if flag { owner(0) } else { Default::default() }),
        OperatorChange::AdmissionStarted(number),
    ];
    let logs = [
        RequestChange::Requested { size: number as u8 },
        RequestChange::BlockHashRequested { entropy_block: number, threshold, deadline: edge(rng), ticket_price: wide },
        RequestChange::RandomnessRequested { request_id: U256::ONE, provider: PROVIDER, deadline: number },
        RequestChange::RandomnessFulfilled { request_id: U256::ONE, word: wide, fulfilled_at: number },
        RequestChange::BreakerTripped,
        RequestChange::TicketSubmitted { operator: who, ticket: wide, score: wide.into() },
        RequestChange::Finalized { members: vec![who; rng.random_range(0..4)], scores: vec![B256::ZERO; flag.into()] },
        RequestChange::FormationFailed { candidates: number, required: 3 },
        RequestChange::Released,
        RequestChange::Expelled { operator: who, active_after: number },
        RequestChange::Failed { reason: number as u8 },
        RequestChange::Stage(Stage(number as u8)),
    ];
    match rng.random_range(0..3) {
        0 => Change::Setting(*settings.choose(rng).unwrap()),
        1 => Change::Operator(who, *updates.choose(rng).unwrap()),
        _ => Change::Request(e3_id(INTERFOLD, 0), logs.choose(rng).unwrap().clone()),
    }
}

/// Everything that the node, the commands and an operator do with a history.
fn exercise(replay: &Replay, now: Moment, clock: u64) {
    let search = Search::quiet(50);
    if let Ok(pool) = replay.next_pool(now) {
        let chances = odds::chances(&odds::holdings(&pool.entrants), 3, U256::MAX).unwrap();
        assert!(chances.iter().all(|chance| (0.0..=1.0).contains(&chance.now)));
    }
    let mut node = Operator::new(operator(0), Budgets::default());
    for sortition in replay.requests().iter().filter_map(|&id| replay.sortition(id, now).ok()) {
        let e3_id = sortition.terms.e3_id;
        let _ = (Prediction::new(&sortition, search), replay.submit_ticket(e3_id, operator(0), U256::MAX, now));
        let place = Shortlist::of(&sortition, search).and_then(|shortlist| shortlist.place(operator(0)));
        let (chain, phase) = (Input::Chain(&sortition), Phase::PublicKey);
        for input in [chain, Input::Ranked { e3_id, place }, chain, Input::PhaseReady { e3_id, phase }, Input::Tick] {
            let _ = node.step(clock, input);
        }
    }
}

#[test]
fn corrupted_histories_never_panic_and_never_give_another_committee() {
    let mut honest = Chain::five();
    let id = honest.ripe(0..5);
    honest.finalize(id);
    let record = honest.sortition(id).record().unwrap();
    let (mut signed, mut refused, mut unusable) = (0, 0, 0);
    for seed in 0..5_000 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut events = honest.events.clone();
        for _ in 0..rng.random_range(1..6) {
            let (index, other) = (rng.random_range(0..events.len()), rng.random_range(0..events.len()));
            match rng.random_range(0..8) {
                0 => events.swap(index, other),
                1 => events[index].at = Moment { block: edge(rng), log_index: edge(rng), timestamp: edge(rng) },
                _ => events[index].change = any_change(rng),
            }
        }
        let mut replay = Replay::new(CHAIN_ID);
        replay.learn_block_hash(3, B256::ZERO);
        events.into_iter().for_each(|event| _ = replay.apply(event));
        exercise(&replay, Moment { block: edge(rng), log_index: edge(rng), timestamp: edge(rng) }, edge(rng));
        exercise(&replay, honest.now(), edge(rng));
        match replay.sortition(id, honest.now()).map(|sortition| sortition.record()) {
            Ok(Some(found)) => {
                assert_eq!(found.claim().digest, record.claim().digest, "seed {seed}");
                signed += 1;
            }
            Ok(None) => refused += 1,
            Err(_) => unusable += 1,
        }
    }
    assert!(signed.min(refused).min(unusable) > 30, "{signed} signed, {refused} refused, {unusable} unusable");
}
