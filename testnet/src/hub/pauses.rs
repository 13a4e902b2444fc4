//! Keeps the pauses that owners and nodes have signed, for the proposals of the epochs that they cover.

use alloy_primitives::{B256, Bytes};
use anyhow::Result;
use quorate::{
    api::ApiError,
    records::{all_json, json},
};
use quorate_proto::{sealed::Pause, to_bytes};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{Code, pause::pauses, staking::Ledger},
};
use serde::{Deserialize, Serialize};

use super::{Hub, tables::PAUSES};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignedPause {
    pub subscription_id: B256,
    pub first_epoch: u64,
    pub last_epoch: u64,
    pub signature: Bytes,
}

impl From<&SignedPause> for Pause {
    fn from(signed: &SignedPause) -> Self {
        let SignedPause { subscription_id, first_epoch, last_epoch, ref signature } = *signed;
        Self { subscription_id: to_bytes(subscription_id), first_epoch, last_epoch, signature: signature.0.clone() }
    }
}

impl Hub {
    pub(super) fn add_pause(&self, signed: &SignedPause, ledger: &Ledger) -> Result<(), ApiError> {
        let bond = ledger.get(&signed.subscription_id).ok_or_else(|| ApiError::not_found("bonded subscription"))?;
        let holds = pauses(&signed.into(), bond, self.network_id, signed.first_epoch);
        Code::BadSignature
            .unless(holds, "the pause covers no epoch, or is signed by neither its owner nor its node")?;
        let epochs = [signed.first_epoch, signed.last_epoch].map(u64::to_be_bytes).concat();
        let key = [[bond.project_id, signed.subscription_id].concat(), epochs].concat();
        Ok(self.db.put(PAUSES, key, json(signed))?)
    }

    /// One for each subscription that is paused in the epoch.
    pub(super) fn pauses_in(&self, epoch: ProjectEpoch) -> Result<Vec<Pause>> {
        let mut held: Vec<SignedPause> = all_json(&self.db, PAUSES, epoch.project_id.as_slice())?;
        held.retain(|pause| (pause.first_epoch..=pause.last_epoch).contains(&epoch.epoch));
        held.dedup_by_key(|pause| pause.subscription_id);
        Ok(held.iter().map(Pause::from).collect())
    }
}
