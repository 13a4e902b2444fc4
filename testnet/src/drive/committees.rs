//! Takes a request for an Interfold committee from its first block to its certificate.

use std::sync::Arc;

use alloy_primitives::{Address, U256};
use anyhow::{Context, Result, ensure};
use quorate::api::interfold::{Request, Standing};
use quorate_chain::{
    MemoryEvents,
    interfold::{InterfoldFollower, stand_ins::TestnetInterfold::publisherOfCall},
};
use quorate_rules::interfold::{Sortition, Stage};

use super::{Driver, Lacking, mine_in_place};
use crate::{
    ciphernodes::Script,
    client::{Api, eventually},
    clock::{BLOCK_SECS, next_beacon_time},
};

/// Chain time for a request whose aggregators fail over in both phases.
const ROOM_SECS: u64 = 600;

impl Driver<'_> {
    /// Requests a committee of three. If the next beacon time is too near for it, steps into the next epoch first.
    pub async fn request_committee(&self, script: &Script) -> Result<U256> {
        ensure!(self.net.is_running("ciphernodes"), "the ciphernodes are stopped\nfix: start them");
        let now = self.now().await?;
        if now + ROOM_SECS >= next_beacon_time(now) {
            // The committee needs neither the snapshot nor the close.
            let (window, _) = self.next_epoch().await?;
            let _ = self.close(window.epoch - 1).await;
        }
        self.net.ciphernodes.post::<()>("/script", script).await?;
        let contracts = self.net.interfold();
        contracts.drill_wrong_committee(script.wrong_committee).await?;
        Ok(contracts.request(0).await?)
    }

    /// Mines block after block, each with all that the ciphernodes sent for it, until the request is `done`.
    pub async fn run_request(&self, e3_id: U256, done: impl Fn(&Sortition) -> bool) -> Result<Sortition> {
        let (description, store) = (&self.net.description, Arc::new(MemoryEvents::default()));
        let mut follower =
            InterfoldFollower::new(&[description.chain_rpc.parse()?], description.interfold, 10_000, store)?;
        loop {
            eventually(self.patience, async || self.net.ciphernode_activity().await).await?;
            let synced = follower.sync().await?;
            let (sortition, now) = (synced.replay.sortition(e3_id, synced.now())?, synced.head.timestamp);
            if done(&sortition) {
                return Ok(sortition);
            }
            let has_time = now + BLOCK_SECS < next_beacon_time(now);
            ensure!(has_time, "request {e3_id:#x} is still at stage {} at the next beacon time", sortition.stage.0);
            self.net.chain.mine_at(now + BLOCK_SECS).await?;
        }
    }

    /// Runs the request until it is complete or has failed, and until a finalized block shows that.
    pub async fn finish_request(&self, e3_id: U256) -> Result<Sortition> {
        let sortition = self.run_request(e3_id, |sortition| sortition.stage >= Stage::COMPLETE).await?;
        let decided_in = sortition.decided_at.context("the request ended undecided")?.block;
        while self.net.chain.rpc().finalized().await?.number < decided_in {
            mine_in_place(&self.net.chain, &[]).await?;
        }
        Ok(sortition)
    }

    /// Waits until every validator that answers has certified the request or ruled on it, and gives one's account.
    pub async fn await_judgement(&self, e3_id: U256) -> Result<Request> {
        let (path, judged) = (format!("/v1/interfold/committees/{e3_id:#x}"), parking_lot::Mutex::new(None));
        let lacking = async |api: &Api| {
            ensure!(api.url != self.net.hub.url, "the Hub knows nothing of Interfold");
            let request = serde_json::from_str::<Request>(&api.raw(&path).await?.1).ok();
            let request = request.filter(|request| !matches!(request.state, Standing::Open | Standing::Pending));
            let waiting = request.map(|request| judged.lock().replace(request)).is_none();
            Ok(Lacking { waiting: waiting.into(), failed: 0 })
        };
        self.await_everywhere(lacking).await.with_context(|| format!("request {e3_id:#x} has no certificate"))?;
        judged.into_inner().context("no validator answers")
    }

    /// The aggregator that took the request to `stage`.
    pub async fn publisher_of(&self, e3_id: U256, stage: Stage) -> Result<Address> {
        let call = publisherOfCall { e3Id: e3_id, stage: stage.0 };
        Ok(self.net.chain.rpc().call(self.net.description.interfold.interfold, &call).await?)
    }
}
