use std::path::{Path, PathBuf};

use alloy_primitives::B256;
use prost::Message;
use quorate::{
    api::Page,
    evidence::Summary,
    files::{read_json, write},
};
use quorate_p2p::{Event, P2p};
use quorate_proto::{
    Attestation, Batch, ClaimKey,
    sealed::{Document, Submission},
    wire::{Claims, Request, Response, request::Query, response::Answer},
};
use quorate_testnet::{client::eventually, drive::Planned, keys::HubKeys};
use serde_json::Value;

use crate::{
    harness::{Net, SOON, quorate, step, text},
    proxy::Proxy,
};

/// Waits until the validator lists evidence of this kind, and saves it as an operator would.
async fn saved(net: &Net, validator: usize, kind: &str) -> PathBuf {
    let find = async || {
        let page: Page<Summary> = net.validators[validator].get("/v1/evidence").await?;
        page.items.into_iter().find(|held| held.finding.kind == kind).ok_or_else(|| anyhow::anyhow!("no {kind}"))
    };
    let id = eventually(SOON, find).await.unwrap().id.to_string();
    assert!(text(&quorate(&["evidence", "list", "--config", net.config(validator)])).contains(&id));
    let shown =
        quorate(&["evidence", "show", &format!(" {} ", id.to_uppercase()), "--api", &net.validators[validator].url]);
    let path = net.dir.join(format!("{kind}.json"));
    write(&path, &text(&shown)).unwrap();
    path
}

/// The exit code and the output, after one change to the file.
fn verify(net: &Net, path: &Path, change: impl FnOnce(&mut Value)) -> (i32, String) {
    let (mut file, copy): (Value, _) = (read_json("evidence", path).unwrap(), path.with_extension("copy"));
    change(&mut file);
    write(&copy, &format!("\u{feff}{file:#}\n\n").replace('\n', "\r\n")).unwrap();
    let output = quorate(&[
        "evidence",
        "verify",
        "--network",
        net.description.network_file.to_str().unwrap(),
        copy.to_str().unwrap(),
    ]);
    (output.status.code().unwrap(), text(&output))
}

fn assert_says((code, output): (i32, String), expected: i32, words: &str) {
    assert!(code == expected && output.contains(words), "exit {code}: {output}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_validator_that_signs_two_digests_is_proven_faulty_offline_even_after_a_restart() {
    let net = Net::up().await;
    let driver = net.driver();
    net.stop("validator-3").unwrap();
    let (liar, network_id, set) = (net.identity(3), net.network.id(), &net.network.validators);
    let (p2p, mut events) = P2p::start(&net.network, liar.node_key(), "127.0.0.1:0".parse().unwrap(), &[]).unwrap();
    p2p.connected().wait_for(|peers| peers.len() == 3).await.unwrap();
    let epoch = driver.epoch().await.unwrap() + 1;
    let claim = |digest| ClaimKey::snapshot(net.project, epoch).claim(epoch * 3600, digest);
    // Hidden among other claims.
    let lie =
        Batch::new(vec![ClaimKey::snapshot(B256::ZERO, 1).claim(0, B256::ZERO), claim(B256::repeat_byte(6))]).unwrap();
    let answer_requests = async {
        while let Some(event) = events.recv().await {
            let Event::Request { bytes, reply, .. } = event else { continue };
            let is_asked = matches!(Request::decode(bytes.as_slice()).unwrap().query, Some(Query::Claims(_)));
            let answer = is_asked.then(|| Answer::Claims(Claims { claims: lie.to_wire() }));
            p2p.respond(reply, Response { answer }.encode_to_vec());
        }
    };
    let story = async {
        driver.next_epoch().await.unwrap().1.unwrap();
        let truth = Batch::new(vec![claim(net.snapshot(&net.hub, epoch).await.unwrap().set_hash)]).unwrap();
        for root in [lie.root(), truth.root()] {
            let attestation = Attestation { signer: 3, root, signature: liar.sign_root(network_id, set.hash(), root) };
            p2p.publish(attestation.encode(network_id, set, liar.node_key(), 1));
        }
        net.await_report(1, "validator 3 of set 0 signed both").await;
    };
    tokio::select! { () = story => {}, () = answer_requests => panic!("the swarm stopped") }
    net.stop("validator-1").unwrap();
    net.start("validator-1").await.unwrap();
    let file = saved(&net, 1, "double_signing").await;

    driver.await_rounds(&driver.run_tasks(&Planned::mix(1, 1)).await.unwrap()).await.unwrap();
    let miners = saved(&net, 2, "invalid_result").await;
    quorate_testnet::Testnet::down(&net.dir).unwrap();
    assert_says(verify(&net, &file, |_| {}), 0, "validator 3 of set 0 signed both");
    assert_says(verify(&net, &file, |file| file["signer"] = 2.into()), 1, "signature does not match");
    assert_says(verify(&net, &file, |file| file["second"] = file["first"].clone()), 1, "do not contradict");
    assert_says(verify(&net, &file, |file| file["kind"] = "gossip".into()), 2, "its `kind` is not");
    assert_says(verify(&net, &miners, |_| {}), 0, "voted against the audit in round task:");
    assert_says(verify(&net, &miners, |file| file["epoch"] = 1.into()), 1, "another round");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hub_that_shows_one_validator_another_submission_is_proven_faulty_and_the_epoch_still_closes() {
    let net = Net::up().await;
    let driver = net.still_driver();
    let epoch = step(&driver, &[]).await;
    net.stop("validator-3").unwrap();
    driver.await_rounds(&driver.run_tasks(&Planned::mix(1, 0)).await.unwrap()).await.unwrap();

    let (path, proxy) = ("/v1/nodes/submissions/0", Proxy::to(&net.description.hub).await);
    let client = quorate_chain::http::client(&net.description.hub.parse().unwrap(), SOON).unwrap();
    let sealed = client.get(format!("{}{path}", net.description.hub)).send().await.unwrap().bytes().await.unwrap();
    let (mut other, hub) = (Submission::reopen(&sealed).unwrap(), HubKeys::open(&net.dir.join("hub")).unwrap());
    other.rounds[0].input = "7".into();
    proxy.forged.lock().insert(path.into(), other.seal(net.network.id(), &hub.sealer).into());
    let _child = net.run_with(3, &["--hub-url", &proxy.url]).await;
    saved(&net, 3, "double_sealing").await;
    let file = saved(&net, 0, "double_sealing").await;
    assert_says(verify(&net, &file, |_| {}), 0, "the Hub sealed submission 0 twice");
    assert_says(verify(&net, &file, |file| file["second"] = file["first"].clone()), 1, "do not contradict");
    assert_says(verify(&net, &file, |file| file["document"] = "close".into()), 1, "did not seal");

    // The close needs validator 3, which must fetch the submission that the close names.
    net.stop("validator-0").unwrap();
    step(&driver, &[]).await;
    assert_eq!(net.table(3, net.project, epoch).await.0.into_values().collect::<Vec<_>>(), [5025; 5]);
}
