//! Quorate's own claims, validator sets and certificates.

use anyhow::{Context, Result};
use quorate_proto::{Batch, Certificate, ValidatorSet, attest_message, epoch_subject, network_id, round_subject};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    case::Refusal,
    input::{Input, unknown},
};

pub fn answer(input: Input) -> Result<Value> {
    match input.op()? {
        "network_id" => {
            Ok(json!({"network_id": network_id(input.get("chain_id")?, input.get("staking")?, input.text("name")?)}))
        }
        "subject" if input.has("seq") => {
            Ok(json!({"subject": round_subject(input.get("project_id")?, input.get("epoch")?, input.get("seq")?)}))
        }
        "subject" => Ok(json!({"subject": epoch_subject(input.get("project_id")?, input.get("epoch")?)})),
        "validators_hash" => Ok(json!({"validators_hash": set(input)?.hash()})),
        "batch" => {
            let batch = Batch::new(input.get("claims")?).context("a batch cannot have that many claims")?;
            let proofs: Vec<_> = batch.claims().iter().map(|claim| batch.proof(claim)).collect();
            let message = attest_message(input.get("network_id")?, input.get("validators_hash")?, batch.root());
            Ok(json!({"root": batch.root(), "proofs": proofs, "message": message}))
        }
        "verify" => {
            const INVALID: Refusal = Refusal("invalid_certificate");
            let (network_id, set) = (input.get("network_id")?, set(input)?);
            let certificate = Certificate::deserialize(input.value("certificate")?).context(INVALID)?;
            certificate.verify(network_id, &set).context(INVALID)?;
            Ok(json!({"valid": true}))
        }
        other => unknown("op", other),
    }
}

fn set(input: Input) -> Result<ValidatorSet> {
    ValidatorSet::deserialize(input.value("set")?).context(Refusal("invalid_set"))
}
