//! What Necter's routes say, on a validator and on the Hub.

use std::time::{Duration, Instant};

use quorate_rules::necter::{amount::Amount, epoch::beacon_value};
use quorate_runtime::Module;
use quorate_testnet::{client::Api, drive::Planned};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    harness::{SOON, until},
    world::{World, column, get},
};

pub fn client(api: &Api) -> reqwest::Client {
    quorate_chain::http::client(&api.url.parse().unwrap(), SOON).unwrap()
}

pub async fn validators_and_the_hub_answer_alike(world: &World) {
    let World { net, epoch, slash, rounds, revised, miner, .. } = world;
    let ([validator, hub], project, second) = (world.servers(), net.project, revised.signed.project_id);
    let alike = async |path: &str| {
        let reply = get(validator, path).await;
        assert_eq!(reply, get(hub, path).await, "{path}");
        reply
    };
    alike(&format!("/v1/bindings/{}", miner.binding_hash)).await;
    assert_eq!(alike(&format!("/v1/projects/{second}/manifest")).await, json!(revised.signed));
    let versions = &alike(&format!("/v1/projects/{second}/versions")).await["items"];
    assert_eq!((&versions[0]["status"], &versions[1]["status"]), (&json!("active"), &json!("superseded")));
    assert_eq!(versions[0]["tiers_changed"], json!(["consensus"]));
    let sent: Value = net.chain.rpc().request("eth_getTransactionReceipt", [&versions[0]["publish_tx"]]).await.unwrap();
    let number = u64::from_str_radix(&sent["blockNumber"].as_str().unwrap()[2..], 16).unwrap();
    assert_eq!(versions[0]["submitted_at"], net.chain.rpc().block(number).await.unwrap().unwrap().timestamp);

    // No project has epochs of two hours, so no snapshot holds this beacon.
    let beacon = alike(&format!("/v1/beacons/7200/{}", epoch / 2 + 1)).await;
    let number = beacon["block_number"].as_u64().unwrap();
    let [before, after] =
        [net.chain.rpc().block(number).await, net.chain.rpc().block(number + 1).await].map(|b| b.unwrap().unwrap());
    assert!((before.timestamp + 1..=after.timestamp).contains(&((epoch / 2 + 1) * 7200 - 960)));
    assert_eq!(beacon["value"], json!(beacon_value(before.hash)));

    let slashed = alike(&format!("/v1/subscriptions/{}", slash.subscription_id)).await;
    assert_eq!(slashed["collateral"], json!(Amount(net.bond_of(slash.subscription_id).await.collateral)));
    assert_eq!(slashed["slashed_total"], json!(slash.amount));
    assert!(slashed["reputation"].as_u64().unwrap() < 2600);
    let mut on_chain = get(validator, &format!("/v1/slashes/{}", slash.evidence_hash)).await;
    on_chain["created_at"] = slash.created_at.into();
    assert_eq!(on_chain, get(hub, &format!("/v1/slashes/{}", slash.evidence_hash)).await);

    let paid = &alike(&format!("/v1/projects/{project}/epochs")).await["items"][2];
    assert_eq!((&paid["epoch"], &paid["rounds"], &paid["fallback_rounds"]), (&json!(epoch), &json!(3), &json!(0)));
    let mut bonded = Amount::ZERO;
    for miner in net.miner_keys().unwrap() {
        bonded.0 += net.bond_of(miner.subscription_id(project).unwrap()).await.collateral;
    }
    for api in [validator, hub] {
        let stats = get(api, "/v1/explorer/stats").await;
        let figures = ["projects_listed", "rounds_24h", "rounds_finalized_24h", "units_24h", "collateral_bonded"];
        assert_eq!(json!(figures.map(|name| &stats[name])), json!([2, 4, 4, paid["totals"]["units"], bonded]));
        let file = client(api).get(format!("{}/v1/modules/{}/hbc", api.url, world.module)).send().await.unwrap();
        assert_eq!(file.headers()["x-manifest-address"], world.module.to_string());
        assert_eq!(Module::from_hbc(&file.bytes().await.unwrap()).unwrap().address(), world.module);
    }
    let task = get(validator, &format!("/v1/tasks/{}", rounds[2].round_id)).await;
    assert_eq!((&task["status"], &task["success"], &task["output"]), (&json!("finalized"), &json!(true), &Value::Null));
    let receipt = alike(&format!("/v1/explorer/receipts/{}", task["receipt_hash"].as_str().unwrap())).await;
    assert_eq!(
        (&receipt["rounds"], &receipt["receipt"]["gas_used"]),
        (&json!([rounds[2].round_id]), &task["gas_used"])
    );
}

