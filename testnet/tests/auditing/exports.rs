use std::{fs, path::PathBuf};

use quorate::files::write_json;
use quorate_chain::dev::Intent;
use quorate_testnet::{
    Testnet,
    drive::{Driver, Planned, mine_in_place},
    miners::Fault,
};
use serde_json::{Value, json};

use crate::{
    audit,
    harness::{Net, quorate, step},
    says,
    tampering::change_each_field,
};

fn export(net: &Net, name: &str, what: &[&str]) -> PathBuf {
    let exported = quorate(&[&["export"], what, &["--api", &net.validators[1].url]].concat());
    assert!(exported.status.success(), "{}", String::from_utf8_lossy(&exported.stderr));
    fs::write(net.dir.join(name), exported.stdout).unwrap();
    net.dir.join(name)
}

#[tokio::test(flavor = "multi_thread")]
async fn rounds_and_epochs_audit_offline_and_no_changed_field_goes_unnoticed() {
    let net = Net::up().await;
    let (driver, network, project) = (net.driver(), &net.description.network_file, net.project.to_string());
    let fallback = driver.run_tasks(&Planned::mix(1, 0)).await.unwrap();
    driver.await_rounds(&fallback).await.unwrap();
    let epoch = step(&driver, &[]).await;
    let faults = [(0, Fault::Lie), (1, Fault::Equivocate), (2, Fault::Decline), (3, Fault::Silence)];
    let issued =
        driver.run_tasks(&[Planned::count_primes(1000).with(faults), Planned::count_primes(2000)]).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    says(
        &quorate(&["export", "epoch", &project, &epoch.to_string(), "--api", &net.validators[0].url]),
        1,
        &["no certified close"],
    );
    step(&driver, &[]).await;

    let pasted = format!(" {} ", issued[0].round_id.to_string().to_uppercase().replace(':', "%3A"));
    let contested = export(&net, "contested", &["round", &pasted]);
    let clean = export(&net, "clean", &["round", &issued[1].round_id.to_string()]);
    let fell_back = export(&net, "fallback", &["round", &fallback[0].round_id.to_string()]);
    let whole = export(&net, "epoch", &["epoch", &project, &epoch.to_string()]);
    let first = export(&net, "first", &["epoch", &project, &(epoch - 1).to_string()]);
    let rpc = ["--rpc-url", &net.description.chain_rpc];
    let checked = says(
        &audit(network, &clean, &rpc),
        0,
        &["has the snapshot's bonds", "is the first after the round's deadline"],
    );
    assert!(!checked.contains("Unauthenticated"));
    says(&audit(network, &whole, &rpc), 0, &["has the snapshot's bonds", "All holds"]);
    let mut moved: Value = serde_json::from_slice(&fs::read(&clean).unwrap()).unwrap();
    moved["round"]["audit_block"]["number"] = 1.into();
    write_json(&net.dir.join("moved"), &moved).unwrap();
    says(&audit(network, &net.dir.join("moved"), &rpc), 1, &["FAILS at `round.audit_block`"]);

    let served = net.round(&net.hub, &issued[0]).await.committee.unwrap();
    let (api, hash) = (&net.validators[0].url, served.committee_hash.to_string());
    says(&quorate(&["committee", &pasted, "--api", api]), 0, &[&hash, "give --network", &served.draw[7].node_id]);
    says(&quorate(&["committee", &project, &epoch.to_string(), "0", "--api", api]), 0, &[&hash]);

    // Another chain, on which another block is the beacon.
    let head = net.chain.rpc().head().await.unwrap();
    let beacon = net.snapshot_of(net.project, epoch + 1).await.beacon.block_number;
    let next = export(&net, "next", &["round", &later_round(&net, &driver).await]);
    let depth = net.chain.rpc().head().await.unwrap().number - beacon + 1;
    net.chain.rpc().request::<_, Value>("anvil_rollback", [depth]).await.unwrap();
    let miner = &net.miner_keys().unwrap()[0];
    let payout =
        Intent::SetPayout { subscription_id: miner.subscription_id(net.project).unwrap(), payout: net.network.token };
    net.chain.relay(&net.description.contracts, &miner.owner().unwrap(), payout).await.unwrap();
    mine_in_place(&net.chain, &[]).await.unwrap();
    net.chain.mine_at(head.timestamp + 3600).await.unwrap();
    says(&audit(network, &next, &rpc), 1, &["FAILS at `snapshot.body.beacon`"]);

    Testnet::down(&net.dir).unwrap();
    let marks = ["voted a WRONG result", "voted TWO results", "declined", "did not answer", "was not called"];
    says(&audit(network, &contested, &[]), 0, &[&marks[..], &["gives \"168\"", "Hub's word", "All holds"]].concat());
    says(&audit(network, &clean, &[]), 0, &["clean: 5 valid votes agree", "round.audit_block"]);
    // Five voters of the clean round, and a primary and two backups of the other.
    says(&audit(network, &whole, &[]), 0, &["2 redrawn", "8 units earn 8000000000000000 wei"]);
    let (network, contested_path) = (network.to_str().unwrap(), contested.to_str().unwrap());
    says(
        &quorate(&["committee", "--bundle", contested_path, "--network", network]),
        0,
        &[&hash, "its certificate holds"],
    );
    for (bundle, has_audit_block) in
        [(contested, false), (fell_back, false), (first, false), (clean, true), (whole, true)]
    {
        let held = change_each_field(&net.network, &fs::read_to_string(&bundle).unwrap(), 7).await;
        assert_eq!(held > 0, has_audit_block, "{}", bundle.display());
    }
}

