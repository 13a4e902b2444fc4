use quorate::api::{Page, rounds::RoundSummary};
use quorate_proto::{Certificate, ValidatorSet, round_subject};
use quorate_rules::necter::{
    manifest::SignedManifest,
    roster::{Committee, Roster},
};
use quorate_testnet::{drive::Planned, hub::TaskView};
use serde_json::{Value, json};

use crate::harness::{Net, quorate};

#[tokio::test(flavor = "multi_thread")]
async fn the_routes_serve_sets_draws_rounds_and_certificates_that_check_out() {
    let net = Net::up().await;
    let (driver, epoch) = net.in_new_epoch().await;
    let issued = driver.run_tasks(&Planned::mix(7, 1)).await.unwrap();
    driver.await_rounds(&issued).await.unwrap();
    let (api, project) = (&net.validators[1], net.project);

    let set: Value = api.get("/v1/validator-sets/0").await.unwrap();
    assert_eq!(json!(serde_json::from_value::<ValidatorSet>(set.clone()).unwrap().hash()), set["validators_hash"]);
    assert!(net.network.peers[2].ends_with(set["members"][2]["peer_id"].as_str().unwrap()));

    let signed: SignedManifest = net.hub.get(&format!("/v1/projects/{project}/manifest")).await.unwrap();
    let roster =
        Roster::new(net.snapshot(api, epoch).await.unwrap().snapshot, signed.manifest.consensus.shape()).unwrap();
    for (api, seq) in [(api, 0), (api, u32::MAX), (&net.hub, 3)] {
        let served: Committee = api.get(&format!("/v1/committees/{project}/{epoch}/{seq}")).await.unwrap();
        assert_eq!(served, roster.committee(seq.into()));
    }

    let snapshot = &roster.snapshot;
    let beacon: Value = net.hub.get(&format!("/v1/beacons/3600/{epoch}")).await.unwrap();
    assert_eq!((&beacon["value"], &beacon["target_time"]), (&json!(snapshot.beacon.value), &json!(epoch * 3600 - 960)));
    let mut statuses = Vec::new();
    for entry in &snapshot.entries {
        let binding: Value = net.hub.get(&format!("/v1/bindings/{}", entry.binding_hash)).await.unwrap();
        let bond: Value = net.hub.get(&format!("/v1/subscriptions/{}", entry.subscription_id)).await.unwrap();
        assert_eq!((&binding["node_id"], &bond["owner"]), (&bond["node_id"], &json!(entry.owner)));
        statuses.push(bond["status"].clone());
    }
    assert_eq!(statuses.iter().filter(|status| *status == "unbonding").count(), 1, "the one that was a block late");

    for route in [format!("/v1/projects/{project}/rounds"), "/v1/explorer/rounds".into()] {
        let (mut seqs, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(query) = cursor {
            let page: Page<RoundSummary> = api.get(&format!("{route}?limit=3{query}")).await.unwrap();
            seqs.extend(page.items.iter().map(|round| round.seq));
            cursor = page.next_cursor.map(|cursor| format!("&cursor={cursor}"));
        }
        assert!(route.contains("explorer") || seqs.is_sorted_by(|a, b| a > b));
        seqs.sort_unstable();
        assert_eq!(seqs, [0, 1, 2, 3, 4, 5, 6]);
    }
    let pasted = issued[6].round_id.to_string().to_uppercase().replace(':', "%3A");
    let round: Value = api.get(&format!("/v1/explorer/rounds/{pasted}")).await.unwrap();
    let certificate: Certificate =
        api.get(&format!("/v1/certificates/round/{}", round_subject(project, epoch, 6))).await.unwrap();
    assert_eq!((&round["certificate"], &round["task"]["seq"]), (&json!(certificate), &json!(6)));
    let file = net.dir.join("certificate.json");
    std::fs::write(&file, round["certificate"].to_string()).unwrap();
    assert!(
        quorate(&["verify", "--network", net.description.network_file.to_str().unwrap(), file.to_str().unwrap()])
            .status
            .success()
    );

    let unknown = alloy_primitives::B256::ZERO;
    for (path, status, code) in [
        (format!("/v1/committees/{project}/{}", epoch + 1), 425, "not_attested"),
        (format!("/v1/committees/{project}/{}/0", epoch + 1), 425, "not_attested"),
        (format!("/v1/committees/{unknown}/{epoch}"), 404, "not_found"),
        (format!("/v1/committees/{project}/{epoch}/4294967296"), 400, "bad_request"),
        (format!("/v1/committees/0x12/{epoch}"), 400, "bad_request"),
        (format!("/v1/projects/{unknown}/rounds"), 404, "not_found"),
        (format!("/v1/projects/{project}/rounds?limit=201"), 400, "bad_request"),
        (format!("/v1/projects/{project}/rounds?cursor=zz"), 400, "bad_request"),
        (format!("/v1/explorer/rounds/task:{unknown}"), 404, "not_found"),
        (format!("/v1/certificates/rewards/{unknown}"), 404, "not_found"),
        (format!("/v1/certificates/other/{unknown}"), 400, "bad_request"),
        ("/v1/validator-sets/1".into(), 404, "not_found"),
        ("/nowhere".into(), 404, "not_found"),
    ] {
        let (served, body) = api.raw(&path).await.unwrap();
        assert_eq!((served, &serde_json::from_str::<Value>(&body).unwrap()["error"]), (status, &json!(code)), "{path}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_submitted_by_hand_is_finalized_with_no_command_running() {
    let net = Net::up().await;
    drop(net.in_new_epoch().await);
    let path = format!("/v1/projects/{}/tasks", net.project);
    let task = json!({"function": "count_primes", "input": 1_000_000, "idempotency_key": "once"});
    let first: TaskView = net.hub.post(&path, &task).await.unwrap();
    let ended = async || Ok(net.hub.post::<TaskView>(&format!("{path}?wait=5"), &task).await?.has_ended());
    crate::harness::until(ended).await;
    let view: TaskView = net.hub.get(&format!("/v1/tasks/{}", first.round_id)).await.unwrap();
    assert_eq!((view.status.as_str(), view.output.as_deref()), ("finalized", Some("78498")));

    let refusal = net.hub.post::<Value>(&path, &json!({"function": "other"})).await.unwrap_err();
    assert!(format!("{refusal:#}").contains("`function` is one of count_primes"));
    let unsigned =
        net.hub.post::<Value>("/v1/nodes/votes", &json!({"finality_votes": [], "exec_votes": []})).await.unwrap_err();
    assert!(format!("{unsigned:#}").contains("401"));
}
