use std::process::{Command, Stdio};

use quorate_chain::contracts::ValidatorRegistry::{self, announceCall};
use quorate_proto::{Handovers, Member};
use quorate_testnet::drive::mine_in_place;

use crate::harness::{Net, Running, TESTNET, quorate, step, text, until};

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_of_a_live_key_stops_with_code_78_and_status_names_who_is_not_signing() {
    let net = Net::up().await;
    let driver = net.still_driver();
    let copy = net.dir.join("copy");
    net.stop("validator-1").unwrap();
    assert!(Command::new("cp").arg("-a").arg(net.dir.join("validator-1")).arg(&copy).status().unwrap().success());
    net.start("validator-1").await.unwrap();
    let mut twin = Command::new(std::path::Path::new(TESTNET).with_file_name("quorate"));
    twin.args(["run", "--api-listen", "127.0.0.1:0", "--p2p-listen", "127.0.0.1:0"])
        .current_dir(&copy)
        .stderr(Stdio::null());
    let twin = parking_lot::Mutex::new(Running(twin.spawn().unwrap()));
    until(async || Ok(twin.lock().0.try_wait()?.is_some())).await;
    assert_eq!(twin.lock().0.wait().unwrap().code(), Some(78));
    net.await_report(1, "another process has started with this key").await;

    // The first goes on, and is needed.
    net.stop("validator-3").unwrap();
    step(&driver, &[]).await;
    step(&driver, &[]).await;
    let status = text(&quorate(&["status", "--config", net.config(0)]));
    assert!(status.contains("validator 3 has missed") && !status.contains("validator 1 has missed"), "{status}");
    assert!(status.contains("the next snapshot is due in 3330 s"), "{status}");
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_valid_and_finalized_announcement_is_certified() {
    let net = Net::up().await;
    let driver = net.still_driver();
    let midnight = (driver.now().await.unwrap() / 86_400 + 3) * 86_400;
    let announce = async |id: u64, members: &[Member]| {
        let listed = |member: &Member| ValidatorRegistry::Member {
            blsPublicKey: member.bls_public_key.into(),
            proofOfPossession: member.proof_of_possession.into(),
            ed25519PublicKey: member.public_key,
        };
        let call = announceCall {
            setId: id,
            activeFrom: midnight + id * 86_400,
            members: members.iter().map(listed).collect(),
        };
        mine_in_place(&net.chain, &[net.chain.send(net.network.validator_registry, &call).await.unwrap()])
            .await
            .unwrap();
    };
    let members = net.network.validators.members();
    announce(1, &[Member { proof_of_possession: members[1].proof_of_possession, ..members[0].clone() }]).await;
    announce(2, &members[..3]).await;
    net.chain.mine(60, 1).await.unwrap();
    let head = net.chain.rpc().head().await.unwrap();
    until(async || Ok(net.status(0).await?.duties.head == Some(head))).await;
    tokio::time::sleep(crate::harness::A_WHILE / 3).await;
    assert_eq!(net.metric(0, "quorate_signed_roots_total").await.unwrap(), 0);

    net.chain.mine(10, 1).await.unwrap();
    net.await_report(0, "validator set 1 is ignored: the proof of possession").await;
    let handovers = async || anyhow::Ok(net.validators[3].get::<Handovers>("/v1/handovers").await?.handovers);
    until(async || Ok(handovers().await?.len() == 1)).await;
    quorate_proto::Lineage::from(&net.network).follow(&handovers().await.unwrap()[0]).unwrap();
    assert!(net.status(3).await.unwrap().membership.unwrap().contains("it leaves on"));
    let latest = quorate_chain::settlement::bindings::CertificateVerifier::latestSetIdCall {};
    until(async || {
        mine_in_place(&net.chain, &[]).await?;
        Ok(net.chain.rpc().call(net.description.verifier, &latest).await? == 2)
    })
    .await;
}
