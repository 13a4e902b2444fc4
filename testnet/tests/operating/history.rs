use std::{fs, path::Path};

use alloy_primitives::B256;
use quorate::files::read_json;
use quorate_chain::contracts::ValidatorRegistry::{self, announceCall};
use quorate_proto::{ClaimKey, Member};
use quorate_storage::{Db, History, Order, tables};
use quorate_testnet::drive::mine_in_place;

use crate::{
    endpoint::{on_public_chain, public_chain},
    harness::{Net, quorate, step, text, until},
    network_with,
};

/// Runs a command with validator 0's config, and requires its exit code and `words`.
#[track_caller]
fn says(net: &Net, arguments: &[&str], code: i32, words: &str) {
    let output = tokio::task::block_in_place(|| quorate(&[arguments, &["--config", net.config(0)]].concat()));
    assert!(output.status.code() == Some(code) && text(&output).contains(words), "{}", text(&output));
}

fn exported(net: &Net, name: &str) -> History {
    let path = net.dir.join(name);
    says(net, &["history", "export", "--keep-signing", path.to_str().unwrap()], 0, "Wrote");
    read_json("the history", &path).unwrap()
}

async fn announce_the_same_members(net: &Net, active_from: u64) {
    let listed = |member: &Member| ValidatorRegistry::Member {
        blsPublicKey: member.bls_public_key.into(),
        proofOfPossession: member.proof_of_possession.into(),
        ed25519PublicKey: member.public_key,
    };
    let members = net.network.validators.members().iter().map(listed).collect();
    let call = announceCall { setId: 1, activeFrom: active_from, members };
    mine_in_place(&net.chain, &[net.chain.send(net.network.validator_registry, &call).await.unwrap()]).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_lost_log_the_floor_covers_all_that_was_signed_and_the_key_signs_the_next_epoch() {
    let net = Net::up().await;
    let driver = net.still_driver();
    announce_the_same_members(&net, (driver.now().await.unwrap() / 86_400 + 30) * 86_400).await;
    // Validator 0 is in every quorum from here on.
    net.stop("validator-3").unwrap();
    net.chain.mine(70, 1).await.unwrap();
    until(async || Ok(net.metric(0, "quorate_certificates_total{kind=\"validators\"}").await? > 0)).await;
    let ahead = driver.open_window().await.unwrap().epoch;
    driver.await_snapshot(ahead).await.unwrap();
    net.stop("validator-0").unwrap();
    let (lost, now) = (exported(&net, "lost.json"), driver.now().await.unwrap());
    assert_eq!(lost.signed.iter().filter(|claim| claim.at > now).count(), 2, "a snapshot and a handover");

    fs::remove_dir_all(&net.description.validators[0].data_dir).unwrap();
    let (public, stale) = (network_with(&net, on_public_chain), public_chain(&net, 900).await);
    says(&net, &["history", "init", "--network", &public, "--rpc-url", &stale], 1, "from this machine's clock");
    says(&net, &["run"], 1, "there is no signing log");
    says(&net, &["history", "init"], 0, "handover");
    let fresh = exported(&net, "fresh.json");
    for claim in &lost.signed {
        assert!(claim.at < fresh.floor || fresh.barred.iter().any(|&barred| claim.key() == barred.into()), "{claim:?}");
    }

    net.start("validator-0").await.unwrap();
    driver.begin_epoch(ahead).await.unwrap();
    assert_eq!(driver.open_window().await.unwrap().epoch, ahead + 1);
    driver.await_snapshot(ahead + 1).await.unwrap();
    // The close of the epoch in which the log was lost.
    net.await_report(0, "before the log's floor").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_running_key_and_folder_are_locked_and_a_resync_keeps_the_log_and_the_certificates() {
    let net = Net::up().await;
    let (driver, epoch) = net.in_new_epoch().await;
    let path = |name: &str| net.dir.join(name).to_str().unwrap().to_owned();
    let in_use = "in use by another process";
    says(&net, &["run", "--data-dir", &path("elsewhere")], 1, in_use);
    fs::copy(path("validator-0/keystore.json"), path("copy.json")).unwrap();
    says(&net, &["run", "--keystore", &path("copy.json")], 1, in_use);
    says(&net, &["history", "export", &path("history.json")], 1, in_use);
    says(&net, &["history", "init", "--data-dir", &path("elsewhere")], 1, in_use);
    says(&net, &["resync"], 1, in_use);

    let certificate = format!("/v1/certificates/snapshot/{}", ClaimKey::snapshot(net.project, epoch).subject);
    let held: serde_json::Value = net.validators[0].get(&certificate).await.unwrap();
    (0..4).for_each(|index| net.stop(&format!("validator-{index}")).unwrap());
    let (before, store) = (exported(&net, "before.json"), path("validator-0/data/store"));
    let open = || Db::open(Path::new(&store), tables::FORMAT).unwrap();
    let rows = |table| open().scan(table, &[], None, Order::Ascending).count();
    // Damaged chain data, and evidence.
    open().put(tables::EVENTS, [0; 9], "damage").unwrap();
    open().put(tables::EVIDENCE, B256::ZERO, "{}").unwrap();
    says(&net, &["resync"], 0, "again");
    assert_eq!([tables::EVENTS, tables::EVENT_CURSORS, tables::EVIDENCE].map(rows), [0, 0, 1]);
    assert_eq!(exported(&net, "after.json"), before);

    // With no peer to fetch it from.
    let alone = net.run_with(0, &[]).await;
    assert_eq!(net.validators[0].get::<serde_json::Value>(&certificate).await.unwrap(), held);
    drop(alone);
    for name in ["validator-0", "validator-1", "validator-2"] {
        net.start(name).await.unwrap();
    }
    step(&driver, &[]).await;
}
