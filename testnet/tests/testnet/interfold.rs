//! Interfold's committees, from the request to the certificate. The steps share one testnet, since each leaves it fit
//! for the next.

use std::{
    collections::BTreeSet,
    net::TcpListener,
    path::Path,
    process::{Command, Stdio},
};

use alloy_primitives::{Address, U256, keccak256};
use quorate::{
    api::{
        Page,
        interfold::{Request, Standing},
    },
    files::write_json,
};
use quorate_chain::interfold::calls::{Interfold, Registry};
use quorate_proto::Certificate;
use quorate_rules::interfold::{Sortition, Stage, Unusable};
use quorate_testnet::{
    ciphernodes::{AGGREGATOR_BUDGET_SECS, Script, TicketFault},
    client::{Api, eventually},
    drive::Driver,
};
use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test(flavor = "multi_thread")]
async fn committees_are_formed_and_certified_and_every_other_end_gets_no_certificate() {
    let net = Net::up().await;
    let driver = net.still_driver();
    let first = a_committee_is_certified(&net, &driver).await;
    a_large_owner_gets_one_seat(&first);
    a_late_response_fails_the_request(&net, &driver).await;
    too_few_owners_fail_the_request(&net, &driver, &first).await;
    let second = a_stalled_aggregator_is_replaced_also_across_a_restart(&net, &driver).await;
    let third = a_worse_ticket_is_no_difference(&net, &driver, &first).await;
    a_network_with_no_necter_certifies_the_history(&net, [&first, &second, &third]).await;
    drop(driver);
    a_wrong_committee_gets_an_alarm_and_no_certificate(&net).await;
}

async fn run(driver: &Driver<'_>, script: &Script) -> (Sortition, Request) {
    let e3_id = driver.request_committee(script).await.unwrap();
    (driver.finish_request(e3_id).await.unwrap(), driver.await_judgement(e3_id).await.unwrap())
}

fn members(sortition: &Sortition) -> &[Address] {
    &sortition.committee.as_ref().unwrap().members
}

async fn a_committee_is_certified(net: &Net, driver: &Driver<'_>) -> Sortition {
    let (sortition, request) = run(driver, &Script::default()).await;
    let (e3_id, registry, rpc) = (sortition.terms.e3_id, net.description.interfold.registry, net.chain.rpc());
    let seed = rpc.call(registry, &Registry::sortitionSeedCall { e3Id: e3_id }).await.unwrap().seed;
    let seated = rpc.call(registry, &Registry::getActiveCommitteeNodesCall { e3Id: e3_id }).await.unwrap().nodes;
    let subject = keccak256([&31337u64.to_be_bytes(), registry.as_slice(), &e3_id.to_be_bytes::<32>()].concat());
    let digest =
        keccak256([seed.into(), keccak256(seated.iter().flat_map(|node| node.0).collect::<Vec<u8>>())].concat());
    assert_eq!((request.state, request.members), (Standing::Certified, Some(seated)));

    let file = net.dir.join("committee.json");
    for validator in &net.validators {
        let served: Certificate = validator.get(&format!("/v1/certificates/interfold/{subject}")).await.unwrap();
        assert_eq!((served.claim.at, served.claim.digest), (sortition.terms.at.timestamp, digest));
        write_json(&file, &served).unwrap();
    }
    let network = net.description.network_file.to_str().unwrap();
    let verified = quorate(&["verify", "--network", network, file.to_str().unwrap()]);
    assert!(verified.status.success(), "{}", text(&verified));
    assert_eq!(driver.publisher_of(e3_id, Stage::KEY_PUBLISHED).await.unwrap(), members(&sortition)[0]);
    assert!(text(&quorate(&["status", "--config", net.config(0)])).contains("interfold   1 request"));
    sortition
}

fn a_large_owner_gets_one_seat(sortition: &Sortition) {
    let largest = sortition.pool.entrants.iter().max_by_key(|entrant| entrant.tickets).unwrap().owner;
    let owner_of = |operator| sortition.pool.get(operator).unwrap().owner;
    assert_eq!(sortition.submissions.iter().filter(|sent| owner_of(sent.operator) == largest).count(), 4);
    let seated: BTreeSet<_> = members(sortition).iter().copied().map(owner_of).collect();
    assert_eq!(seated.len(), 3, "three seats, three owners");
}

