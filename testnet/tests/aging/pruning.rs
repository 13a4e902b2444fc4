use std::collections::BTreeMap;

use quorate::{
    api::{Page, epochs::EpochSummary, rounds::RoundSummary},
    config::DataDir,
};
use quorate_proto::ClaimKey;
use quorate_storage::{Db, LogTransfer, Order, Table, tables};
use quorate_testnet::{
    drive::{Driver, Planned},
    hub::TaskView,
};

use crate::{
    export,
    harness::{Net, quorate, step, text, until},
    succeeds,
};

const DAY: u64 = 86_400;

/// Runs rounds in the present epoch, and closes it.
async fn work(driver: &Driver<'_>) -> Vec<TaskView> {
    let issued = driver.run_tasks(&Planned::mix(3, 0)).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    step(driver, &[]).await;
    issued
}

/// Moves chain time on to an hour after a midnight, with the Hub away, and certifies a snapshot there.
async fn skip_days(net: &Net, driver: &Driver<'_>, days: u64) {
    net.stop("hub").unwrap();
    net.chain.mine_at((driver.now().await.unwrap() / DAY + days) * DAY).await.unwrap();
    net.start("hub").await.unwrap();
    driver.next_epoch().await.unwrap().1.unwrap();
}

fn store_of(net: &Net, validator: usize) -> Db {
    let store = DataDir(net.description.validators[validator].data_dir.clone()).store();
    Db::open_read_only(&store, tables::FORMAT).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn old_epochs_are_pruned_and_the_network_goes_on() {
    let net = Net::up().await;
    let (driver, project, api) = (net.still_driver(), net.project, &net.validators[0]);
    let too_short = quorate(&["run", "--config", net.config(0), "--retention-days", "9"]);
    assert!(text(&too_short).contains("`retention_days` must be at least 10"), "{}", text(&too_short));
    let mut pruning = Vec::new();
    for validator in 0..3 {
        pruning.push(net.run_with(validator, &["--retention-days", "10"]).await);
    }
    net.stop("validator-3").unwrap();
    step(&driver, &[]).await;
    let old = work(&driver).await;
    let serves = async |path: String| api.raw(&path).await.unwrap().0 == 200;
    let serves_round = async |task: &TaskView| serves(format!("/v1/explorer/rounds/{}", task.round_id)).await;

    skip_days(&net, &driver, 9).await;
    let kept = work(&driver).await;
    assert!(serves_round(&old[0]).await);
    skip_days(&net, &driver, 3).await;
    let horizon = (driver.now().await.unwrap() / DAY - 10) * DAY;
    let listed = async || {
        let rounds: Page<RoundSummary> = api.get("/v1/explorer/rounds?state=finalized").await?;
        Ok(rounds.items.iter().rev().map(|round| round.round_id).eq(kept.iter().map(|task| task.round_id)))
    };
    until(listed).await;
    assert_eq!(net.status(0).await.unwrap().kept_from, Some(horizon));
    assert!(!serves_round(&old[0]).await && serves_round(&kept[0]).await);
    let subject = ClaimKey::round(project, old[0].epoch, 0).subject;
    assert!(!serves(format!("/v1/certificates/round/{subject}")).await);
    for route in ["committees", "explorer/epochs"] {
        let (status, body) = api.raw(&format!("/v1/{route}/{project}/{}", old[0].epoch)).await.unwrap();
        assert!(status == 404 && body.contains("past this validator's retention"), "{status} {body}");
    }
    let oldest: Page<EpochSummary> =
        api.get(&format!("/v1/explorer/epochs?cursor={:016x}{project:x}", horizon)).await.unwrap();
    assert_eq!(Vec::from_iter(oldest.items.iter().map(|epoch| epoch.starts_at)), [horizon]);
    export(&net, &format!("epoch {project} {}", kept[0].epoch), "epoch.json");
    succeeds(&net.dir, "audit --network @network.json @epoch.json");

    let db = store_of(&net, 0);
    let of_rounds = [tables::ROUNDS, tables::ROUND_IDS, tables::ROUND_ORDER, tables::OUTCOMES, tables::RECEIPT_ROUNDS];
    let rows = |table: Table| (table.0, db.scan(table, &[], None, Order::Ascending).count());
    assert_eq!(BTreeMap::from(of_rounds.map(rows)), of_rounds.map(|table| (table.0, kept.len())).into());
    assert_eq!(rows(tables::SEALED).1, rows(tables::PLACES).1);

    // One that has been away for longer than its peers remember comes back, and is needed.
    let _returned = net.run_with(3, &["--retention-days", "10"]).await;
    drop(pruning.remove(1));
    until(async || Ok(net.status(3).await?.duties.closes_pulled == net.status(0).await?.duties.closes_pulled)).await;
    step(&driver, &[]).await;
    work(&driver).await;
    until(async || Ok(net.status(3).await?.duties.closes.is_empty())).await;
    net.certified_round(3, &kept[0]).await;

    let log = DataDir(net.description.validators[1].data_dir.clone()).signing_log();
    let log = LogTransfer::open(&log, net.identity(1).member().bls_public_key, net.network.id()).unwrap();
    let history = log.history().unwrap();
    assert_eq!(history.floor, horizon);
    assert!(history.signed.len() > kept.len() && history.signed.iter().all(|claim| claim.at >= horizon));
}
