//! Takes tasks from clients, gives each the next slot, and shows how it stands.

use alloy_primitives::{B256, keccak256};
use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use quorate::{
    api::{ApiError, explorer::Progress, rounds::summarize},
    records::{get_json, json},
};
use quorate_proto::{
    sealed::{self, round::Route},
    to_bytes,
};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{
        canon::{self, Canonical},
        round_id::RoundId,
        task::MAX_INPUT_BYTES,
    },
    sealed::{body::RoundBody, round::RoundState},
};
use quorate_storage::Changes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Hub,
    tables::{IDEMPOTENCY, NEXT_SEQ, OUTPUTS},
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewTask {
    pub function: String,
    /// A string is passed as its bytes, and any other value as canonical JSON.
    #[serde(default, deserialize_with = "canon::deserialize")]
    pub input: Value,
    pub input_b64: Option<String>,
    pub gas_limit: Option<u64>,
    pub idempotency_key: Option<String>,
}

/// Necter's `Task`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskView {
    pub task_id: RoundId,
    pub round_id: RoundId,
    pub project_id: B256,
    pub status: String,
    pub created_at: u64,
    pub function: String,
    pub epoch: u64,
    pub seq: u32,
    pub receipt_hash: Option<B256>,
    pub gas_used: Option<u64>,
    pub success: Option<bool>,
    /// Known only if a miner sent it.
    pub output: Option<String>,
}

impl TaskView {
    pub fn has_ended(&self) -> bool {
        self.receipt_hash.is_some() || self.status == "failed"
    }
}

impl NewTask {
    pub fn input_bytes(&self) -> Result<Bytes, ApiError> {
        let input = match (&self.input_b64, &self.input) {
            (Some(encoded), Value::Null) => BASE64_STANDARD.decode(encoded).map_err(ApiError::bad_request)?,
            (Some(_), _) => return Err(ApiError::bad_request("give `input` or `input_b64`, not both")),
            (None, Value::String(text)) => text.clone().into_bytes(),
            (None, value) => canon::encode(value)?,
        };
        (input.len() <= MAX_INPUT_BYTES)
            .then(|| input.into())
            .ok_or_else(|| ApiError::bad_request("the input is over 1 MiB"))
    }
}

impl Hub {
    pub(super) fn submit(&self, project_id: B256, task: &NewTask) -> Result<RoundId, ApiError> {
        let input = task.input_bytes()?;
        let state = &mut *self.state.lock();
        let once = task.idempotency_key.as_ref().map(|key| [project_id, keccak256(key)].concat());
        if let Some(known) = once.as_ref().map(|key| get_json(&self.db, IDEMPOTENCY, key)).transpose()?.flatten() {
            return Ok(known);
        }
        let signed =
            self.manifest_at(state, project_id, state.now)?.ok_or_else(|| ApiError::not_found("active project"))?;
        let (consensus, work) = (&signed.manifest.consensus, &signed.manifest.consensus.work);
        let gas_limit = task.gas_limit.unwrap_or(work.max_gas_limit);
        if !work.functions.contains(&task.function) || !(1..=work.max_gas_limit).contains(&gas_limit) {
            let (functions, most) = (work.functions.join(", "), work.max_gas_limit);
            return Err(ApiError::bad_request(format!(
                "`function` is one of {functions}, and `gas_limit` is from 1 to {most}"
            )));
        }

        let epoch = ProjectEpoch { project_id, epoch: work.epoch_secs.epoch_at(state.now) };
        let subject = epoch.snapshot_key().subject;
        let seq: u32 = get_json(&self.db, NEXT_SEQ, subject)?.unwrap_or(0);
        let next_seq = seq.checked_add(1).ok_or_else(|| ApiError::unavailable("the epoch has no slot left"))?;
        let route = match self.valid_epoch(epoch)?.filter(|valid| !valid.roster.draw(seq.into()).fallback) {
            Some(valid) => Route::Committee(sealed::Committee {
                consensus_hash: to_bytes(consensus.hash()),
                set_hash: to_bytes(valid.roster.set_hash),
                ..Default::default()
            }),
            None => Route::FallbackNonce(to_bytes(rand::random::<[u8; 16]>())),
        };
        let (module_address, function) = (to_bytes(consensus.modules.worker), task.function.clone());
        let round =
            sealed::Round { seq, module_address, function, input, gas_limit, issued_at: state.now, route: Some(route) };
        let round = self.unsealed(epoch, round)?;
        let (round_id, mut changes) = (round.entry.round_id, Changes::default());
        if let Some(key) = once {
            changes.put(IDEMPOTENCY, key, json(&round_id));
        }
        self.open_round(state, round, changes.put(NEXT_SEQ, subject, json(&next_seq)))?;
        Ok(round_id)
    }

    pub(super) fn task(&self, round_id: RoundId) -> Result<TaskView, ApiError> {
        let running = self.state.lock().unsealed.get(&round_id).map(|round| round.entry.clone());
        let (entry, progress) = match running {
            Some(entry) => (entry, Progress::Open(RoundState::Pending)),
            None => (
                self.archive.by_id(&round_id)?.ok_or_else(|| ApiError::not_found("task"))?,
                self.round_progress(&round_id)?,
            ),
        };
        let summary = summarize(&entry, &progress);
        let sent: Option<(bool, String)> =
            summary.receipt_hash.map(|hash| get_json(&self.db, OUTPUTS, hash)).transpose()?.flatten();
        let (success, output) = sent.unzip();
        let state = serde_json::json!(summary.state);
        Ok(TaskView {
            task_id: round_id,
            round_id,
            project_id: summary.project_id,
            status: state.as_str().filter(|_| summary.state != RoundState::Pending).unwrap_or("running").into(),
            created_at: summary.created_at,
            function: summary.function,
            epoch: summary.epoch,
            seq: summary.seq,
            receipt_hash: summary.receipt_hash,
            gas_used: summary.gas_used,
            success: if let Progress::Final(RoundBody::Fallback { receipt, .. }) = progress {
                Some(receipt.success)
            } else {
                success
            },
            output,
        })
    }
}
