//! What `trace` and `list` say about a request. This is their JSON; the text is drawn from it.

use alloy_primitives::{Address, B256};
use quorate_proto::Claim;
use quorate_rules::interfold::{
    Candidate, Conduct, Entropy, Insertion, Prediction, Sortition, Submission, Verdict, e3_id_parts,
};
use serde::Serialize;

use super::text::Count;

#[derive(Serialize)]
pub struct Summary {
    pub number: u128,
    pub e3_id: B256,
    pub block: u64,
    pub time: u64,
    pub generation: &'static str,
    pub seats: u32,
    pub pool_size: usize,
    pub submissions: usize,
    pub outcome: &'static str,
    pub failure_reason: Option<u8>,
    pub failure: Option<String>,
    /// Whether the chain has followed the rules so far.
    pub agrees: bool,
    pub differences: Vec<String>,
}

#[derive(Serialize)]
pub struct Trace {
    #[serde(flatten)]
    pub summary: Summary,
    pub chain_id: u64,
    pub registry: Address,
    pub transaction: B256,
    pub as_of_block: u64,
    /// Whether the outcome is in a finalized block.
    pub settled: bool,
    pub viable_with: u32,
    pub ticket_price: Count,
    pub seed: Option<B256>,
    pub seed_source: String,
    pub deadline: u64,
    pub snapshot_time: u64,
    pub pool: Vec<Holder>,
    pub pool_is_superset: bool,
    pub tickets: Vec<Sent>,
    /// Rebuilt from the tickets, whatever the chain logged.
    pub candidates: Vec<Address>,
    /// As the chain logged it.
    pub committee: Vec<Member>,
    pub committee_hash: Option<B256>,
    pub viable: Option<bool>,
    pub aggregator: Option<Address>,
    /// If everyone had sent its best ticket.
    pub predicted: Option<Vec<Address>>,
    pub hash_budget: u64,
    pub claim: Option<Claim>,
}

#[derive(Serialize)]
pub struct Holder {
    pub operator: Address,
    pub owner: Option<Address>,
    pub tickets: Count,
    pub best_ticket: Option<u64>,
    pub sent_ticket: Option<Count>,
    pub conduct: Conduct,
}

#[derive(Serialize)]
pub struct Sent {
    pub block: u64,
    pub transaction: B256,
    pub operator: Address,
    pub ticket: Count,
    pub score: B256,
    #[serde(flatten)]
    pub effect: Effect,
}

#[derive(Serialize)]
#[serde(tag = "effect", rename_all = "snake_case")]
pub enum Effect {
    Added,
    Displaced { displaced: Address },
    Outscored,
    OwnerSeated { sibling: Address },
    Invalid { reason: String },
}

#[derive(Serialize)]
pub struct Member {
    pub party: usize,
    pub operator: Address,
    pub owner: Option<Address>,
    pub expelled: bool,
}

impl Summary {
    pub fn new(sortition: &Sortition) -> Self {
        let terms = &sortition.terms;
        Self {
            number: e3_id_parts(terms.e3_id).1,
            e3_id: terms.e3_id.into(),
            block: terms.at.block,
            time: terms.at.timestamp,
            generation: match terms.entropy {
                Entropy::BlockHash { .. } => "block-hash",
                Entropy::Vrf(_) if terms.capped => "vrf-capped",
                Entropy::Vrf(_) => "vrf",
            },
            seats: terms.threshold.seats,
            pool_size: sortition.pool.entrants.len(),
            submissions: sortition.submissions.len(),
            outcome: match sortition.verdict() {
                Verdict::Failed { .. } => "failed",
                _ if sortition.committee.is_some() => "finalized",
                _ => "open",
            },
            failure_reason: sortition.failure.map(|reason| reason.0),
            failure: sortition.failure.map(|reason| reason.to_string()),
            agrees: sortition.differences.is_empty(),
            differences: sortition.differences.iter().map(ToString::to_string).collect(),
        }
    }
}

