//! What a close makes of lease transcripts that no honest Hub would seal.

use std::collections::BTreeMap;

use alloy_primitives::keccak256;
use quorate_proto::{
    ClaimKey,
    sealed::{self, Close, Offer, Submission, offer::Answer, round::Route},
    to_bytes,
};
use quorate_rules::{
    necter::{finality::Finality, rewards::Rewards},
    sealed::{
        body::RoundBody,
        close::{Closed, Closing, Obstacle},
        examine::CertifiedEpoch,
        lease::answer_message,
        reputations::Reputations,
        round::write_vote,
    },
};

use crate::world::{EPOCH, PROJECT, Round, consensus};

const TRUE_GAS: u64 = 10;

/// `offers` are a position, its answer and the position whose key signs it. `votes` are a position and its gas.
fn sealed(seq: u32, offers: &[(u32, Answer, u32)], votes: &[(u32, u64)]) -> (sealed::Round, (ClaimKey, RoundBody)) {
    let round = Round::new(seq.into());
    let offer = |&(position, answer, signer): &(u32, Answer, u32)| {
        let signature = to_bytes(round.member(signer).0.sign(answer_message(&round.task.round_id(), answer)));
        Offer { position, answer: answer.into(), signature, ..Offer::default() }
    };
    let transcript = sealed::Committee {
        consensus_hash: to_bytes(round.task.consensus_hash),
        set_hash: to_bytes(round.task.set_hash),
        offers: offers.iter().map(offer).collect(),
        votes: votes.iter().map(|&(at, gas)| write_vote(&round.vote(at, gas).authenticate().unwrap())).collect(),
    };
    let record = Finality::new(&round.task, &round.tally(votes), Some(&round.receipt(TRUE_GAS))).unwrap();
    let task = round.task;
    let sealed = sealed::Round {
        seq,
        module_address: to_bytes(task.module_address),
        function: task.function,
        input: "input".into(),
        gas_limit: task.gas_limit,
        issued_at: task.issued_at,
        route: Some(Route::Committee(transcript)),
    };
    (sealed, (ClaimKey::round(PROJECT, EPOCH, seq.into()), RoundBody::Committee(record)))
}

fn close(rounds: Vec<sealed::Round>, certified: &[(ClaimKey, RoundBody)], unpaid: &[u32]) -> Result<Closed, Obstacle> {
    let (project_id, certified) = (to_bytes(PROJECT), BTreeMap::from_iter(certified.iter().cloned()));
    let mut closing = Closing::new(&Close {
        project_id: project_id.clone(),
        epoch: EPOCH,
        unpaid: unpaid.into(),
        ..Close::default()
    })?;
    let snapshot = CertifiedEpoch { roster: Round::new(0).roster, consensus: consensus() };
    let submission = Submission { cursor: 0, project_id, epoch: EPOCH, rounds };
    // Named twice, which must change nothing.
    for _ in 0..2 {
        closing.add(&submission, Some(&snapshot), |key| Ok::<_, Obstacle>(certified.get(&key).cloned()))?;
    }
    Ok(closing.finish(1, &consensus(), Reputations::default()))
}

/// By position in round 0.
fn reputations(offers: &[(u32, Answer, u32)], votes: &[(u32, u64)]) -> [u64; 6] {
    let (round, certified) = sealed(0, offers, votes);
    let table: Reputations =
        serde_json::from_slice(&close(vec![round], &[certified], &[]).unwrap().claims[1].body).unwrap();
    [0, 1, 2, 3, 4, 5].map(|position| table.of(&Round::new(0).member(position).1.subscription_id))
}

#[test]
fn a_seat_counts_once_and_only_a_signed_acceptance_is_a_lease() {
    use Answer::{Accepted, Declined, None};
    let accepted = [0, 1, 2, 3].map(|position| (position, Accepted, position));
    let votes = [(0, TRUE_GAS), (0, TRUE_GAS), (1, 11), (1, 11), (2, TRUE_GAS), (2, 11)];
    let others = [(4, Declined, 4), (5, None, 5), (9, Accepted, 0)];
    assert_eq!(
        reputations(&[&accepted[..], &accepted, &others, &others].concat(), &votes),
        [5025, 2500, 2500, 4850, 5000, 4975]
    );

    // Answers that another key signed, a wrong vote with no offer, and an acceptance after a silence.
    let offers = [(0, Accepted, 1), (1, Declined, 0), (3, None, 3), (3, Accepted, 3)];
    assert_eq!(reputations(&offers, &[(0, 11), (2, 11)]), [4975, 4975, 5000, 4850, 5000, 5000]);
}

#[test]
fn the_table_is_hashed_as_rows_by_subscription_with_the_initial_reputation_left_out() {
    let (round, certified) = sealed(0, &[(0, Answer::Accepted, 0), (1, Answer::Declined, 1)], &[(0, TRUE_GAS)]);
    let table = &close(vec![round], &[certified], &[]).unwrap().claims[1];
    let text = format!(r#"[{{"reputation":5025,"subscription_id":"{}"}}]"#, Round::new(0).member(0).1.subscription_id);
    assert_eq!(table.claim, ClaimKey::reputation(PROJECT, EPOCH).claim(EPOCH * 3600, keccak256(text)));
}

#[test]
fn an_unpaid_round_counts_for_nothing_and_every_other_needs_its_own_certificate() {
    let played = |seq| sealed(seq, &[(0, Answer::Accepted, 0)], &[(0, TRUE_GAS)]);
    let (rounds, certified): (Vec<_>, Vec<_>) = [0, 1, 3].map(played).into_iter().unzip();
    let closed = close(rounds.clone(), &certified, &[1]).unwrap();
    assert_eq!(serde_json::from_slice::<Rewards>(&closed.claims[0].body).unwrap().totals.units, 2);
    assert_eq!(closed.remarks, ["leaves 1 certified rounds unpaid, the first being round 1", "skips round 2"]);
    // Whether a validator holds the unpaid round's certificate decides nothing.
    assert_eq!(
        close(rounds.clone(), &[certified[0].clone(), certified[2].clone()], &[1]).unwrap().claims,
        closed.claims
    );

    assert!(matches!(close(rounds.clone(), &certified[..2], &[]), Err(Obstacle::Lacking(_))));
    let other_task = [(certified[0].0, certified[1].1.clone())];
    assert!(matches!(close(rounds, &other_task, &[1, 3]), Err(Obstacle::Invalid(_))));
    assert!(
        Closing::new(&Close { project_id: to_bytes(PROJECT), reputation_epoch: Some(0), ..Close::default() }).is_err()
    );

    let (ours, theirs) = (closed.claims[0].claim, quorate_proto::Claim { digest: PROJECT, ..closed.claims[0].claim });
    assert_eq!(closed.clone().without(&[ours]).unwrap().claims, closed.claims[1..]);
    assert!(closed.without(&[theirs]).is_err());
}
