//! Necter's rules, one group to a file of vectors.

mod committees;
pub mod identity;
pub mod rewards;
pub mod rounds;

use anyhow::Result;
use quorate_proto::{ed25519::NodeKey, quorum};
use quorate_rules::necter::{
    Code,
    canon::{self, Canonical},
    consensus::Consensus,
    keys::{Endorsement, Purpose},
    params::Params,
};
use serde_json::{Value, json};

use crate::input::{Input, unknown};

pub fn answer(group: &str, input: Input) -> Result<Value> {
    match group {
        "canonical_json" => {
            let canonical = canon::encode(&canon::parse(input.text("text")?.as_bytes())?)?;
            Ok(json!({"canonical": String::from_utf8(canonical)?}))
        }
        "quorum" => Ok(json!({"quorum": quorum(input.get("n")?)})),
        "network_params" => Ok(json!({"params_hash": input.exact::<Params>("params", Code::InvalidJson)?.hash()})),
        "consensus" => Ok(json!({"consensus_hash": Consensus::from_json(input.value("consensus")?)?.hash()})),
        "keys" => identity::keys(input),
        "project_id" => identity::project(input),
        "subscription_id" => identity::subscription(input),
        "binding" => identity::binding(input),
        "request_signing" => identity::request(input),
        "beacon" => committees::beacon(input),
        "snapshot" => committees::snapshot(input),
        "weights" => committees::weights(input),
        "sortition" => committees::sortition(input),
        "task_round" => rounds::task(input),
        "task_vote" => rounds::task_vote(input),
        "execution" => rounds::execution(input),
        "committee_tally" => rounds::committee_tally(input),
        "audit" => rounds::audit(input),
        "finality" => rounds::finality(input),
        "evidence" => rounds::evidence(input),
        "reputation" => rewards::reputation(input),
        "units" => rewards::units(input),
        "amounts" => rewards::amounts(input),
        "merkle" => rewards::merkle(input),
        "leader" => rewards::leader(input),
        "receipt_v2" => rewards::receipt(input),
        other => unknown("group", other),
    }
}

pub fn canonical_text(object: &(impl Canonical + ?Sized)) -> Result<String> {
    Ok(String::from_utf8(object.canonical())?)
}

/// One by each of the case's `signer_seeds`, in their order.
fn endorsements(input: Input, purpose: Purpose, object: &impl Canonical) -> Result<Vec<Endorsement>> {
    let (seeds, hash): (Vec<_>, _) = (input.get("signer_seeds")?, object.hash());
    Ok(seeds.into_iter().map(|seed| Endorsement::sign(&NodeKey::from_seed(seed), purpose, hash)).collect())
}
