//! The testnet that the tests share.

use alloy_primitives::{B256, U256};
use quorate_proto::Identity;
use quorate_rules::necter::{amount::Amount, snapshot::Entry};
use quorate_testnet::{
    Size,
    ciphernodes::Script,
    client::Api,
    drive::{Planned, Published},
    hub::{Slash, SlashStatus, TaskView},
};
use serde_json::{Value, json};

use crate::harness::{Net, step, until};

pub struct World {
    pub net: Net,
    /// Closed, with two clean rounds and a contested one. The one before it has the fallback round.
    pub epoch: u64,
    pub fallback: TaskView,
    pub rounds: Vec<TaskView>,
    /// Executed.
    pub slash: Slash,
    /// A project with no miners, whose second version is in force.
    pub revised: Published,
    pub e3_id: U256,
    pub miner: Entry,
    pub module: B256,
    pub identities: Vec<Identity>,
}

impl World {
    pub async fn make() -> Self {
        let net = Net::sized(Size { validators: 2, miners: 6 }).await;
        let driver = net.still_driver();
        let run = async |planned: &[Planned]| {
            let issued = driver.run_tasks(planned).await.unwrap();
            driver.await_rounds(&issued).await.unwrap();
            issued
        };
        let mut revised = net.publish("revised", Amount::tokens(100), |_| {}).await;
        let fallback = run(&[Planned::count_primes(100)]).await.remove(0);
        let epoch = step(&driver, &[&revised]).await;
        net.publisher()
            .revise(&mut revised, |consensus| consensus.economics.min_collateral = Amount::tokens(7))
            .await
            .unwrap();
        net.hub.post::<Value>("/v1/projects", &revised.signed).await.unwrap();
        let rounds = run(&Planned::mix(3, 1)).await;
        net.await_slashes(&[SlashStatus::Proposed]).await;
        step(&driver, &[&revised]).await;
        step(&driver, &[&revised]).await;
        let slash = net.await_slashes(&[SlashStatus::Executed]).await.remove(0);
        let e3_id = driver.request_committee(&Script::default()).await.unwrap();
        driver.finish_request(e3_id).await.unwrap();
        driver.await_judgement(e3_id).await.unwrap();
        drop(driver);
        let miner = net.snapshot_of(net.project, epoch).await.entries.remove(0);
        let module = revised.signed.manifest.consensus.modules.worker;
        let identities = vec![net.identity(0), net.identity(1)];
        let world = Self { net, epoch, fallback, rounds, slash, revised, e3_id, miner, module, identities };
        for api in world.servers() {
            let count = async |path| anyhow::Ok(api.get::<Value>(path).await?["items"].as_array().map(Vec::len));
            until(async || Ok(count("/v1/events?type=slash.executed").await? == Some(1))).await;
            until(async || Ok(count("/v1/explorer/epochs?status=attested").await? == Some(4))).await;
        }
        world
    }

    /// A validator and the Hub.
    pub fn servers(&self) -> [&Api; 2] {
        [&self.net.validators[0], &self.net.hub]
    }
}

pub async fn get(api: &Api, path: &str) -> Value {
    api.get(path).await.unwrap()
}

/// One field of each item of a page.
pub async fn column(api: &Api, path: &str, field: &str) -> Value {
    json!(get(api, path).await["items"].as_array().unwrap().iter().map(|item| &item[field]).collect::<Vec<_>>())
}
