//! Calls every route in a server's OpenAPI document, and validates each reply against it.

use alloy_primitives::{Address, B256};
use quorate_proto::{round_subject, sealed::document_hash};
use quorate_testnet::client::Api;
use serde_json::{Value, json};

use crate::{
    routes::client,
    shapes,
    world::{World, get},
};

const DOCUMENT: &str = "http://localhost/openapi.json";

struct Contract<'a> {
    api: &'a Api,
    document: Value,
    compiler: boon::Compiler,
    schemas: boon::Schemas,
}

impl<'a> Contract<'a> {
    async fn of(api: &'a Api) -> Self {
        let (mut document, mut compiler) = (get(api, "/openapi.json").await, boon::Compiler::new());
        assert_eq!(document["openapi"], "3.1.0");
        // So that a field which is served and not described fails too.
        let objects = document["components"]["schemas"].as_object_mut().unwrap().values_mut();
        objects
            .filter(|schema| schema["type"] == "object")
            .for_each(|schema| schema["unevaluatedProperties"] = json!(false));
        compiler.add_resource(DOCUMENT, document.clone()).unwrap();
        Self { api, document, compiler, schemas: boon::Schemas::new() }
    }

    fn check(&mut self, route: &str, within: &str, value: &Value) -> Result<(), String> {
        let route = route.replace('/', "~1").replace('{', "%7B").replace('}', "%7D");
        let schema =
            self.compiler.compile(&format!("{DOCUMENT}#/paths/{route}/get/{within}/schema"), &mut self.schemas);
        self.schemas.validate(value, schema.unwrap()).map_err(|error| format!("{error:#}"))
    }

    async fn call(&mut self, route: &str, path: &str) -> (u16, Value) {
        let reply = client(self.api).get(format!("{}{path}", self.api.url)).send().await.unwrap();
        let (status, media) = (reply.status().as_u16(), reply.headers()["content-type"].to_str().unwrap().to_owned());
        let (media, body) = (media.split(';').next().unwrap(), reply.bytes().await.unwrap());
        let described = &self.document["paths"][route]["get"]["responses"][status.to_string()]["content"][media];
        assert!(described.is_object(), "{path} gives an undocumented {status} {media}: {body:?}");
        if media != "application/json" {
            return (status, Value::Null);
        }
        let (body, within) =
            (serde_json::from_slice(&body).unwrap(), format!("responses/{status}/content/application~1json"));
        self.check(route, &within, &body).unwrap_or_else(|error| panic!("{path}: {error}"));
        assert!(route == "/openapi.json" || self.check(route, &within, &json!([])).is_err(), "{route} allows anything");
        (status, body)
    }
}

/// A value that exists for each path parameter.
async fn known(world: &World, route: &str, name: &str) -> Value {
    let World { net, epoch, rounds, slash, miner, .. } = world;
    let contested = &rounds[2];
    match name {
        "project_id" => json!(net.project),
        "epoch" => json!(epoch),
        "epoch_secs" => json!(3600),
        "seq" | "set_id" => json!(0),
        "version" => json!(1),
        "kind" => json!("round"),
        "subject" => json!(round_subject(net.project, *epoch, 2)),
        "round_id" | "task_id" => json!(contested.round_id),
        "binding_hash" => json!(miner.binding_hash),
        "subscription_id" => json!(slash.subscription_id),
        "evidence_hash" => json!(slash.evidence_hash),
        "e3_id" => json!(world.e3_id.to_string()),
        "receipt_hash" => json!(net.round(&net.hub, contested).await.summary.receipt_hash),
        "address" if route.contains("modules") => json!(world.module),
        "address" => json!(net.round(&net.hub, contested).await.finality.unwrap().voters[0].payout_address),
        "id" if route.contains("explain") => json!(slash.subscription_id),
        "id" => get(&net.validators[0], "/v1/evidence").await["items"][0]["id"].take(),
        "hash" => {
            let sealed = client(&net.hub).get(format!("{}/v1/nodes/submissions/1", net.hub.url)).send().await.unwrap();
            json!(document_hash(&sealed.bytes().await.unwrap()).unwrap())
        }
        "q" => json!("prime"),
        _ => panic!("{route} needs a value for `{name}`"),
    }
}

