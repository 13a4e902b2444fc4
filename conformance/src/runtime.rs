//! Modules, executions, and the signatures around a receipt. Executions run in real worker processes.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use alloy_primitives::{hex, keccak256};
use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use quorate_rules::necter::{
    Code,
    canon::{self, Canonical},
    execution::{ExecRound, exec_round_message},
    keys::Purpose,
};
use quorate_runtime::{Call, Execution, Module, WorkerPool, engine::frame_costs};
use serde_json::{Value, json};

use crate::{
    case::Refusal,
    input::{Input, unknown},
    necter::{canonical_text, identity, rewards, rounds},
};

const DEADLINE: Duration = Duration::from_secs(120);

pub struct Runtime {
    pool: WorkerPool,
    tokio: tokio::runtime::Runtime,
}

impl Runtime {
    pub fn new() -> Result<Self> {
        let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Self { pool: WorkerPool::of_this_program(DEADLINE), tokio })
    }

    pub fn answer(&self, group: &str, input: Input) -> Result<Value> {
        match group {
            "canonical-json" => Ok(json!({"canonical": String::from_utf8(canon::encode(input.value("value")?)?)?})),
            "keccak256" => Ok(json!({"hash": keccak256(input.text("utf8")?)})),
            "node-identity" => identity::keys(input),
            "container" => {
                let module = module(input)?;
                let (manifest, wasm_hex) = (module.manifest(), hex::encode(module.wasm()));
                Ok(json!({"manifest": manifest, "wasm_hex": wasm_hex, "module_address": module.address()}))
            }
            "module-address" => {
                let module = module(input)?;
                let manifest = String::from_utf8(canon::encode(module.manifest())?)?;
                Ok(json!({"canonical_manifest": manifest, "module_address": module.address()}))
            }
            "execution" => {
                let (module, call) = (module(input)?, call(input)?);
                let mut answer = shape(&self.execute(&module, &call)?);
                answer["func_id"] = call.admit(&module)?.into();
                Ok(answer)
            }
            "derived-execution" => {
                let module = module(input)?;
                let execution = self.execute(&module, &call(input)?)?;
                let mut answer = shape(&execution);
                answer["outcome"] = json!(execution.outcome);
                if let Some(costs) = frame_costs(module.wasm()) {
                    answer["frame_costs"] = costs.into();
                }
                Ok(answer)
            }
            "receipt" => receipt(input),
            "exec-vote" => exec_vote(input),
            "request-signing" => {
                let (message, headers) = identity::signed_request(input, "seed")?;
                Ok(json!({"message_utf8": message, "headers": BTreeMap::from(headers)}))
            }
            "reward-leader" => {
                let (ranks, leaders) = rewards::leader_order(input, "module_address")?;
                Ok(json!({"sort_keys": ranks, "leaders_by_attempt": leaders}))
            }
            other => unknown("group", other),
        }
    }

    /// A node error is no answer, so the case fails whatever it expects.
    fn execute(&self, module: &Arc<Module>, call: &Call) -> Result<Execution> {
        match self.tokio.block_on(self.pool.execute(module, call.clone())) {
            Err(error) if error.is_refusal() => Err(error).context(Refusal("refused")),
            executed => Ok(executed?),
        }
    }
}

fn module(input: Input) -> Result<Arc<Module>> {
    let module = if input.has("hbc_base64") {
        Module::from_hbc(&BASE64_STANDARD.decode(input.text("hbc_base64")?)?)
    } else {
        Module::from_parts(&serde_json::to_vec(input.value("manifest")?)?, input.hex("wasm_hex")?)
    };
    module.map(Arc::new).context(Refusal("refused"))
}

fn call(input: Input) -> Result<Call> {
    let bytes = if input.has("input_b64") {
        BASE64_STANDARD.decode(input.text("input_b64")?)?
    } else {
        input.text("input_utf8")?.into()
    };
    Ok(Call { function: input.get("function")?, input: bytes, gas_limit: input.get("gas_limit")? })
}

fn shape(Execution { receipt, effects, .. }: &Execution) -> Value {
    json!({
        "module_address": receipt.module_address,
        "success": receipt.success,
        "output_utf8": effects.output,
        "events": effects.events,
        "gas_used": receipt.gas_used,
        "receipt_hash": receipt.hash(),
    })
}

fn receipt(input: Input) -> Result<Value> {
    let (receipt, effects) = rounds::receipt(input)?;
    Ok(json!({
        "input_hash": receipt.input_hash,
        "output_hash": receipt.output_hash,
        "events_canonical_json": canonical_text(effects.events.as_slice())?,
        "events_hash": receipt.events_hash,
        "receipt_canonical_json": canonical_text(&receipt)?,
        "receipt_hash": receipt.hash(),
        "signature": input.node_key("seed")?.sign(Purpose::Receipt.message(receipt.hash())),
    }))
}

fn exec_vote(input: Input) -> Result<Value> {
    let (key, receipt_hash) = (input.node_key("seed")?, input.get("receipt_hash")?);
    let round: ExecRound = input.exact("round", Code::InvalidVote)?;
    let message = exec_round_message(&round.round_id(), receipt_hash, rounds::payout(input)?, &[]);
    Ok(json!({
        "round_canonical_json": canonical_text(&round.versioned())?,
        "round_id": round.round_id(),
        "signature": key.sign(Purpose::Receipt.message(receipt_hash)),
        "round_signature": key.sign(&message),
        "message_utf8": message,
    }))
}
