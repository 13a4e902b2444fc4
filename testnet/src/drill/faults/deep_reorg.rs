//! A reorg from below `finalized`, which takes with it a beacon block, its bonds and the audit blocks after it.

use anyhow::{Context, Result, ensure};
use quorate::node::NodeStatus;
use quorate_proto::Certificate;
use quorate_rules::necter::snapshot::Snapshot;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::drill::stage::Stage;

#[derive(Deserialize)]
struct Attested {
    snapshot: Snapshot,
    certificate: Certificate,
}

pub async fn inflict(stage: &Stage<'_>, depth: u32) -> Result<String> {
    let (chain, project) = (&stage.net.chain, stage.net.description.projects[0]);
    stage.work_an_epoch().await?;
    let epoch = stage.work_an_epoch().await?;
    let Attested { snapshot, certificate } =
        stage.net.validators[0].get(&format!("/v1/committees/{project}/{epoch}")).await?;
    let signers: Vec<_> = certificate.signers.iter().map(|&signer| signer as usize).collect();
    let (beacon, old) = (snapshot.beacon, chain.rpc().head().await?);
    let height = old.number.max(beacon.block_number + u64::from(depth) - 1);
    for _ in old.number..height {
        chain.mine_at(old.timestamp).await?;
    }
    for validator in stage.validators() {
        stage
            .until(validator, "reach the head", |status| status.duties.head.is_some_and(|head| head.number == height))
            .await?;
    }
    let (finalized, depth) = (chain.rpc().finalized().await?.number, height + 1 - beacon.block_number);

    // One signer sleeps through it.
    let asleep = signers[stage.choose(0..signers.len())];
    stage.kill(asleep).await?;
    chain.rpc().request::<_, Value>("anvil_reorg", json!([depth, []])).await?;
    let replaced = chain.rpc().block(beacon.block_number).await?.context("the fork is too short")?;
    ensure!(replaced.hash != beacon.block_hash, "the beacon block is still on the chain");
    stage.say(format!("a reorg replaced {depth} blocks, from the beacon block of epoch {epoch} on"));
    stage.start(asleep).await?;
    let id = format!("reorg-{epoch}-");
    let is_alarmed = |status: &NodeStatus| status.not_ready.iter().any(|reason| reason.contains(&id));
    for &signer in &signers {
        stage.until(signer, "raise an alarm, and not be ready", is_alarmed).await?;
    }
    stage.kill(asleep).await?;
    stage.start(asleep).await?;
    stage.until(asleep, "keep its alarm across a restart", is_alarmed).await?;

    // The certified snapshot stands, so its committees go on.
    chain.mine_at(old.timestamp.max(chain.rpc().head().await?.timestamp)).await?;
    stage.work().await?;
    let last = finalized + 1 - beacon.block_number.min(finalized + 1);
    Ok(format!(
        "{depth} blocks were replaced, {last} of them finalized; the snapshot's signers {signers:?} raised an alarm"
    ))
}
