//! `quorate necter check` on the testnet, and on a Hub that is slow, sparse, broken or wrong.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use axum::{Json, http::StatusCode, response::IntoResponse};
use parking_lot::Mutex;
use quorate::necter_check::{Report, Standing, Topic, Verdict};
use quorate_rules::necter::{
    canon::Canonical,
    consensus::Consensus,
    finality::Finality,
    keys::{Endorsement, Purpose},
    rewards::{RewardReceipt, Rewards},
    units::MinerUnits,
};
use serde_json::{Value, from_value, json};

use crate::{
    harness::{quorate, text},
    mock::{Mock, Recording, replay},
    world::World,
};

fn run(hub: &str, more: &[&str]) -> (i32, String) {
    let output = tokio::task::block_in_place(|| quorate(&[&["necter", "check", "--hub", hub], more].concat()));
    (
        output.status.code().unwrap(),
        if more.contains(&"--json") { String::from_utf8(output.stdout).unwrap() } else { text(&output) },
    )
}

fn skips(report: &Report, what: &str, why: &str) -> bool {
    report.unchecked.iter().any(|gap| gap.what == what && gap.why.contains(why))
}

pub async fn the_hub_and_a_validator_hold(World { net, .. }: &World) {
    let checked = |url: &str, more: &[&str]| {
        let (code, report) = run(url, &[more, &["--json"]].concat());
        assert_eq!(code, 0, "{report}");
        serde_json::from_str::<Report>(&report).unwrap()
    };
    let report = checked(&net.hub.url, &[]);
    let held = json!({
        "network": 2, "manifests": 5, "beacons": 5, "snapshots": 5, "bindings": 6, "draws": 8, "tasks": 3, "votes": 15,
        "tallies": 3, "finality_records": 3, "finality_votes": 6, "exec_votes": 2, "summaries": 20, "reward_receipts": 4,
        "reward_units": 4, "slashes": 1,
    });
    assert_eq!(json!(report.held), held, "{:#?}", report.unchecked);
    assert!(skips(&report, "snapshots", "425") && skips(&report, "results", "input"));
    assert!(skips(&checked(&net.validators[0].url, &[]), "finality votes", "without"));

    let project = format!(" {} ", net.project.to_string().to_uppercase());
    let bounded = checked(&net.hub.url, &["--project", &project, "--rounds", "2", "--epochs", "3"]);
    assert_eq!(bounded.held[&Topic::Tasks], 2);
    assert!(skips(&bounded, "older rounds", "--rounds") && skips(&bounded, "reward units", "not every round"));
    let (code, said) = run(&net.hub.url, &["--project", &alloy_primitives::B256::ZERO.to_string()]);
    assert!(code == 2 && said.contains("NOTHING CHECKED"), "{said}");
    println!("{}", run(&net.hub.url, &[]).1);
}

pub async fn limits_and_short_pages_change_nothing(recording: &Recording) {
    let mock = Mock::new().await;
    let whole = mock.check(recording, |_, _| None).await.unwrap();
    assert_eq!(whole.verdict, Verdict::Holds);

    for as_date in [false, true] {
        let asked = Arc::new(Mutex::new(Vec::new()));
        let times = asked.clone();
        let limit = move |uri: &axum::http::Uri, _: &_| {
            let mut times = times.lock();
            times.extend((uri.path() == "/v1/validators").then(Instant::now));
            // The Hub's clock is years behind ours.
            let date = |secs| httpdate::fmt_http_date(SystemTime::UNIX_EPOCH + Duration::from_secs(secs));
            let headers = [("retry-after", if as_date { date(1001) } else { "1".into() }), ("date", date(1000))];
            (times.len() == 1).then(|| (StatusCode::TOO_MANY_REQUESTS, headers).into_response())
        };
        assert_eq!(mock.check(recording, limit).await.unwrap().held, whole.held);
        let times = asked.lock();
        assert!(times.len() == 2 && times[1] - times[0] >= Duration::from_secs(1));
    }

    let one_at_a_time = mock.check(recording, |uri, replies| {
        let (_, all) = replies.iter().find(|(key, _)| key.starts_with(&format!("{}?", uri.path())))?;
        let at: usize = uri.query()?.split_once("cursor=").map_or(0, |(_, at)| at.parse().unwrap());
        // Every other page is empty, as a filtered one may be.
        let item = all["items"].get(at / 2);
        let items = Vec::from_iter(item.filter(|_| at % 2 == 1));
        Some(Json(json!({"items": items, "next_cursor": item.map(|_| (at + 1).to_string())})).into_response())
    });
    assert_eq!(one_at_a_time.await.unwrap().held, whole.held);

    let sparse = mock.check_edited(recording, |key, reply| {
        let optional =
            ["project_id", "epoch", "seq", "function", "gas_used", "audited", "votes", "committee", "offers"];
        let thin = |round: &mut Value| optional.iter().for_each(|key| round[key] = Value::Null);
        if key.starts_with("/v1/explorer/rounds?") {
            reply["items"].as_array_mut().unwrap().iter_mut().for_each(thin);
        } else if key.starts_with("/v1/explorer/rounds/") {
            reply.as_object_mut().unwrap().retain(|key, _| !optional.contains(&key.as_str()));
        }
        reply["added_later"] = json!({"ratio": 0.5});
    });
    let sparse = sparse.await.unwrap();
    assert_eq!((sparse.verdict, sparse.held[&Topic::Tallies]), (Verdict::Holds, 3), "{sparse:#?}");
    assert_eq!(sparse.held[&Topic::RewardUnits], whole.held[&Topic::RewardUnits]);
}