async fn later_round(net: &Net, driver: &Driver<'_>) -> String {
    let issued = driver.run_tasks(&Planned::mix(1, 0)).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    net.certified_round(1, &issued[0]).await.summary.round_id.to_string()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_audit_exposes_a_lie_that_was_certified_and_verify_ties_bodies_to_certificates() {
    let net = Net::up().await;
    let (driver, network) = (net.still_driver(), &net.description.network_file);
    let epoch = step(&driver, &[]).await;
    let unanimous = |limit| Planned::count_primes(limit).with((0..5).map(|position| (position, Fault::Lie)));
    let issued = driver.run_tasks(&(100..112).map(unanimous).collect::<Vec<_>>()).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    let rounds = driver.rounds(&net.hub, &issued).await.unwrap();
    let spared: Vec<_> =
        rounds.iter().filter(|round| round.audited == Some(false)).map(|round| round.round_id.to_string()).collect();
    let lie = says(
        &audit(network, &export(&net, "lie", &["round", &spared[0]]), &[]),
        1,
        &["FAILS at `round.result`", "the whole committee"],
    );
    assert_eq!(lie.matches("voted a WRONG result").count(), 5);
    driver.begin_epoch(epoch + 1).await.unwrap();
    driver.close(epoch).await.unwrap();
    let whole = export(&net, "epoch", &["epoch", &net.project.to_string(), &epoch.to_string()]);
    let report: Value = serde_json::from_str(&says(&audit(network, &whole, &["--json"]), 1, &[])).unwrap();
    let wrong = report["wrong_results"].as_array().unwrap();
    assert_eq!((wrong.len(), &wrong[0]), (spared.len(), &report["failure"]));
    assert!(spared.iter().all(|round_id| report["wrong_results"].to_string().contains(round_id)));

    let (api, of_epoch) = (&net.validators[0], format!("{}/{epoch}", net.project));
    let (mut stream, verify) = (String::new(), |arguments: &[&str]| {
        quorate(&[&["verify", "--network", network.to_str().unwrap()], arguments].concat())
    });
    let file = |name: &str, value: &Value| {
        write_json(&net.dir.join(name), value).unwrap();
        net.dir.join(name).to_str().unwrap().to_owned()
    };
    for (route, key) in [
        (format!("/v1/committees/{of_epoch}"), "snapshot"),
        (format!("/v1/explorer/rounds/{}", spared[0]), "finality"),
        (format!("/v1/explorer/epochs/{of_epoch}"), "receipt"),
        (format!("/v1/reputations/{of_epoch}"), "table"),
    ] {
        let served: Value = api.get(&route).await.unwrap();
        let certificate = file("certificate", &served["certificate"]);
        says(&verify(&["--body", &file("body", &served[key]), &certificate]), 0, &["valid"]);
        says(
            &verify(&["--body", &file("body", &json!([served[key]])), &certificate]),
            1,
            &["does not hash to its digest"],
        );
        stream += &format!("{:#}\r\n\r\n", served["certificate"]);
    }
    let (path, sets) = (net.dir.join("stream"), export(&net, "sets", &["sets"]));
    fs::write(&path, &stream).unwrap();
    let listed = says(&verify(&["--json", "--sets", sets.to_str().unwrap(), path.to_str().unwrap()]), 0, &[]);
    assert_eq!(serde_json::from_str::<Value>(&listed).unwrap()["certificates"].as_array().unwrap().len(), 4);
    fs::write(&path, &stream[..stream.len() - 20]).unwrap();
    says(&verify(&[path.to_str().unwrap()]), 2, &["stream #3", "cut short"]);
}