/// Of the same form, and not known.
fn unknown(value: &Value) -> Value {
    match value.as_str().map(str::len) {
        None => json!(86_400_000),
        Some(42) => json!(Address::ZERO),
        Some(66) => json!(B256::ZERO),
        Some(71) => json!(format!("task:{}", B256::ZERO)),
        Some(5) => json!("rewards"),
        Some(_) => json!("12345"),
    }
}

fn fill(route: &str, values: &[(&Value, Value)]) -> String {
    values.iter().fold(route.into(), |path, (parameter, value)| {
        let (name, text) = (parameter["name"].as_str().unwrap(), value.to_string().replace('"', ""));
        if parameter["in"] == "path" {
            path.replace(&format!("{{{name}}}"), &text)
        } else {
            format!("{path}?{name}={text}")
        }
    })
}

pub async fn every_route_answers_as_documented(world: &World) {
    for api in world.servers() {
        let mut contract = Contract::of(api).await;
        let paths = contract.document["paths"].as_object().unwrap().clone();
        assert!(shapes::REQUIRED.iter().all(|(route, ..)| paths.contains_key(*route)));
        for (route, item) in &paths {
            let (parameters, mut values) = (item["get"]["parameters"].as_array().unwrap(), Vec::new());
            for (index, parameter) in parameters.iter().enumerate().filter(|(_, one)| one["required"] == true) {
                let value = known(world, route, parameter["name"].as_str().unwrap()).await;
                contract.check(route, &format!("parameters/{index}"), &value).unwrap();
                values.push((parameter, value));
            }
            let path = fill(route, &values);
            let (status, reply) = contract.call(route, &path).await;
            assert_eq!(status, 200, "{}{path}: {reply}", api.url);
            shapes::require(route, &reply);
            for index in (0..values.len()).filter(|&index| values[index].0["in"] == "path") {
                for other in [unknown(&values[index].1), json!("%FF"), json!("no%00")] {
                    let (mut changed, is_garbage) = (values.clone(), other.to_string().contains('%'));
                    changed[index].1 = other;
                    let (status, _) = contract.call(route, &fill(route, &changed)).await;
                    let allowed: &[u16] = match values[index].0["name"].as_str() {
                        _ if is_garbage => &[400],
                        Some("epoch_secs") => &[400],
                        Some("seq") => &[200],
                        _ => &[404, 425],
                    };
                    assert!(allowed.contains(&status), "{} gives {status}", fill(route, &changed));
                }
            }
            for optional in parameters.iter().filter(|one| one["required"] == false && one["name"] != "type") {
                let path = format!("{path}?{}=-1", optional["name"].as_str().unwrap());
                assert_eq!(contract.call(route, &path).await.0, 400, "{path}");
            }
        }
        other_shapes(world, &mut contract).await;
    }
}

/// Replies whose shape the sweep does not meet.
async fn other_shapes(World { net, epoch, fallback, .. }: &World, contract: &mut Contract<'_>) {
    let (project, receipts) = (net.project, "/v1/explorer/receipts/{receipt_hash}");
    let reward = get(contract.api, &format!("/v1/explorer/epochs/{project}/{epoch}")).await["receipt_hash"].take();
    let executed = json!(net.round(&net.hub, fallback).await.summary.receipt_hash);
    for (route, id) in [
        ("/v1/explorer/rounds/{round_id}", json!(fallback.round_id)),
        ("/v1/tasks/{task_id}", json!(fallback.round_id)),
        ("/v1/explorer/epochs/{project_id}/{epoch}", json!(format!("{project}/{}", epoch + 2))),
        (receipts, reward),
        (receipts, executed),
    ] {
        let path = format!("{}{}", route.split('{').next().unwrap(), id.as_str().unwrap());
        assert_eq!(contract.call(route, &path).await.0, 200, "{path}");
    }
}
