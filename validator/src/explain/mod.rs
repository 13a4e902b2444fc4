//! Answers "why?" about a miner or a round, from certificates and the replayed chain.

mod reputation;
mod round;
mod slashes;
mod standing;

use std::{fmt, str::FromStr};

use alloy_primitives::{Address, B64, B256, hex, keccak256};
use anyhow::Result;
use quorate_chain::Career;
use quorate_rules::necter::{keys::node_id, round_id::RoundId};
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use crate::node::Node;

/// Each may take a replay of an epoch.
const MAX_SUBSCRIPTIONS: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Round(RoundId),
    /// A subscription or a node key.
    Word(B256),
    NodeId(B64),
    Owner(Address),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Explanation {
    pub round: Option<Answer>,
    pub subscriptions: Vec<Miner>,
    /// How many other subscriptions match.
    pub more: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Miner {
    pub subscription_id: B256,
    pub project_id: B256,
    pub owner: Address,
    pub node_key: B256,
    pub node_id: String,
    /// Of a primary's seat in any one round, if it is in the snapshot.
    pub chance: Option<f64>,
    /// At the latest closes, oldest first.
    pub reputations: Vec<Standing>,
    pub answers: Vec<Answer>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Standing {
    pub epoch: u64,
    pub reputation: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Answer {
    /// `snapshot`, `chance`, `reputation`, `slash` or `round`.
    pub topic: String,
    pub question: String,
    pub answer: String,
    pub details: Vec<String>,
    pub transaction: Option<B256>,
    pub remedy: Option<String>,
    /// A command whose output `quorate audit` checks.
    pub check: Option<String>,
}

impl Answer {
    fn new(topic: &str, question: impl Into<String>, answer: impl Into<String>) -> Self {
        Self { topic: topic.into(), question: question.into(), answer: answer.into(), ..Self::default() }
    }
}

impl FromStr for Subject {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let node = text.strip_prefix("ndsr-").and_then(|id| id.parse().ok()).map(Self::NodeId);
        let others = || {
            [text.parse().ok().map(Self::Round), text.parse().ok().map(Self::Word), text.parse().ok().map(Self::Owner)]
        };
        node.or_else(|| others().into_iter().flatten().next()).ok_or(
            "give a node key or subscription (64 hex digits), an owner (40), a node id (ndsr-…) or a round id (task:0x…)",
        )
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Round(round_id) => round_id.fmt(f),
            Self::Word(word) => write!(f, "{word}"),
            Self::NodeId(id) => write!(f, "ndsr-{}", hex::encode(id)),
            Self::Owner(owner) => write!(f, "{owner:#x}"),
        }
    }
}

impl Subject {
    fn names(&self, subscription_id: &B256, career: &Career) -> bool {
        match self {
            Self::Round(_) => false,
            Self::Word(word) => [subscription_id, &career.node_key].contains(&word),
            Self::NodeId(id) => keccak256(career.node_key).starts_with(id.as_slice()),
            Self::Owner(owner) => career.owner == *owner,
        }
    }
}

/// `None` if nothing is known by that name. `epoch` defaults to the latest.
pub(crate) async fn explain(node: &Node, subject: Subject, epoch: Option<u64>) -> Result<Option<Explanation>> {
    if let Subject::Round(round_id) = subject {
        return Ok(round::explain(node, round_id)
            .await?
            .map(|answer| Explanation { round: Some(answer), ..Explanation::default() }));
    }
    let chronicle = node.chronicle().await?;
    let named: Vec<_> =
        block_in_place(|| chronicle.index.careers.iter().filter(|(id, career)| subject.names(id, career)).collect());
    let mut explanation = Explanation { more: named.len().saturating_sub(MAX_SUBSCRIPTIONS), ..Explanation::default() };
    for (&subscription_id, career) in named.into_iter().take(MAX_SUBSCRIPTIONS) {
        let Career { project_id, owner, node_key, .. } = *career;
        let (chance, reputations, answers) = (None, Vec::new(), Vec::new());
        let mut miner = Miner {
            subscription_id,
            project_id,
            owner,
            node_key,
            node_id: node_id(&node_key),
            chance,
            reputations,
            answers,
        };
        let events = block_in_place(|| chronicle.events_of(&subscription_id).collect::<Result<Vec<_>, _>>())?;
        let length = node.duties.lock().projects().get(&project_id).map(|project| project.epoch_length);
        let now = length.map_or(0, |length| length.epoch_at(chronicle.head.timestamp));
        standing::explain(node, &chronicle, &events, (epoch, now), &mut miner).await?;
        reputation::explain(node, (epoch, now), &mut miner).await?;
        miner.answers.extend(slashes::explain(node, &chronicle, &events).await);
        explanation.subscriptions.push(miner);
    }
    Ok(Some(explanation).filter(|explanation| !explanation.subscriptions.is_empty()))
}
