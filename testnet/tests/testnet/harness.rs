use std::{
    ops::Deref,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    time::Duration,
};

use alloy_primitives::B256;
use anyhow::{Result, ensure};
use quorate::{api::rounds::Round, files::read_json, node::NodeStatus};
use quorate_proto::{Certificate, ClaimKey, Network};
use quorate_rules::necter::{canon::Canonical, keys::Endorsement, receipt::Receipt, snapshot::Snapshot};
use quorate_testnet::{
    Owner, Size, Testnet,
    client::{Api, eventually},
    drive::Driver,
    hub::TaskView,
};
use serde::Deserialize;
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
                alloy_primitives::keccak256([exec_hash, round.summary.receipt_hash.unwrap()].concat())
            }
        };
        assert_eq!(
            certificate.claim,
            ClaimKey::round(self.project, task.epoch, task.seq.into()).claim(task.epoch * 3600, digest)
        );
        round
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
    receipt.success && receipt.output_hash == alloy_primitives::keccak256(count.to_string())
}

pub async fn until(holds: impl AsyncFn() -> Result<bool>) {
    let attempt = async || holds().await?.then_some(()).ok_or_else(|| anyhow::anyhow!("it does not hold"));
    eventually(SOON, attempt).await.unwrap();
}