pub async fn filters_and_pages_select_the_right_rows(world: &World) {
    let World { net, epoch, slash, rounds, fallback, revised, miner, module, .. } = world;
    let (project, second, developer) = (net.project, revised.signed.project_id, revised.signed.manifest.developer);
    let (exec, contested, node_id) = (fallback.round_id, rounds[2].round_id, &slash.node_id);
    let receipt = net.round(&net.hub, fallback).await.summary.receipt_hash.unwrap();
    let cases = [
        ("explorer/rounds?kind=exec".into(), "round_id", json!([exec])),
        ("explorer/rounds?state=fallback&module=&cursor=".into(), "round_id", json!([exec])),
        (format!("explorer/rounds?state=finalized&module={module}"), "epoch", json!([epoch, epoch, epoch])),
        (format!("explorer/rounds?kind=task&project_id={second}"), "round_id", json!([])),
        ("explorer/rounds?kind=reward".into(), "round_id", json!([])),
        (format!("projects/{project}/rounds?state=failed"), "round_id", json!([])),
        ("explorer/epochs?status=open".into(), "epoch", json!([epoch + 2, epoch + 2])),
        (format!("explorer/epochs?project_id={project}&status=attested"), "fallback_rounds", json!([0, 0, 1])),
        ("explorer/epochs?status=vetoed".into(), "epoch", json!([])),
        ("explorer/slashes?status=executed".into(), "evidence_hash", json!([slash.evidence_hash])),
        ("explorer/slashes?status=proposed".into(), "evidence_hash", json!([])),
        (format!("explorer/slashes?project_id={second}"), "evidence_hash", json!([])),
        ("events?type=round.escalated".into(), "round_id", json!([contested])),
        ("events?type=module.event".into(), "id", json!([])),
        (
            format!("events?project_id={second}"),
            "type",
            json!(["project.version_activated", "project.version_activated"]),
        ),
        (format!("modules?developer={developer}"), "manifest_address", json!([module])),
        (format!("modules?developer={}", miner.owner), "manifest_address", json!([])),
        ("explorer/search?q=REVIS".into(), "id", json!([second])),
        (format!("explorer/search?q={}", &contested.to_string()[5..]), "id", json!([contested])),
        (format!("explorer/search?q={receipt}"), "type", json!(["receipt"])),
        (format!("explorer/search?q={}", slash.evidence_hash), "type", json!(["slash"])),
        (format!("explorer/search?q={}", slash.subscription_id), "id", json!([node_id])),
        (format!("explorer/search?q={node_id}"), "type", json!(["device"])),
        (format!("explorer/search?q={}", miner.owner), "type", json!(["account"])),
        (format!("explorer/search?q={module}"), "type", json!(["module"])),
        (format!("explorer/search?q={epoch}"), "id", json!([format!("{project}/{epoch}")])),
    ];
    for api in world.servers() {
        for (path, field, expected) in &cases {
            assert_eq!(column(api, &format!("/v1/{path}"), field).await, *expected, "{}/v1/{path}", api.url);
        }
        let versions = format!("projects/{second}/versions?");
        for list in ["explorer/rounds?state=finalized", "explorer/epochs?", "events?", &versions] {
            let (mut items, mut cursor) = (Vec::new(), json!(""));
            while let Some(at) = cursor.as_str() {
                let mut page = get(api, &format!("/v1/{list}&limit=1&cursor={at}")).await;
                items.extend(page["items"].as_array().cloned().unwrap());
                cursor = page["next_cursor"].take();
            }
            assert!(items.len() > 1 && json!(items) == get(api, &format!("/v1/{list}")).await["items"], "{list}");
        }
    }
}

