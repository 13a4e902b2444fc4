//! Evidence against a miner, a validator or the Hub: its file, its offline check, and where a node keeps it.

use std::sync::Arc;

use alloy_primitives::{B256, keccak256};
use anyhow::{Result, bail};
use parking_lot::Mutex;
use quorate_proto::{
    Lineage, Network,
    evidence::{DoubleSealing, DoubleSigning},
};
use quorate_rules::necter::{self, Code, canon, evidence::Offence, keys::node_id};
use quorate_storage::{
    Changes, Db, Order, StoreError,
    tables::{EVIDENCE, EVIDENCE_COUNTS, EVIDENCE_ORDER},
};
use serde::{Deserialize, Serialize};

use crate::{
    process::unix_time,
    records::{from_json, get_json, json},
};

/// Two sealed documents of the largest size, in hex.
pub const MAX_EVIDENCE_BYTES: usize = 65 << 20;
/// One file proves a validator or the Hub faulty, and either could make them without end.
const MAX_PER_ACCUSED: u64 = 16;
pub const HUB: &str = "the Hub";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, schemars::JsonSchema)]
#[schemars(rename = "AnyEvidence")]
#[serde(tag = "kind")]
pub enum Evidence {
    #[serde(rename = "double_signing")]
    Validator(Box<DoubleSigning>),
    #[serde(rename = "double_sealing")]
    Hub(DoubleSealing),
    /// Necter's form, which has its own `kind`.
    #[serde(untagged)]
    Miner(Box<necter::evidence::Evidence>),
}

/// What a piece of evidence proves.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Finding {
    pub kind: String,
    pub accused: String,
    pub deed: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Summary {
    pub id: B256,
    /// Wall time.
    pub found_at: u64,
    #[serde(flatten)]
    pub finding: Finding,
}

impl Evidence {
    pub fn parse(text: &[u8]) -> Result<Self> {
        let mut file = canon::parse(text)?;
        let kind = file["kind"].as_str().unwrap_or_default().to_owned();
        if matches!(kind.as_str(), "equivocation" | "invalid_result" | "missed_sla") {
            return Ok(Self::Miner(canon::exact(&file, Code::InvalidEvidence)?));
        }
        file.as_object_mut().map(|fields| fields.remove("kind"));
        Ok(match kind.as_str() {
            "double_signing" => Self::Validator(serde_json::from_value(file)?),
            "double_sealing" => Self::Hub(serde_json::from_value(file)?),
            _ => bail!("its `kind` is not equivocation, invalid_result, double_signing or double_sealing"),
        })
    }

    pub fn verify(&self, network: &Network, sets: &Lineage) -> Result<Finding> {
        let finding = |kind: &str, accused, deed| Ok(Finding { kind: kind.into(), accused, deed });
        match self {
            Self::Validator(signing) => {
                let set = sets.by_hash(signing.validators_hash).unwrap_or(sets.last());
                signing.verify(network.id(), set)?;
                let (first, second) = (signing.first.claim, signing.second.claim);
                let deed = format!("signed both {} and {} for {}", first.digest, second.digest, first.key());
                finding("double_signing", format!("validator {} of set {}", signing.signer, set.id()), deed)
            }
            Self::Hub(sealing) => {
                let thing = sealing.verify(network.id(), network.hub()?.address)?;
                finding("double_sealing", HUB.into(), format!("sealed {thing} twice"))
            }
            Self::Miner(evidence) => {
                evidence.verify(&sets.serving(evidence.issued_at()).node_keys())?;
                let (kind, deed) = match evidence.kind {
                    Offence::Equivocation => ("equivocation", "voted for two results"),
                    _ => ("invalid_result", "voted against the audit"),
                };
                let miner = format!("miner {}", node_id(&evidence.node_key));
                finding(kind, miner, format!("{deed} in round {}", evidence.round_id))
            }
        }
    }
}

/// One offence can be proven in many ways, so its id is made from what it is about.
pub fn offence_id(about: impl Serialize) -> B256 {
    keccak256(json(&about))
}

pub struct Locker {
    db: Arc<Db>,
    writing: Mutex<()>,
}

impl Locker {
    pub fn new(db: Arc<Db>) -> Self {
        Self { db, writing: Mutex::default() }
    }

    pub fn file(&self, id: B256) -> Result<Option<Vec<u8>>, StoreError> {
        self.db.get(EVIDENCE, id)
    }

    pub fn is_full(&self, accused: &str) -> Result<bool, StoreError> {
        Ok(self.count(accused)? >= MAX_PER_ACCUSED)
    }

    /// Verifies and keeps the evidence. Gives what it proves, unless that was known or is one too many.
    pub fn keep(&self, id: B256, evidence: &Evidence, network: &Network, sets: &Lineage) -> Result<Option<Finding>> {
        let _one_at_a_time = self.writing.lock();
        if self.file(id)?.is_some() {
            return Ok(None);
        }
        let finding = evidence.verify(network, sets)?;
        let mut changes = Changes::default();
        if !matches!(evidence, Evidence::Miner(_)) {
            if self.is_full(&finding.accused)? {
                return Ok(None);
            }
            changes.put(EVIDENCE_COUNTS, &finding.accused, json(&(self.count(&finding.accused)? + 1)));
        }
        let summary = Summary { id, found_at: unix_time(), finding };
        changes.put(EVIDENCE_ORDER, self.db.next_counter(EVIDENCE_ORDER)?.to_be_bytes(), json(&summary));
        self.db.write_synced(changes.put(EVIDENCE, id, json(evidence)))?;
        Ok(Some(summary.finding))
    }

    /// Each comes with a position that `from` accepts.
    pub fn newest_first(&self, from: Option<&[u8]>) -> impl Iterator<Item = Result<(Vec<u8>, Summary), StoreError>> {
        let rows = self.db.scan(EVIDENCE_ORDER, &[], from, Order::Descending);
        rows.map(|row| row.and_then(|(position, summary)| Ok((position, from_json(&summary)?))))
    }

    fn count(&self, accused: &str) -> Result<u64, StoreError> {
        Ok(get_json(&self.db, EVIDENCE_COUNTS, accused)?.unwrap_or(0))
    }
}