async fn assert_failed(net: &Net, request: &Request, reason: u8) {
    let call = Interfold::getFailureReasonCall { e3Id: request.e3_id.into() };
    assert_eq!(net.chain.rpc().call(net.description.interfold.interfold, &call).await.unwrap(), reason);
    assert_eq!((request.state, request.failure_reason), (Standing::Failed, Some(reason)));
    assert_eq!(net.status(0).await.unwrap().alarms, []);
}

async fn a_late_response_fails_the_request(net: &Net, driver: &Driver<'_>) {
    let (sortition, request) = run(driver, &Script { late_response: true, ..Script::default() }).await;
    assert_eq!(sortition.response.map(|(_, usable)| usable), Some(Err(Unusable::Late)));
    assert_failed(net, &request, 1).await;
}

async fn too_few_owners_fail_the_request(net: &Net, driver: &Driver<'_>, earlier: &Sortition) {
    let small = earlier.pool.entrants.iter().filter(|entrant| entrant.tickets < U256::from(50));
    let tickets = small.map(|entrant| (entrant.operator, TicketFault::Skip)).collect();
    let (sortition, request) = run(driver, &Script { tickets, ..Script::default() }).await;
    assert_eq!((sortition.submissions.len(), sortition.candidates.list().len()), (5, 2));
    assert_failed(net, &request, 2).await;
}

async fn a_stalled_aggregator_is_replaced_also_across_a_restart(net: &Net, driver: &Driver<'_>) -> Sortition {
    let e3_id = driver.request_committee(&Script { stalled_parties: [0].into(), ..Script::default() }).await.unwrap();
    let formed = driver.run_request(e3_id, |sortition| sortition.committee.is_some()).await.unwrap();
    let gives_way_at = formed.as_of.timestamp + AGGREGATOR_BUDGET_SECS;

    net.stop("ciphernodes").unwrap();
    net.chain.mine_at(gives_way_at - 24).await.unwrap();
    net.start("ciphernodes").await.unwrap();
    let published = driver.run_request(e3_id, |sortition| sortition.stage == Stage::KEY_PUBLISHED).await.unwrap();
    assert_eq!(published.as_of.timestamp, gives_way_at + 12, "the restart neither renewed the budget nor cut it short");

    // The next phase starts again from party 0, which stalls again.
    let ended = driver.finish_request(e3_id).await.unwrap();
    assert!(ended.as_of.timestamp > published.as_of.timestamp + AGGREGATOR_BUDGET_SECS);
    for stage in [Stage::KEY_PUBLISHED, Stage::COMPLETE] {
        assert_eq!(driver.publisher_of(e3_id, stage).await.unwrap(), members(&formed)[1]);
    }
    assert_eq!(driver.await_judgement(e3_id).await.unwrap().state, Standing::Certified);
    ended
}

async fn a_worse_ticket_is_no_difference(net: &Net, driver: &Driver<'_>, earlier: &Sortition) -> Sortition {
    let careless = earlier.pool.entrants[0].operator;
    net.stop("validator-3").unwrap();
    let script = Script { tickets: [(careless, TicketFault::Worse)].into(), ..Script::default() };
    let (sortition, request) = run(driver, &script).await;
    assert_eq!(request.certificate.unwrap().signers, [0, 1, 2]);
    let best = sortition.draw().unwrap().best_among(careless, 1..=earlier.pool.entrants[0].tickets.to()).unwrap();
    assert!(sortition.submission_of(careless).unwrap().score > best.score);

    net.start("validator-3").await.unwrap();
    assert_eq!(driver.await_judgement(sortition.terms.e3_id).await.unwrap().state, Standing::Certified);
    sortition
}