pub async fn ids_work_as_pasted(World { net, rounds, epoch, .. }: &World) {
    let payee = net.round(&net.hub, &rounds[0]).await.finality.unwrap().voters[0].payout_address;
    let pasted = |id: &str| {
        [format!("%20{}%20", id.to_uppercase()), id.replace(':', "%3A"), id.replace(':', "%253a").replace("0x", "")]
    };
    for (route, id) in [
        ("/v1/explorer/rounds/".into(), rounds[0].round_id.to_string()),
        ("/v1/explorer/epochs?project_id=".into(), net.project.to_string()),
        (format!("/v1/rewards/{}/%20{epoch}/", net.project), payee.to_checksum(None)),
    ] {
        let plain = get(&net.validators[0], &format!("{route}{}", id.to_lowercase())).await;
        for form in pasted(&id) {
            assert_eq!(get(&net.validators[0], &format!("{route}{form}")).await, plain, "{route}{form}");
        }
    }
}

pub async fn browsers_may_read(world: &World) {
    for api in world.servers() {
        let request = |method, path| {
            client(api).request(method, format!("{}{path}", api.url)).header("origin", "https://a.example")
        };
        let asked = request(Method::OPTIONS, "/v1/explorer/rounds").header("access-control-request-method", "GET");
        let preflight = asked.header("access-control-request-headers", "authorization").send().await.unwrap();
        assert!(preflight.status().is_success());
        assert_eq!(preflight.headers()["access-control-allow-headers"], "authorization");
        for (method, path, status) in [(Method::GET, "/", 200), (Method::GET, "/nowhere", 404), (Method::PUT, "/", 405)]
        {
            let reply = request(method, path).header("authorization", "Bearer any").send().await.unwrap();
            assert_eq!(
                (reply.status().as_u16(), reply.headers()["access-control-allow-origin"].as_bytes()),
                (status, &b"*"[..])
            );
        }
    }
}

pub async fn long_polls_end_with_news_and_a_restart_repeats_nothing(World { net, .. }: &World) {
    let (api, driver) = (&net.validators[0], net.still_driver());
    let events = get(api, "/v1/events").await;
    let after = format!("/v1/events?after={}", events["next_cursor"].as_str().unwrap());
    let started = Instant::now();
    assert_eq!(get(api, &format!("{after}&wait=1")).await, json!({"items": [], "next_cursor": null}));
    assert!(started.elapsed() >= Duration::from_secs(1));

    let issued = driver.issue(&[Planned::count_primes(50)]).await.unwrap();
    let round_id = issued[0].round_id;
    driver.seal().await.unwrap();
    until(
        async || Ok(column(api, "/v1/explorer/rounds?state=committee_agreed", "round_id").await == json!([round_id])),
    )
    .await;
    net.stop("validator-0").unwrap();
    net.start("validator-0").await.unwrap();
    let wait = async |path: String| {
        client(api).get(format!("{}{path}", api.url)).send().await.unwrap().json::<Value>().await.unwrap()
    };
    let finish = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        driver.confirm_audit_blocks(&issued).await.unwrap();
    };
    let (task, news, ()) =
        tokio::join!(wait(format!("/v1/tasks/{round_id}?wait=50")), wait(format!("{after}&wait=30")), finish);
    assert_eq!((&task["status"], &news["items"][0]["round_id"]), (&json!("finalized"), &json!(round_id)));
    assert_eq!(column(api, &after, "type").await, json!(["round.finalized"]));
    until(async || Ok(get(api, "/v1/explorer/stats").await["rounds_finalized_24h"] == 5)).await;
    assert_eq!(get(api, "/v1/explorer/stats").await["rounds_24h"], 5);
}
