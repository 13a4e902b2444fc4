//! The reference Hub and miner commands off the guide's path: run twice, revised, and short of funds.

use quorate_testnet::{client::Api, sample};
use serde_json::{Value, json};

use crate::{
    commands::write_cards,
    stage::{Stage, assert_says, until},
};

#[tokio::test(flavor = "multi_thread")]
async fn publishing_and_bonding_can_be_repeated_and_drills_are_off() {
    let mut stage = Stage::new().await;
    let ip = stage.host("hub").variable("IP").to_owned();
    let party = stage.deployer().await.0.with("IP", &ip);
    write_cards(&party);
    party
        .run(
            "quorate-testnet hub init --dir hub > hub.json
               quorate network deploy --name net --wallet $WALLET --owner $OWNER --slasher $OWNER [0-3].json
               quorate network create --deployment deployment.json --hub-url http://$IP:7080/ \
                   --hub-address $(jq -r .sealer hub.json) [0-3].json",
        )
        .await;
    party.refuses("quorate-testnet hub init --dir hub", 1, "init overwrites nothing").await;
    party
        .refuses("quorate-testnet hub init --dir b; quorate-testnet hub run --dir b", 1, "validators trust only")
        .await;
    let _hub = party.start("quorate-testnet hub run --dir hub --listen $IP:7080");
    let hub = Api::new(&format!("http://{ip}:7080")).unwrap();
    until(async || hub.get::<Value>("/testnet/activity").await).await;
    assert_says(&format!("{:#}", hub.post::<Value>("/testnet/faults", &json!({})).await.unwrap_err()), ": 404");

    std::fs::write(party.dir.join("worker.hbc"), sample::module().unwrap().to_hbc()).unwrap();
    let publish = |change: &str, fund: u32| {
        format!("quorate-testnet project sample | jq '{change}' > manifest.json
                 quorate-testnet project publish --wallet $WALLET --module worker.hbc --manifest manifest.json --fund {fund}")
    };
    party.refuses(&publish(".", 5), 1, "its vault is not funded: the transaction would fail").await;
    party.run("quorate-testnet wallet send --wallet $WALLET --tokens 100 --mint $OWNER").await;
    let (first, head) = (party.json(&publish(".", 5)).await, stage.now().await);
    assert_eq!((&first["version"], &first["unreserved"]), (&json!(1), &json!("5000000000000000000")));
    assert_eq!((party.json(&publish(".", 5)).await, stage.now().await), (first.clone(), head));
    let second = party.json(&publish(".consensus.work.lease_secs = 20", 5)).await;
    assert_eq!((&second["version"], &second["vault"]), (&json!(2), &first["vault"]));
    party.refuses(&publish(".consensus.work.epoch_secs = 7200", 5), 1, "3600 s for good").await;
    party.refuses(&publish(".consensus.work.functions = [\"absent\"]", 5), 1, "no function `absent`").await;

    let bond = format!("quorate-testnet miner bond --dir miner --project {}", first["project_id"]);
    let owner = party.json("quorate-testnet miner init --dir miner --count 2").await["owner"].clone();
    party.refuses(&bond, 1, "fix: send ether").await;
    party.run(&format!("quorate-testnet wallet send --wallet $WALLET --ether 1 --tokens 25 {owner}")).await;
    party.refuses(&format!("{bond} --amount 9.5"), 1, "minimum is 10 NECTA").await;
    party.run(&format!("{bond}; {bond}")).await;
    assert_eq!(party.json(&format!("{bond} --amount 12.5")).await[1]["collateral"], "12500000000000000000");
    party.refuses(&format!("{bond} --amount 13"), 1, "too few tokens").await;
    let mint = "quorate-testnet wallet send --wallet miner/owner.json --tokens 1 --mint $OWNER";
    party.refuses(mint, 1, "not the contract's owner").await;

    let submit = format!("quorate-testnet task submit --project {} --function count_primes", first["project_id"]);
    let tasks = format!("/v1/projects/{}/tasks", first["project_id"].as_str().unwrap());
    until(async || {
        let refusal =
            format!("{:#}", hub.post::<Value>(&tasks, &json!({"function": "count_primes"})).await.unwrap_err());
        anyhow::ensure!(refusal.contains(": 403"), "{refusal}");
        Ok(())
    })
    .await;
    party.refuses(&format!("{submit} --wallet miner/owner.json"), 1, "not signed by the project's developer").await;
    party.refuses(&format!("{submit} --wallet $WALLET"), 1, "active project").await;
}
