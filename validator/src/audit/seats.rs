//! Who sat on a committee, and what each did.

use std::collections::BTreeMap;

use alloy_primitives::B256;
use quorate_proto::{ed25519::PublicKey, sealed};
use quorate_rules::{
    necter::{
        Invalid,
        finality::Finality,
        roster::{Role, Seat},
        tally::Tally,
        task::Task,
    },
    sealed::{
        conduct::{Behaviour, FinalRound, judge},
        examine::CertifiedEpoch,
    },
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeatReport {
    pub position: usize,
    pub role: Role,
    pub node_key: PublicKey,
    pub node_id: String,
    pub mark: Mark,
    /// The receipt hash of its one valid vote.
    pub voted: Option<B256>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Right,
    Wrong,
    Equivocated,
    Missed,
    Declined,
    Unanswered,
    NotCalled,
}

impl Mark {
    pub fn words(self) -> &'static str {
        match self {
            Self::Right => "voted the right result",
            Self::Wrong => "voted a WRONG result",
            Self::Equivocated => "voted TWO results",
            Self::Missed => "accepted, and cast no valid vote",
            Self::Declined => "declined",
            Self::Unanswered => "did not answer",
            Self::NotCalled => "was not called",
        }
    }
}

/// `right` is the hash of the receipt that the task gives.
pub fn seats(
    (task, transcript, tally): (&Task, &sealed::Committee, &Tally),
    record: &Finality,
    right: B256,
    epoch: &CertifiedEpoch,
) -> Result<Vec<SeatReport>, Invalid> {
    let deeds = judge(&[FinalRound { task, transcript, record }], epoch)?;
    let report = |seat: Seat| {
        let voted = tally.counted.iter().find(|(voter, _)| voter.public_key == seat.node_key).map(|(_, hash)| *hash);
        let behaviour = deeds.iter().find(|deed| deed.member.node_key == seat.node_key).map(|deed| &deed.behaviour);
        let mark = match (voted, behaviour) {
            (Some(hash), _) if hash == right => Mark::Right,
            (Some(_), _) => Mark::Wrong,
            (_, Some(Behaviour::Equivocated(_))) => Mark::Equivocated,
            (_, Some(Behaviour::Declined)) => Mark::Declined,
            (_, Some(Behaviour::Unanswered)) => Mark::Unanswered,
            (_, Some(_)) => Mark::Missed,
            (_, None) => Mark::NotCalled,
        };
        SeatReport {
            position: seat.position,
            role: seat.role,
            node_key: seat.node_key,
            node_id: seat.node_id,
            mark,
            voted,
        }
    };
    Ok(epoch.roster.committee(task.seq).draw.into_iter().map(report).collect())
}

/// Why a round is clean or contested.
pub fn describe(tally: &Tally, quorum: usize) -> String {
    let mut counts = BTreeMap::<B256, usize>::new();
    tally.counted.iter().for_each(|(_, hash)| *counts.entry(*hash).or_default() += 1);
    let (votes, results, equivocators) = (tally.counted.len(), counts.len(), tally.equivocators.len());
    if tally.agreed.is_some() {
        return format!("clean: {votes} valid votes agree, and a quorum is {quorum}");
    }
    let causes = [
        (results > 1).then(|| format!("{votes} valid votes name {results} different results")),
        (equivocators > 0).then(|| format!("{equivocators} of its members voted twice")),
        (counts.values().all(|&count| count < quorum)).then(|| format!("no result has the quorum of {quorum} votes")),
    ];
    format!("contested: {}", causes.into_iter().flatten().collect::<Vec<_>>().join(", and "))
}
