//! What held, what did not, and what was not checked. A Hub's text enters only through [`Findings::quote`].

use std::{collections::BTreeMap, fmt::Display};

use parking_lot::Mutex;
use quorate_chain::Secrets;
use quorate_proto::ed25519::PublicKey;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Standing, network::Network};

const MAX_LISTED_MISMATCHES: usize = 1000;

/// No public route holds what these need.
const NEVER_CHECKED: [(&str, &str); 6] = [
    ("results", "no public route gives a task's input, so nothing was executed"),
    ("chain state", "no chain was read: bonds, beacon blocks, versions, slashes and payments are the Hub's word"),
    ("audit draws", "no public route names the block that decides whether a clean round is audited"),
    ("reputations and exclusions", "they follow from offers and pauses, which only the Hub sees"),
    ("validators", "the list is the Hub's word, and no route gives past ones"),
    ("omissions", "a vote, round or slash that the Hub leaves out cannot be seen"),
];

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Report {
    pub hub: String,
    pub network: String,
    pub chain_id: u64,
    pub validators: Vec<PublicKey>,
    pub verdict: Verdict,
    /// How many objects passed every check that could be made of them.
    pub held: BTreeMap<Topic, u64>,
    pub mismatch_count: usize,
    /// The first 1000.
    pub mismatches: Vec<Mismatch>,
    pub unchecked: Vec<Gap>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Holds,
    Mismatch,
    /// Some requests had no usable answer.
    Incomplete,
    /// No snapshot, round, reward receipt or slash.
    NothingChecked,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Network,
    Manifests,
    Beacons,
    Snapshots,
    Bindings,
    Draws,
    Tasks,
    Votes,
    Tallies,
    FinalityRecords,
    FinalityVotes,
    ExecVotes,
    Summaries,
    RewardReceipts,
    RewardUnits,
    Slashes,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mismatch {
    pub object: String,
    pub field: String,
    pub detail: String,
    pub rule: Standing,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub what: String,
    pub why: String,
    /// How often it came up, and where first. Both are absent for what can never be checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<String>,
}

#[derive(Default)]
pub(super) struct Findings {
    origin: String,
    secrets: Secrets,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    held: BTreeMap<Topic, u64>,
    mismatch_count: usize,
    mismatches: Vec<Mismatch>,
    gaps: Vec<Gap>,
}

impl Findings {
    pub fn new(hub: &Url) -> Self {
        Self { origin: quorate_chain::http::origin(hub), secrets: Secrets::of(hub), found: Mutex::default() }
    }

    pub fn origin(&self) -> &str {
        &self.origin
    }

    pub fn held(&self, topic: Topic) {
        *self.found.lock().held.entry(topic).or_default() += 1;
    }

    pub fn mismatch(&self, object: &str, field: &str, rule: Standing, detail: impl Display) {
        let mut found = self.found.lock();
        found.mismatch_count += 1;
        if found.mismatches.len() < MAX_LISTED_MISMATCHES {
            found.mismatches.push(Mismatch {
                object: object.into(),
                field: field.into(),
                detail: self.quote(detail),
                rule,
            });
        }
    }

    pub fn skip(&self, what: &str, why: impl Display, place: impl Display) {
        let (why, gaps) = (self.quote(why), &mut self.found.lock().gaps);
        match gaps.iter_mut().find(|gap| gap.what == what && gap.why == why) {
            Some(gap) => gap.count = gap.count.map(|count| count + 1),
            None => gaps.push(Gap { what: what.into(), why, count: Some(1), first: Some(place.to_string()) }),
        }
    }

    /// For any text that may hold a Hub's own, which may in turn echo the URL.
    pub fn quote(&self, text: impl Display) -> String {
        self.secrets.quote(&text.to_string()).replace(|c: char| !c.is_ascii(), "?")
    }

    pub fn report(&self, network: &Network, failed_requests: usize) -> Report {
        let Found { held, mismatch_count, mismatches, gaps } = std::mem::take(&mut *self.found.lock());
        let has_substance =
            held.keys().any(|topic| !matches!(topic, Topic::Network | Topic::Manifests | Topic::Summaries));
        let verdict = match (mismatch_count, failed_requests) {
            (1.., _) => Verdict::Mismatch,
            (_, 1..) => Verdict::Incomplete,
            _ if has_substance => Verdict::Holds,
            _ => Verdict::NothingChecked,
        };
        let never =
            NEVER_CHECKED.map(|(what, why)| Gap { what: what.into(), why: why.into(), count: None, first: None });
        Report {
            hub: self.origin.clone(),
            network: self.quote(&network.name),
            chain_id: network.chain_id,
            validators: network.validators.clone(),
            verdict,
            held,
            mismatch_count,
            mismatches,
            unchecked: never.into_iter().chain(gaps).collect(),
        }
    }
}
