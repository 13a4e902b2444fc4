use std::{
    ops::Deref,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    time::Duration,
};

use alloy_primitives::{Address, B256, U256, keccak256};
use alloy_sol_types::SolCall;
use anyhow::{Result, ensure};
use quorate::{
    api::{Page, rounds::Round},
    files::{read_json, read_text},
    hub::CertifiedTable,
    node::NodeStatus,
};
use quorate_chain::contracts::{NectaToken, Staking};
use quorate_proto::{Certificate, ClaimKey, Identity, Network};
use quorate_rules::{
    necter::{
        amount::Amount, canon::Canonical, consensus::Consensus, keys::Endorsement, receipt::Receipt, snapshot::Snapshot,
    },
    sealed::reputations::Reputations,
};
use quorate_storage::keystore::Keystore;
use quorate_testnet::{
    Owner, Size, Testnet,
    client::{Api, eventually},
    drive::{Driver, Published, Publisher, mine_in_place},
    hub::{Slash, SlashStatus, TaskView},
};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

pub const TESTNET: &str = env!("CARGO_BIN_EXE_quorate-testnet");
/// For what must happen. It only bounds a failure.
pub const SOON: Duration = Duration::from_secs(60);
/// For what must not happen: several times what a certificate takes.
pub const A_WHILE: Duration = Duration::from_secs(3);

/// Fields drop in order: the processes stop before their folder goes.
pub struct Net {
    testnet: Testnet,
    _owner: Owner,
    _dir: TempDir,
    pub network: Network,
    pub project: B256,
}

#[derive(Deserialize)]
pub struct Attested {
    pub snapshot: Snapshot,
    pub set_hash: B256,
    pub attestations: Vec<Endorsement>,
    pub valid: bool,
    pub certificate: Option<Certificate>,
}

impl Deref for Net {
    type Target = Testnet;

    fn deref(&self) -> &Testnet {
        &self.testnet
    }
}

impl Drop for Net {
    fn drop(&mut self) {
        for log in std::fs::read_dir(self.dir.join("logs"))
            .into_iter()
            .flatten()
            .flatten()
            .filter(|_| std::thread::panicking())
        {
            let text = std::fs::read_to_string(log.path()).unwrap_or_default();
            let lines: Vec<_> = text.lines().collect();
            println!("--- {}\n{}", log.file_name().display(), lines[lines.len().saturating_sub(12)..].join("\n"));
        }
    }
}

impl Net {
    pub async fn up() -> Self {
        Self::sized(Size { validators: 4, miners: 12 }).await
    }

