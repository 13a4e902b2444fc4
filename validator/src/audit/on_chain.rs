//! Checks a bundle's chain facts against an endpoint of the auditor's own, if it has one.

use std::sync::Arc;

use alloy_primitives::B256;
use anyhow::{Context, Result};
use quorate_chain::{Follower, MemoryEvents};
use quorate_proto::Network;
use quorate_rules::{
    blocks::{Block, Boundary},
    duties::ProjectEpoch,
    necter::{eligibility::contradiction, epoch::Beacon, params::PARAMS},
};
use url::Url;

use super::{
    basis::Basis,
    report::{Failure, Report},
};
use crate::config::DEFAULT_LOG_RANGE;

pub struct OnChain {
    follower: Option<Follower>,
    /// Rounds that follow each other mostly share their audit block.
    last: Option<Boundary>,
}

impl OnChain {
    pub async fn connect(url: Option<&Url>, network: &Network) -> Result<Self> {
        let follow = |url: &Url| {
            Follower::new(
                std::slice::from_ref(url),
                network.into(),
                DEFAULT_LOG_RANGE,
                Arc::new(MemoryEvents::default()),
            )
        };
        let mut follower = url.map(follow).transpose()?;
        if let Some(follower) = &mut follower {
            follower.sync().await.context("cannot follow the chain")?;
        }
        Ok(Self { follower, last: None })
    }

    pub async fn check_snapshot(&mut self, basis: &Basis, report: &mut Report) -> Result<()> {
        let Some(snapshot) = basis.snapshot.as_ref().map(|certified| &certified.roster.snapshot) else { return Ok(()) };
        report.validators_word.push("the bindings, pauses and reputations in the snapshot".into());
        self.check_consensus(basis.epoch, snapshot.consensus_hash)?;
        let Some(follower) = &mut self.follower else {
            report.validators_word.push("the snapshot's bonds and beacon block; --rpc-url checks them".into());
            return Ok(());
        };
        let block =
            locate(follower, snapshot.epoch_secs.beacon_time(snapshot.epoch, PARAMS.beacon_offset_secs)).await?.before;
        let elsewhere = format!("the chain's beacon block is {} {}", block.number, block.hash);
        Failure::unless(Beacon::of(&block) == snapshot.beacon, "snapshot.body.beacon", elsewhere)?;
        contradiction(snapshot, &*follower.ledger_at(block).await?)
            .map_or(Ok(()), |reason| Err(Failure::of("snapshot.body", reason)))?;
        report.step("chain", format!("Staking, replayed to block {}, has the snapshot's bonds", block.number));
        Ok(())
    }

    pub fn check_consensus(&self, epoch: ProjectEpoch, hash: B256) -> Result<(), Failure> {
        let pinned = |follower: &Follower| follower.projects().get(&epoch.project_id)?.consensus_hash(epoch.epoch);
        let holds = self.follower.as_ref().is_none_or(|follower| pinned(follower) == Some(hash));
        Failure::unless(holds, "manifest.consensus", "the chain has another for this epoch")
    }

    /// Says whether it could be checked.
    pub async fn check_audit_block(&mut self, field: &str, time: u64, block: Block) -> Result<bool> {
        let Some(follower) = &mut self.follower else { return Ok(false) };
        let found = match self.last.filter(|last| last.is_around(time)) {
            Some(last) => last,
            None => *self.last.insert(locate(follower, time).await?),
        };
        Failure::unless(
            found.after == block,
            field,
            format!("the chain's is {} {}", found.after.number, found.after.hash),
        )?;
        Ok(true)
    }
}

async fn locate(follower: &mut Follower, time: u64) -> Result<Boundary> {
    follower.locate(time).await?.context("the endpoint's chain has not reached the bundle's time")
}
