//! A validator with an empty store starts far behind, while an open epoch waits for its signature.

use alloy_primitives::B256;
use anyhow::{Context, Result, ensure};
use quorate::api::rounds::RoundSummary;
use quorate_proto::Kind;
use serde::Deserialize;
use serde_json::Value;

use super::is_milestone;
use crate::{
    client::eventually,
    drill::stage::{PATIENCE, Stage},
};

#[derive(Deserialize)]
struct StoredRoot {
    kind: Kind,
    subject: B256,
}

pub async fn inflict(stage: &Stage<'_>, epochs: u32) -> Result<String> {
    let [joiner, absent, witness] = stage.cast();
    let name = stage.name(joiner);
    stage.kill(joiner).await?;
    let first = stage.driver().epoch().await? + 1;
    for done in 1..=epochs {
        stage.work_an_epoch().await?;
        if is_milestone(done, epochs) {
            stage.say(format!("{name} is {done} epochs behind"));
        }
    }
    stage.kill(absent).await?;
    let missed = stage.record.borrow().certified();
    let issued = stage.run_tasks().await?;
    let epoch = stage.open_window().await?.epoch;
    stage.say(format!("{} is down too, so epoch {epoch} waits for {name}, which starts", stage.name(absent)));
    stage.start(joiner).await?;
    stage.driver().await_snapshot(epoch).await?;
    stage.await_rounds(&issued).await?;
    stage.enter(epoch).await?;
    stage.start(absent).await?;
    eventually(PATIENCE, async || lists_alike(stage, joiner, witness).await).await?;

    // The order in which it stored them does not depend on this machine's speed.
    let newest_first: Vec<StoredRoot> = stage.list(joiner, "/v1/overview/certificates").await?;
    let place = |epoch| {
        let key = stage.snapshot_key(epoch);
        let place = newest_first.iter().rev().position(|root| (root.kind, root.subject) == (key.kind, key.subject));
        place.map(|place| place + 1).with_context(|| format!("{name} lacks the snapshot of epoch {epoch}"))
    };
    let (running, oldest, next) = (place(epoch - 1)?, place(first)?, place(epoch)?);
    ensure!(
        running < oldest,
        "{name} fetched the oldest snapshot as root {oldest}, and the running epoch's only as {running}"
    );
    Ok(format!(
        "{name} missed {missed} certificates; of its {} roots, the running epoch's snapshot came as number {running}, \
         the next, which needed its signature, as {next}, and the oldest as {oldest}",
        newest_first.len()
    ))
}

/// Beyond certificates, it must end with the rounds and epochs that its API lists.
async fn lists_alike(stage: &Stage<'_>, joiner: usize, witness: usize) -> Result<()> {
    let rounds = async |validator| stage.list::<RoundSummary>(validator, "/v1/explorer/rounds").await;
    let (ours, theirs) = (rounds(joiner).await?, rounds(witness).await?);
    ensure!(theirs.len() == stage.issued.get() && ours == theirs, "{} lists other rounds", stage.name(joiner));
    let epochs = async |validator| {
        let listed = stage.list::<Value>(validator, "/v1/explorer/epochs").await?;
        anyhow::Ok(Vec::from_iter(
            listed.iter().map(|epoch| ["epoch", "status", "receipt_hash"].map(|field| epoch[field].clone())),
        ))
    };
    ensure!(epochs(joiner).await? == epochs(witness).await?, "{} lists other epochs", stage.name(joiner));
    Ok(())
}
