//! The guide from its first block to its last. Between blocks the test only waits, looks, and moves chain time.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use alloy_primitives::{Address, B256};
use anyhow::{Context, ensure};
use quorate::files::read_json;
use quorate_chain::{
    contracts::NectaToken,
    settlement::{
        Vault,
        bindings::{CertificateVerifier, Status},
    },
};
use quorate_proto::{Certificate, Handovers, Network};
use quorate_rules::necter::params::PARAMS;
use quorate_testnet::{
    client::Api,
    hub::{Activity, TaskView, close_delay},
    sample,
};
use serde_json::{Value, from_value};

use crate::{
    guide::Guide,
    stage::{Party, Stage, assert_says, until},
};

const HOUR: u64 = 3600;

struct World {
    stage: Stage,
    hub: Api,
    project: B256,
}

#[tokio::test(flavor = "multi_thread")]
async fn four_strangers_found_a_network_and_hand_it_to_five_by_the_guide() {
    let (mut stage, mut guide) = (Stage::new().await, Guide::open());
    let hub_host = stage.host("hub");
    let hub_url = format!("http://{}:7080", hub_host.variable("IP"));
    let operators = ["north", "east", "south", "west", "upper", "lower"].map(|name| {
        let party = stage.host(name);
        let api = format!("{}:7070", party.variable("IP"));
        party.with("NAME", name).with("API", api).with("HUB_URL", &hub_url)
    });
    let apis = operators.each_ref().map(|party| Api::new(&format!("http://{}", party.variable("API"))).unwrap());
    let founders = &operators[..4];
    let deployer = stage.deployer().await.0.with("LEAVER", "north");

    guide.run("each founder", founders).await;
    guide.run_as("the Hub's host", &hub_host).await;
    guide.run_as("the deployer", &deployer).await;
    let reports = guide.run("each founder", founders).await;
    let network: Network = read_json("the network file", &founders[0].dir.join("network.json")).unwrap();
    for (founder, report) in founders.iter().zip(&reports) {
        assert_eq!(
            fs::read(founder.dir.join("network.json")).unwrap(),
            fs::read(founders[0].dir.join("network.json")).unwrap()
        );
        for text in [&network.fingerprint().to_string(), "your key is validator", "the verifier is for this network"] {
            assert_says(report, text);
        }
    }
    guide.run_as("one founder", &founders[0]).await;
    let told = |party: Party| party.with("FINGERPRINT", network.fingerprint());
    let [developer, miner, auditor] = ["developer", "miner", "auditor"].map(|name| told(stage.party(name)));
    let (hub_host, deployer) = (told(hub_host), told(deployer));
    let newcomers = [4, 5].map(|index| told(operators[index].clone()));
    guide.run("everyone else", [&hub_host, &deployer, &developer, &miner, &auditor]).await;

    let mut nodes = guide.start("each founder", founders);
    let (_hub, hub) = (guide.start("the Hub's host", [&hub_host]), Api::new(&hub_url).unwrap());
    until(async || hub.get::<Activity>("/testnet/activity").await).await;
    for (who, party) in [("the developer", &developer), ("the miner", &miner), ("the deployer", &deployer)] {
        guide.run_as(who, party).await;
    }
    guide.run_as("the developer", &developer).await;
    guide.run_as("the miner", &miner).await;
    let _miners = guide.start("the miner", [&miner]);
    let published = stage.shared_json("project.json");
    let world = World { stage, hub, project: from_value(published["project_id"].clone()).unwrap() };
    let (stage, chain) = (&world.stage, &world.stage.chain);
    world.enter(published["starts_at"].as_u64().unwrap(), &apis[..4]).await;
    let first = world.certify(&mut guide, &developer, "first-task.json", &apis[..4]).await;
    assert_eq!(first.output.as_deref(), Some("168"));
    guide.run_as("one founder", &founders[1]).await;

    guide.run("each newcomer", &newcomers).await;
    let proposal = guide.run_as("the deployer", &deployer).await;
    let leaver = stage.shared_json("set-0/north.json")["public_key"].as_str().unwrap().to_owned();
    for text in ["Nothing was sent", "tolerates 1 fault, like 4", &format!("leaves       {leaver}")] {
        assert_says(&proposal, text);
    }
    guide.run_as("the deployer", &deployer).await;
    for report in guide.run("each newcomer", &newcomers).await {
        assert_says(&report, "your key is NOT in set 0");
        assert_says(&report, "set 1: announced and not yet finalized");
    }
    let _newcomers = guide.start("each newcomer", &newcomers);
    chain.mine(65, 12).await.unwrap();
    // A newcomer signed neither of these, so it has them from its peers.
    let handover =
        until(async || apis[5].get::<Handovers>("/v1/handovers").await?.handovers.pop().context("none")).await;
    handover.certificate.verify(network.id(), &network.validators).unwrap();
    let (next, active_from) = (&handover.set, handover.set.active_from());
    assert_eq!((handover.certificate.claim, next.members().len()), (next.handover_claim(), 5));
    world.await_round(&first, &apis[4..]).await;

    chain.mine_at(active_from - HOUR / 2).await.unwrap();
    world.await_close(active_from / HOUR - 2, &apis[1]).await;
    world.enter(active_from, &apis[1..]).await;
    let later = world.certify(&mut guide, &developer, "later-task.json", &apis[1..]).await;
    assert_eq!((later.output.as_deref(), later.epoch), (Some("303"), active_from / HOUR));

    let sets = guide.run_as("one newcomer", &newcomers[0]).await;
    assert!(sets.contains("set 0: retired") && sets.contains("set 1: active"), "{sets}");
    assert_says(&guide.run_as("the auditor", &auditor).await, "refused with code 1");
    assert_says(&guide.run_as("the auditor", &auditor).await, " of 5\n");
    let certificate: Certificate = read_json("the certificate", &auditor.dir.join("certificate.json")).unwrap();
    assert_eq!(certificate.validators_hash, next.hash());

    chain.mine_at(active_from + HOUR / 2).await.unwrap();
    world.await_close(later.epoch - 1, &apis[0]).await;
    assert!(nodes[0].is_running(), "the leaver serves its peers for the first hour");
    chain.mine_at(active_from + HOUR + close_delay(sample::ROUND_SECS)).await.unwrap();
    world.await_close(later.epoch, &apis[4]).await;
    nodes.remove(0).finish(0).await;

    let vault = Vault::new(chain.rpc(), from_value(published["vault"].clone()).unwrap());
    let settlement = until(async || {
        chain.mine(1, 1).await?;
        Some(vault.settlement(later.epoch).await?)
            .filter(|it| it.status == Status::Settled)
            .context("it is not settled")
    })
    .await;
    let on_chain = chain.rpc().call(network.verifier.unwrap(), &CertificateVerifier::latestSetHashCall {}).await;
    assert_eq!(on_chain.unwrap(), next.hash());
    chain.mine_at(settlement.claimableAt).await.unwrap();
    let account: Address = from_value(stage.shared_json("miner.json")["owner"].clone()).unwrap();
    let balance = async || chain.rpc().call(network.token, &NectaToken::balanceOfCall { account }).await.unwrap();
    let before = balance().await;
    guide.run_as("the miner", &miner).await;
    assert!(!settlement.unclaimed.is_zero());
    assert_eq!(balance().await - before, settlement.unclaimed);
    guide.close();

    assert!(nodes.iter_mut().all(|node| node.is_running()));
    assert_eq!(keystores(&stage.shared), 0);
    assert_eq!([&hub_host, &miner, &developer].map(|party| keystores(&party.dir)), [2, 2, 1]);
}

