//! Takes tasks from clients, and gives each the next slot.

use alloy_primitives::{B256, keccak256};
use anyhow::Result;
use axum::http::{HeaderMap, StatusCode};
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use quorate::{
    api::ApiError,
    records::{get_json, json},
};
use quorate_proto::{
    sealed::{self, round::Route},
    to_bytes,
    wallet::message_signer,
};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{
        canon::{self, Canonical},
        consensus::{Consensus, TaskSource},
        round_id::RoundId,
        task::MAX_INPUT_BYTES,
    },
};
use quorate_storage::Changes;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Hub, State,
    rounds::Unsealed,
    tables::{IDEMPOTENCY, NEXT_SEQ, SCHEDULED},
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

impl NewTask {
    pub const SIGNATURE_HEADER: &str = "x-developer-signature";

    /// What the project's developer signs, by EIP-191, to send this body.
    pub fn message(network_id: B256, project_id: B256, body: &[u8]) -> String {
        format!("quorate-task-v1\n{network_id}\n{project_id}\n{}", keccak256(body))
    }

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
    /// A task spends its project's vault. The idempotency key makes a copy of the request spend nothing.
    pub(super) fn require_developer(
        &self,
        project_id: B256,
        task: &NewTask,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<(), ApiError> {
        let projects = self.state.lock().projects.clone();
        let latest = projects.get(&project_id).and_then(|project| project.versions.last());
        let developer = latest.ok_or_else(|| ApiError::not_found("project"))?.developer;
        let signature = headers.get(NewTask::SIGNATURE_HEADER).and_then(|header| header.to_str().ok()?.parse().ok());
        let signer = signature.and_then(|by| message_signer(NewTask::message(self.network_id, project_id, body), &by));
        if signer != Some(developer) {
            let cause = format!("the task is not signed by the project's developer, {developer}");
            return Err(ApiError::new(StatusCode::FORBIDDEN, "forbidden", cause));
        }
        task.idempotency_key
            .as_ref()
            .map(drop)
            .ok_or_else(|| ApiError::bad_request("a signed task needs an `idempotency_key`"))
    }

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

        let round = self.next_round(state, project_id, consensus, (task.function.clone(), input, gas_limit))?;
        let (round_id, mut changes) = (round.entry.round_id, Changes::default());
        if let Some(key) = once {
            changes.put(IDEMPOTENCY, key, json(&round_id));
        }
        self.open_round(state, round, &mut changes)?;
        Ok(round_id)
    }

    /// One task, with an empty input, for each interval in which a block arrives.
    pub(super) fn issue_scheduled(&self, state: &mut State) -> Result<()> {
        for (&project_id, _) in state.projects.clone().iter() {
            let Some(signed) = self.manifest_at(state, project_id, state.now)? else { continue };
            let (consensus, work) = (&signed.manifest.consensus, &signed.manifest.consensus.work);
            let TaskSource::Schedule { function, gas_limit, interval_secs } = &work.task_source else { continue };
            let due = state.now - state.now % interval_secs;
            if get_json(&self.db, SCHEDULED, project_id)?.is_none_or(|last: u64| last < due) {
                let call = (function.clone(), Bytes::new(), work.max_gas_limit.min(*gas_limit));
                let round = self.next_round(state, project_id, consensus, call)?;
                self.open_round(state, round, Changes::default().put(SCHEDULED, project_id, json(&due)))?;
            }
        }
        Ok(())
    }

    pub(super) fn next_seq(&self, epoch: ProjectEpoch) -> Result<u32> {
        Ok(get_json(&self.db, NEXT_SEQ, epoch.snapshot_key().subject)?.unwrap_or(0))
    }

    fn next_round(
        &self,
        state: &State,
        project_id: B256,
        consensus: &Consensus,
        (function, input, gas_limit): (String, Bytes, u64),
    ) -> Result<Unsealed> {
        let epoch = ProjectEpoch { project_id, epoch: consensus.work.epoch_secs.epoch_at(state.now) };
        let (seq, is_funded) = (self.next_seq(epoch)?, state.funded.contains(&consensus.economics.vault));
        let route = match self.valid_epoch(epoch)?.filter(|valid| is_funded && !valid.roster.draw(seq.into()).fallback)
        {
            Some(valid) => Route::Committee(sealed::Committee {
                consensus_hash: to_bytes(consensus.hash()),
                set_hash: to_bytes(valid.roster.set_hash),
                ..Default::default()
            }),
            None => Route::FallbackNonce(to_bytes(rand::random::<[u8; 16]>())),
        };
        let module_address = to_bytes(consensus.modules.worker);
        let round =
            sealed::Round { seq, module_address, function, input, gas_limit, issued_at: state.now, route: Some(route) };
        self.unsealed(epoch, round)
    }
}
