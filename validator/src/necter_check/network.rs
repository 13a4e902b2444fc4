//! What everything else is checked against: the network's name, its parameters and its validators.

use alloy_primitives::{B256, keccak256};
use anyhow::{Context, Result, anyhow, ensure};
use quorate_proto::{ed25519::PublicKey, quorum};
use quorate_rules::necter::{
    binding::Scope,
    canon,
    keys::node_id,
    params::{PARAMS, Params},
};
use serde_json::{Value, json};

use super::{
    Standing::Published,
    Topic,
    report::Findings,
    source::{Source, Unread},
    subject::loosely,
};

pub struct Network {
    pub name: String,
    pub chain_id: u64,
    pub params: Params,
    pub params_hash: Option<B256>,
    pub validators: Vec<PublicKey>,
}

impl Network {
    pub async fn read(source: &Source<'_>, findings: &Findings) -> Result<Self> {
        let unusable = || format!("{} does not answer as a Necter Hub does", findings.origin());
        let failed = |path, unread: Unread| anyhow!("GET {path}: {}", findings.quote(unread)).context(unusable());
        let descriptor = source.get("/", &[]).await.map_err(|unread| failed("/", unread))?;
        let (name, chain_id) = loosely(&descriptor["network"])
            .zip(loosely(&descriptor["chain"]["id"]))
            .context("GET /: it has no `network` and `chain.id`")
            .with_context(unusable)?;
        let listed = source.get("/v1/validators", &[]).await.map_err(|unread| failed("/v1/validators", unread))?;
        let validators = validators(findings, &listed, &descriptor).with_context(unusable)?;
        let mut network = Self { name, chain_id, params: PARAMS, params_hash: None, validators };
        match source.get("/v1/network/params", &[]).await {
            Ok(served) => network.take_params(findings, &served, &descriptor),
            Err(unread) => findings.skip("parameters", format!("{unread}; the testnet's are assumed"), "the network"),
        }
        Ok(network)
    }

    pub fn scope(&self) -> Scope<'_> {
        Scope { network: &self.name, chain_id: self.chain_id }
    }

    fn take_params(&mut self, findings: &Findings, served: &Value, descriptor: &Value) {
        let subject = findings.about("the parameters");
        let Some(text) = subject.accept("params", canon::encode(&served["params"])) else { return };
        let hash = keccak256(text);
        subject.same("params_hash", Published, &served["params_hash"], hash);
        let Some(params) = subject.read("params", &served["params"]) else { return };
        if subject.conclude(Topic::Network) {
            findings.about("the descriptor").same("params_hash", Published, &descriptor["params_hash"], hash);
            (self.params, self.params_hash) = (params, Some(hash));
        }
    }
}

fn validators(findings: &Findings, listed: &Value, descriptor: &Value) -> Result<Vec<PublicKey>> {
    let (subject, members) = (findings.about("the validators"), listed["validators"].as_array());
    let keys = members.and_then(|all| all.iter().map(|one| loosely(&one["public_key"])).collect::<Option<Vec<_>>>());
    let mut keys: Vec<PublicKey> = keys.context("GET /v1/validators: it is not a list of keys")?;
    ensure!((1..=quorate_proto::MAX_MEMBERS).contains(&keys.len()), "it lists {} validators", keys.len());
    let ids: Vec<_> = keys.iter().map(|key| json!({"node_id": node_id(key)})).collect();
    subject.same("validators", Published, &listed["validators"], ids);
    keys.sort_unstable();
    keys.dedup();
    let sizes = json!({"count": keys.len(), "quorum": quorum(keys.len())});
    subject.same("", Published, listed, &sizes);
    subject.conclude(Topic::Network);
    findings.about("the descriptor").same_if_stated("", Published, descriptor, json!({"validators": sizes}));
    Ok(keys)
}