pub async fn what_is_missing_or_broken_is_said(recording: &Recording) {
    let mock = Mock::new().await;
    let (rounds, nested) = ("/v1/explorer/rounds", "[".repeat(100_000));
    let looping = r#"{"items": [{"round_id": "reward:1"}], "next_cursor": "again"}"#;
    for (route, status, body, verdict, what, why) in [
        ("/v1/committees", 425, "", Verdict::Holds, "snapshots", "425"),
        ("/v1/bindings", 404, "", Verdict::Holds, "bindings", "404"),
        ("/v1/projects", 404, "", Verdict::Holds, "reward amounts", "no valid manifest"),
        ("/v1/slashes", 500, "", Verdict::Incomplete, "slashes", "500"),
        ("/v1/slashes", 429, "", Verdict::Incomplete, "slashes", "asks for 86400 s"),
        (rounds, 200, "<html>", Verdict::Incomplete, "rounds", "not a JSON object"),
        (rounds, 200, &nested, Verdict::Incomplete, "rounds", "not a JSON object"),
        (rounds, 200, &" ".repeat(3 << 20), Verdict::Incomplete, "rounds", "over the limit"),
        (rounds, 200, r#"{"items": 7}"#, Verdict::Incomplete, "rounds", "not a page"),
        (rounds, 200, looping, Verdict::Incomplete, "rounds", "loops"),
    ] {
        let reply = (StatusCode::from_u16(status).unwrap(), [("retry-after", "86400")], body.to_owned());
        let instead =
            move |uri: &axum::http::Uri, _: &_| uri.path().starts_with(route).then(|| reply.clone().into_response());
        let report = mock.check(recording, instead).await.unwrap();
        assert!(report.verdict == verdict && skips(&report, what, why), "{route} {status}: {report:#?}");
    }

    let (project, replies) = (recording.project.to_string(), recording.replies.clone());
    mock.answer(move |uri| {
        let key =
            uri.to_string().replace("/s3cretpath", "").replace("?key=s3cretkey&", "?").replace("?key=s3cretkey", "");
        let mut replies = replies.clone();
        replies.get_mut("/").unwrap()["network"] = json!(format!("\x1b[2J\u{9b}\u{202e}\r{uri}"));
        replay(&replies, &key)
    });
    let secret = format!("{}/s3cretpath?key=s3cretkey", mock.url.replace("//", "//user:s3cretword@"));
    for form in [&["--project", &project][..], &["--project", &project, "--json"]] {
        let (code, said) = run(&secret, form);
        assert!(code == 1 && said.contains("snapshot.network") && said.is_ascii(), "{said}");
        assert!(!said.contains("s3cret") && !said.contains(['\x1b', '\r']), "{said}");
    }
    mock.answer(|_| "{}".into_response());
    let (code, said) = run(&secret, &[]);
    assert!(code == 2 && said.contains("does not answer as a Necter Hub") && !said.contains("s3cret"), "{said}");
}

/// Every signature and hash holds in these, so only working the object out again can find the fault.
pub async fn signed_but_wrong_objects_are_found(recording: &Recording) {
    let (mock, Recording { project, epoch, identities, replies, .. }) = (Mock::new().await, recording);
    let keys = || identities.iter().map(|identity| identity.node_key());
    let finds = |report: anyhow::Result<Report>, field: &str, rule| {
        let found = report.unwrap().mismatches;
        assert!(found.iter().any(|one| one.field.starts_with(field) && one.rule == rule), "{field}: {found:#?}");
    };
    type Forgery = fn(&mut Finality);
    for (forge, field, rule) in [
        ((|record| record.voters.truncate(3)) as Forgery, "finality.voters", Standing::Published),
        (|record| record.audited = false, "finality.audited", Standing::Published),
        (|record| record.gas_used += 1, "finality.gas_used", Standing::Inferred),
    ] {
        let resign = |_: &str, round: &mut Value| {
            if let Ok(mut record) = from_value::<Finality>(round["finality"].clone()) {
                forge(&mut record);
                round["finality_votes"] = json!(keys().map(|key| record.clone().sign(key)).collect::<Vec<_>>());
                round["finality"] = json!(record);
            }
        };
        finds(mock.check_edited(recording, resign).await, field, rule);
    }

    let manifest = &replies[&format!("/v1/projects/{project}/manifest")]["manifest"];
    let consensus: Consensus = from_value(manifest["consensus"].clone()).unwrap();
    for (overpays_units, field) in
        [(true, "receipt.compute_units[0].units"), (false, "receipt.compute_units[0].amount")]
    {
        let resign = |key: &str, summary: &mut Value| {
            if key == format!("/v1/explorer/epochs/{project}/{epoch}") {
                let mut rows: Vec<MinerUnits> = from_value(summary["receipt"]["compute_units"].clone()).unwrap();
                rows[0].units += u64::from(overpays_units);
                let mut body =
                    Rewards::new(manifest["chain_id"].as_u64().unwrap(), *project, *epoch, &consensus, &rows);
                body.compute_units[0].amount.0 += alloy_primitives::U256::from(!overpays_units);
                let attestations = keys().map(|key| Endorsement::sign(key, Purpose::Reward, body.hash())).collect();
                summary["receipt"] = json!(RewardReceipt { receipt_hash: body.hash(), body, attestations });
            }
        };
        finds(mock.check_edited(recording, resign).await, field, Standing::Published);
    }

    for (list, field) in
        [("/attestations", ""), ("/receipt/attestations", "receipt."), ("/finality_votes", ""), ("/exec_votes", "")]
    {
        let repeat_one = |_: &str, reply: &mut Value| {
            reply.pointer_mut(list).into_iter().for_each(|signed| *signed = json!([signed[0], signed[0]]));
        };
        let field = format!("{field}{}", list.rsplit('/').next().unwrap());
        finds(mock.check_edited(recording, repeat_one).await, &field, Standing::Published);
    }
}