impl Trace {
    pub fn new(sortition: &Sortition, prediction: Option<&Prediction>, hash_budget: u64, finalized: u64) -> Self {
        let (terms, committee) = (&sortition.terms, sortition.committee.as_ref());
        let operators = |list: &[Candidate]| {
            let mut operators: Vec<_> = list.iter().map(|candidate| candidate.operator).collect();
            operators.sort();
            operators
        };
        Self {
            summary: Summary::new(sortition),
            chain_id: terms.chain_id,
            registry: terms.registry,
            transaction: terms.transaction,
            as_of_block: sortition.as_of.block,
            settled: sortition.decided_at.is_some_and(|at| at.block <= finalized),
            viable_with: terms.threshold.viable,
            ticket_price: Count(terms.ticket_price),
            seed: sortition.seed(),
            seed_source: seed_source(sortition),
            deadline: sortition.deadline(),
            snapshot_time: terms.snapshot_time(),
            pool: holders(sortition, prediction),
            pool_is_superset: sortition.pool.is_superset,
            tickets: sortition.submissions.iter().map(Sent::new).collect(),
            candidates: operators(sortition.candidates.list()),
            committee: members(sortition),
            committee_hash: committee.map(|committee| committee.hash()),
            viable: committee.map(|_| sortition.is_viable()),
            aggregator: committee.and_then(|committee| committee.members.get(committee.first_aggregator()?).copied()),
            predicted: prediction.and_then(|prediction| Some(operators(prediction.candidates.as_ref()?.list()))),
            hash_budget,
            claim: sortition.record().map(|record| record.claim()),
        }
    }
}

impl Sent {
    fn new(&Submission { at, transaction, operator, ticket, score, effect }: &Submission) -> Self {
        let effect = match effect {
            Ok(Insertion::Added) => Effect::Added,
            Ok(Insertion::Displaced(displaced)) => Effect::Displaced { displaced },
            Ok(Insertion::Outscored) => Effect::Outscored,
            Ok(Insertion::OwnerSeated(sibling)) => Effect::OwnerSeated { sibling },
            Err(revert) => Effect::Invalid { reason: revert.to_string() },
        };
        Self { block: at.block, transaction, operator, ticket: Count(ticket), score, effect }
    }
}

fn seed_source(sortition: &Sortition) -> String {
    match (sortition.terms.entropy, sortition.response) {
        (Entropy::BlockHash { block, .. }, _) => format!("the hash of block {block}"),
        (Entropy::Vrf(request), None) => format!("provider {}, which has not responded", request.provider),
        (Entropy::Vrf(request), Some((response, usable))) => {
            let flaw = usable.err().map(|flaw| format!(", which does not count: {flaw}")).unwrap_or_default();
            format!("the response of provider {} in block {}{flaw}", request.provider, response.block)
        }
    }
}

fn holders(sortition: &Sortition, prediction: Option<&Prediction>) -> Vec<Holder> {
    let holders = sortition.pool.entrants.iter().enumerate().map(|(index, entrant)| {
        let (best, conduct) = prediction.map_or((None, Conduct::SentNothing), |prediction| prediction.entrants[index]);
        Holder {
            operator: entrant.operator,
            owner: entrant.owner,
            tickets: Count(entrant.tickets),
            best_ticket: best.map(|best| best.number),
            sent_ticket: sortition.submission_of(entrant.operator).map(|submission| Count(submission.ticket)),
            conduct,
        }
    });
    holders.collect()
}

fn members(sortition: &Sortition) -> Vec<Member> {
    let Some(committee) = &sortition.committee else { return Vec::new() };
    let members = committee.members.iter().enumerate().map(|(party, &operator)| Member {
        party,
        operator,
        owner: sortition.pool.get(operator).and_then(|entrant| entrant.owner),
        expelled: committee.expelled.contains(&party),
    });
    members.collect()
}
