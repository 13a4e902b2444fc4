//! Prepares a testnet for `web.cjs`, which drives the page in Chromium. `QUORATE_SCREENSHOTS=DIR` keeps its pictures.

use std::{process::Command, sync::Arc};

use alloy_primitives::{B256, keccak256};
use quorate::alarms::Alarms;
use quorate::config::DataDir;
use quorate_proto::{Batch, CertifiedBatch, ClaimKey, bls::Signature};
use quorate_rules::necter::{
    amount::Amount,
    canon::Canonical,
    project::subscription_id,
    snapshot::{Entry, MAX_ENTRIES, Snapshot},
};
use quorate_storage::{Certificates, Db, tables};
use quorate_testnet::{drive::Planned, miners::Fault};
use serde_json::json;

use crate::{
    harness::{Net, TESTNET, step},
    says,
};

/// Bonding so many would take minutes, so a quorum's keys certify them for an epoch that had no snapshot.
async fn store_largest_snapshot(net: &Net, like: Snapshot) {
    let entry = |index: usize| {
        let (node_key, like) = (B256::left_padding_from(&index.to_be_bytes()), &like.entries[0]);
        let subscription_id = subscription_id(net.project, like.owner, node_key);
        Entry { node_key, subscription_id, collateral: Amount::tokens(10 + index as u64 % 90), ..like.clone() }
    };
    let (epoch, entries) = (like.epoch - 1, (0..MAX_ENTRIES).map(entry).collect());
    let body = Snapshot { epoch, entries, ..like.clone() }.canonical();
    let batch = Batch::new(vec![ClaimKey::snapshot(net.project, epoch).claim(epoch * 3600, keccak256(&body))]).unwrap();
    let validators_hash = net.network.validators.hash();
    let signatures = [0, 1, 2].map(|signer| {
        Signature::from_bytes(&net.identity(signer).sign_root(net.network.id(), validators_hash, batch.root()).0)
            .unwrap()
    });
    let certified = CertifiedBatch {
        batch,
        validators_hash,
        signers: vec![0, 1, 2],
        signature: Signature::sum(&signatures).unwrap().to_bytes(),
    };
    net.stop("validator-0").unwrap();
    let store =
        Arc::new(Db::open(&DataDir(net.description.validators[0].data_dir.clone()).store(), tables::FORMAT).unwrap());
    Certificates::new(store).unwrap().insert(&certified, &[body.into()], |_, _| &[]).unwrap();
    net.start("validator-0").await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_page_follows_a_contested_round_by_keyboard_and_on_a_phone() {
    let modules = Command::new("../scripts/web.sh").arg("browser").output().unwrap();
    assert!(modules.status.success(), "{}", String::from_utf8_lossy(&modules.stderr));
    let net = Net::up().await;
    let driver = net.driver();
    let named = net
        .publisher()
        .register_draft("named", Amount::tokens(1), |draft| draft.listing = json!({"name": "<script>"}))
        .await
        .unwrap();
    net.hub.post::<serde_json::Value>("/v1/projects", &named.signed).await.unwrap();
    let first = step(&driver, &[&named]).await;
    store_largest_snapshot(&net, net.snapshot_of(net.project, first).await).await;
    driver.await_rounds(&driver.run_tasks(&Planned::mix(30, 0)).await.unwrap()).await.unwrap();
    let epoch = step(&driver, &[&named]).await;
    let issued =
        driver.run_tasks(&[Planned::count_primes(50_000).with([(1, Fault::Lie), (3, Fault::Silence)])]).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    Alarms::new(&DataDir(net.description.validators[1].data_dir.clone()))
        .raise("drill".into(), "a <b>drill</b>".into())
        .unwrap();
    drop(driver);

    let given = json!({
        "testnet": TESTNET, "dir": net.dir, "project": net.project, "epoch": epoch, "largestEpoch": first - 1,
        "withBackup": issued[0].round_id, "apis": [net.validators[0].url, net.validators[1].url],
    });
    let mut node = Command::new("node");
    node.arg("tests/auditing/web.cjs")
        .arg(given.to_string())
        .env("NODE_PATH", String::from_utf8(modules.stdout).unwrap().trim());
    println!("{}", says(&node.output().unwrap(), 0, &["all pages passed"]));
}