    pub async fn sized(size: Size) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let (testnet, owner) = Testnet::up(dir.path(), size, TESTNET.into()).await.unwrap();
        let network = read_json("the network file", &testnet.description.network_file).unwrap();
        Self { project: testnet.description.projects[0], testnet, _owner: owner, _dir: dir, network }
    }

    pub fn driver(&self) -> Driver<'_> {
        let mut driver = Driver::new(self).unwrap();
        driver.patience = SOON;
        driver
    }

    /// A driver that changes no bonds.
    pub fn still_driver(&self) -> Driver<'_> {
        let mut driver = self.driver();
        driver.churns = false;
        driver
    }

    /// A driver in a new epoch whose snapshot is certified.
    pub async fn in_new_epoch(&self) -> (Driver<'_>, u64) {
        let driver = self.driver();
        let (window, certified) = driver.next_epoch().await.unwrap();
        certified.unwrap();
        (driver, window.epoch)
    }

    pub fn config(&self, validator: usize) -> &str {
        self.description.validators[validator].config.to_str().unwrap()
    }

    pub async fn snapshot(&self, api: &Api, epoch: u64) -> Result<Attested> {
        api.get(&format!("/v1/committees/{}/{epoch}", self.project)).await
    }

    pub async fn round(&self, api: &Api, task: &TaskView) -> Round {
        api.get(&format!("/v1/explorer/rounds/{}", task.round_id)).await.unwrap()
    }

    /// The round as a validator serves it, once its certificate is seen to hold and to be for this very result.
    pub async fn certified_round(&self, validator: usize, task: &TaskView) -> Round {
        let round = self.round(&self.validators[validator], task).await;
        let certificate: Certificate = serde_json::from_value(round.proofs["certificate"].clone()).unwrap();
        certificate.verify(self.network.id(), &self.network.validators).unwrap();
        let digest = match (&round.finality, round.summary.round_id) {
            (Some(finality), _) => finality.hash(),
            (None, id) => {
                let exec_hash: B256 = id.to_string().strip_prefix("exec:").unwrap().parse().unwrap();
                keccak256([exec_hash, round.summary.receipt_hash.unwrap()].concat())
            }
        };
        assert_eq!(
            certificate.claim,
            ClaimKey::round(self.project, task.epoch, task.seq.into()).claim(task.epoch * 3600, digest)
        );
        round
    }

    pub fn publisher(&self) -> Publisher<'_> {
        let (contracts, verifier) = (&self.description.contracts, self.description.verifier);
        Publisher { chain: &self.chain, contracts, network: &self.network, verifier }
    }

    /// A project that takes effect in the second hour from now, if its epochs last one.
    pub async fn publish(&self, slug: &str, funds: Amount, adjust: impl FnOnce(&mut Consensus)) -> Published {
        let project = self.publisher().register(slug, funds, adjust).await.unwrap();
        self.hub.post::<Value>("/v1/projects", &project.signed).await.unwrap();
        project
    }

    pub async fn snapshot_of(&self, project_id: B256, epoch: u64) -> Snapshot {
        self.hub.get::<Attested>(&format!("/v1/committees/{project_id}/{epoch}")).await.unwrap().snapshot
    }

    /// The table that a validator serves, once its certificate is seen to hold and to be for this very table.
    pub async fn table(&self, validator: usize, project_id: B256, epoch: u64) -> Reputations {
        let served: CertifiedTable =
            self.validators[validator].get(&format!("/v1/reputations/{project_id}/{epoch}")).await.unwrap();
        served.certificate.verify(self.network.id(), &self.network.validators).unwrap();
        let claim = served.certificate.claim;
        assert_eq!(claim, ClaimKey::reputation(project_id, epoch).claim(claim.at, keccak256(served.table.get())));
        serde_json::from_str(served.table.get()).unwrap()
    }

    pub async fn slashes(&self) -> Result<Vec<Slash>> {
        Ok(self.hub.get::<Page<Slash>>("/v1/explorer/slashes").await?.items)
    }

    /// Mines blocks, with no time passing, until the Hub's slashes stand so, newest first.
    pub async fn await_slashes(&self, statuses: &[SlashStatus]) -> Vec<Slash> {
        let stand = async || {
            mine_in_place(&self.chain, &[]).await?;
            let slashes = self.slashes().await?;
            ensure!(slashes.iter().map(|slash| &slash.status).eq(statuses), "{slashes:?}");
            Ok(slashes)
        };
        eventually(SOON, stand).await.unwrap()
    }

    pub async fn tokens_of(&self, account: Address) -> U256 {
        self.chain.rpc().call(self.network.token, &NectaToken::balanceOfCall { account }).await.unwrap()
    }

    pub async fn bond_of(&self, subscription_id: B256) -> Staking::subscriptionsReturn {
        self.chain.rpc().call(self.network.staking, &Staking::subscriptionsCall::new((subscription_id,))).await.unwrap()
    }

    pub fn identity(&self, validator: usize) -> Identity {
        let file = |name| self.dir.join(format!("validator-{validator}/{name}"));
        let keystore: Keystore = read_json("keystore", &file("keystore.json")).unwrap();
        Identity::new(keystore.decrypt(&read_text("password", &file("password.txt")).unwrap()).unwrap())
    }

    pub async fn status(&self, validator: usize) -> Result<NodeStatus> {
        self.validators[validator].get("/v1/node").await
    }

    pub async fn metric(&self, validator: usize, series: &str) -> Result<u64> {
        let (_, text) = self.validators[validator].raw("/metrics").await?;
        let value = text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok());
        value.ok_or_else(|| anyhow::anyhow!("no series {series} in\n{text}"))
    }

    pub async fn await_report(&self, validator: usize, text: &str) {
        let reported = async || {
            let reports = self.status(validator).await?.reports;
            ensure!(reports.iter().any(|report| report.message.contains(text)), "{reports:?}");
            Ok(())
        };
        eventually(SOON, reported).await.unwrap();
    }

    /// Replaces a validator with a child of this test, run with more arguments.
    pub async fn run_with(&self, validator: usize, arguments: &[&str]) -> Running {
        self.stop(&format!("validator-{validator}")).unwrap();
        let mut command = Command::new(quorate_path());
        command
            .args(["run", "--config", self.config(validator)])
            .args(arguments)
            .current_dir("/")
            .stderr(Stdio::null());
        let running = Running(command.spawn().unwrap());
        eventually(SOON, async || self.status(validator).await).await.unwrap();
        running
    }
}

pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn quorate_path() -> PathBuf {
    Path::new(TESTNET).with_file_name("quorate")
}

pub fn quorate(arguments: &[&str]) -> Output {
    Command::new(quorate_path()).args(arguments).output().unwrap()
}

pub fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[output.stdout.as_slice(), &output.stderr].concat()).into()
}

/// Whether the receipt's output is the number of primes up to `limit`, found here by trial division.
pub fn counts_primes(receipt: &Receipt, limit: u64) -> bool {
    let count = (2..=limit).filter(|n| (2..=n.isqrt()).all(|divisor| n % divisor != 0)).count();
    receipt.success && receipt.output_hash == keccak256(count.to_string())
}

pub async fn until(holds: impl AsyncFn() -> Result<bool>) {
    let attempt = async || holds().await?.then_some(()).ok_or_else(|| anyhow::anyhow!("it does not hold"));
    eventually(SOON, attempt).await.unwrap();
}

/// Steps an hour on, awaiting the snapshots and closes of those of `projects` whose epochs change, and gives the hour.
pub async fn step(driver: &Driver<'_>, projects: &[&Published]) -> u64 {
    let hour = driver.open_window().await.unwrap().epoch;
    let mut changing = vec![(driver.clone(), hour, 0)];
    for project in projects {
        let hours = project.signed.manifest.consensus.work.epoch_secs.secs() / 3600;
        let starts = hour.is_multiple_of(hours) && hour / hours >= project.first_epoch;
        changing.extend(starts.then(|| (driver.of(project), hour / hours, project.first_epoch)));
    }
    for (driver, epoch, _) in &changing {
        driver.await_snapshot(*epoch).await.unwrap();
    }
    driver.begin_epoch(hour).await.unwrap();
    for (driver, epoch, _) in changing.iter().filter(|(_, epoch, first)| epoch > first) {
        driver.close(epoch - 1).await.unwrap();
    }
    hour
}