impl World {
    /// Through the signing window of the epoch that starts at `start`, and into it.
    async fn enter(&self, start: u64, validators: &[Api]) {
        self.stage.chain.mine_at(start - PARAMS.beacon_offset_secs).await.unwrap();
        self.stage.chain.mine(33, 12).await.unwrap();
        for api in validators.iter().chain([&self.hub]) {
            until(async || {
                let snapshot: Value = api.get(&format!("/v1/committees/{}/{}", self.project, start / HOUR)).await?;
                ensure!(snapshot["valid"] == true, "{} has no quorum for the snapshot", api.url);
                Ok(())
            })
            .await;
        }
        self.stage.chain.mine_at(start).await.unwrap();
        self.await_hub(|hub| hub.head.timestamp >= start && hub.miner_hosts == 1).await;
    }

    /// Runs the block that submits a task, and mines past the round's audit block once the miners have voted.
    async fn certify(&self, guide: &mut Guide, developer: &Party, file: &str, validators: &[Api]) -> TaskView {
        let (now, submitted) = (self.stage.now().await, guide.start("the developer", [developer]).remove(0));
        self.await_hub(|hub| hub.unsealed == 0 && hub.last_deadline > now).await;
        self.stage.chain.mine(sample::ROUND_SECS / 12 + 4, 12).await.unwrap();
        submitted.finish(0).await;
        let task: TaskView = from_value(self.stage.shared_json(file)).unwrap();
        assert!(task.round_id.to_string().starts_with("task:"), "no committee ran it");
        self.await_round(&task, validators).await;
        task
    }

    async fn await_round(&self, task: &TaskView, validators: &[Api]) {
        for api in validators {
            until(async || api.get::<Value>(&format!("/v1/bundles/rounds/{}", task.round_id)).await).await;
        }
    }

    async fn await_close(&self, epoch: u64, validator: &Api) {
        for api in [validator, &self.hub] {
            until(async || api.get::<Value>(&format!("/v1/reputations/{}/{epoch}", self.project)).await).await;
        }
    }

    async fn await_hub(&self, is_there: impl Fn(&Activity) -> bool) {
        until(async || {
            let hub = self.hub.get("/testnet/activity").await?;
            is_there(&hub).then_some(()).with_context(|| format!("the Hub is at {hub:?}"))
        })
        .await;
    }
}

/// Counts those under `dir`, each of which must be closed to others.
fn keystores(dir: &Path) -> usize {
    let count = |path: &Path| match fs::read_to_string(path) {
        Ok(text) if text.contains("\"kdf") => {
            assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600, "{}", path.display());
            1
        }
        _ if path.is_dir() => keystores(path),
        _ => 0,
    };
    fs::read_dir(dir).unwrap().map(|entry| count(&entry.unwrap().path())).sum()
}