/// Two new validators, whose network is on another chain and begins after the first request.
async fn a_network_with_no_necter_certifies_the_history(net: &Net, committees: [&Sortition; 3]) {
    let file = net.dir.join("interfold-only.json");
    let (path, mut cards, mut peers, mut apis) = (file.to_str().unwrap(), Vec::new(), Vec::new(), Vec::new());
    let free: Vec<_> = (0..4).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    let address = |index: usize| free[index].local_addr().unwrap();
    let dirs = [0, 1].map(|index| net.dir.join(format!("watcher-{index}")));
    for (index, dir) in dirs.iter().enumerate() {
        let (api, p2p) = (address(index).to_string(), address(index + 2));
        let place = ["--dir", dir.to_str().unwrap(), "--api-listen", &api, "--p2p-listen", &p2p.to_string()];
        let init = quorate(&[&["init", "--json", "--network", path][..], &place].concat());
        let card: Value = serde_json::from_slice(&init.stdout).unwrap();
        peers.push(format!("/ip4/127.0.0.1/tcp/{}/p2p/{}", p2p.port(), card["peer_id"].as_str().unwrap()));
        cards.push(card);
        apis.push(Api::new(&format!("http://{api}")).unwrap());
    }
    drop(free);
    let validators = json!({"set_id": 0, "active_from": committees[0].terms.at.timestamp + 1, "members": cards});
    let interfold = net.description.interfold;
    let network = json!({"v": 1, "name": "watch", "chain_id": 1, "interfold": interfold, "validators": validators, "peers": peers});
    for (field, value, cause) in
        [("staking", json!(Address::ZERO), "missing field `token`"), ("interfold", Value::Null, "nothing to certify")]
    {
        let mut broken = network.clone();
        broken[field] = value;
        write_json(&file, &broken).unwrap();
        let refused = quorate(&["verify", "--network", path, net.dir.join("committee.json").to_str().unwrap()]);
        assert!(refused.status.code() == Some(2) && text(&refused).contains(cause), "{}", text(&refused));
    }
    write_json(&file, &network).unwrap();

    let command = |dir: &Path, endpoint_flag| {
        let mut command = Command::new(Path::new(TESTNET).with_file_name("quorate"));
        command.args(["run", endpoint_flag, &net.description.chain_rpc, "--config"]).arg(dir.join("quorate.toml"));
        command
    };
    let refused = command(&dirs[0], "--rpc-url").output().unwrap();
    assert!(text(&refused).contains("fix: set `interfold_rpc_url`"), "{}", text(&refused));
    let spawn = |dir: &Path| Running(command(dir, "--interfold-rpc-url").stderr(Stdio::null()).spawn().unwrap());
    let _running = [spawn(&dirs[0]), spawn(&dirs[1])];

    use Standing::*;
    for api in &apis {
        let listed = async || {
            let page: Page<Request> = api.get("/v1/interfold/committees?limit=3").await?;
            let rest = format!("/v1/interfold/committees?cursor={}", page.next_cursor.unwrap_or_default());
            let all = page.items.into_iter().chain(api.get::<Page<Request>>(&rest).await?.items);
            let states: Vec<_> = all.map(|request| request.state).collect();
            anyhow::ensure!(states == [Certified, Certified, Failed, Failed, Skipped], "{states:?}");
            Ok(())
        };
        eventually(SOON, listed).await.unwrap();
        assert_eq!(api.raw("/readyz").await.unwrap().0, 200);
    }
    let route = |e3_id: U256| format!("/v1/interfold/committees/{e3_id:#x}");
    let certificate = apis[0].get::<Request>(&route(committees[2].terms.e3_id)).await.unwrap().certificate.unwrap();
    let earlier = apis[0].get::<Request>(&route(committees[1].terms.e3_id)).await.unwrap();
    assert_eq!(earlier.members.as_deref(), Some(members(committees[1])));
    assert_eq!(certificate.network_id, quorate_proto::network_id(1, Address::ZERO, "watch"));
    write_json(&net.dir.join("watched.json"), &certificate).unwrap();
    let verified = quorate(&["verify", "--network", path, net.dir.join("watched.json").to_str().unwrap()]);
    assert!(verified.status.success(), "{}", text(&verified));
    assert_eq!(apis[0].raw(&route(U256::ONE)).await.unwrap().0, 404);
}

async fn a_wrong_committee_gets_an_alarm_and_no_certificate(net: &Net) {
    let drill = ["committee", "--wrong-committee", "--dir", net.dir.to_str().unwrap()];
    let told = tokio::task::block_in_place(|| Command::new(TESTNET).args(drill).output().unwrap());
    assert!(!told.status.success() && text(&told).contains("wins no seat"), "{}", text(&told));

    net.stop("validator-0").unwrap();
    net.start("validator-0").await.unwrap();
    for (index, validator) in net.validators.iter().enumerate() {
        let newest = validator.get::<Page<Request>>("/v1/interfold/committees").await.unwrap().items.remove(0);
        assert_eq!(newest.state, Standing::Differs);
        assert_eq!(validator.raw(&format!("/v1/certificates/interfold/{}", newest.subject)).await.unwrap().0, 404);
        let status = net.status(index).await.unwrap();
        assert_eq!(status.alarms.iter().map(|alarm| &*alarm.id).collect::<Vec<_>>(), ["interfold-5"]);
        assert_eq!(validator.raw("/readyz").await.unwrap().0, 503);
    }

    // The alarm stops no duty, and the drill lasted for one request.
    assert_eq!(run(&net.still_driver(), &Script::default()).await.1.state, Standing::Certified);
}
