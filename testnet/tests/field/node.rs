//! A testnet's validator, run as a child of the test under conditions of the test's choosing.

use std::{
    fs::File,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use quorate_proto::{Certificate, ClaimKey};
use quorate_testnet::client::eventually;

use crate::harness::{Net, Running, SOON, TESTNET};

impl Net {
    pub fn log_file(&self, validator: usize) -> PathBuf {
        self.dir.join(format!("logs/child-{validator}.log"))
    }

    /// `setup` is shell code that runs first, in the same process.
    pub async fn run_after(&self, validator: usize, setup: &str, arguments: &[&str]) -> Running {
        self.stop(&format!("validator-{validator}")).unwrap();
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("{setup}\nexec \"$@\""), "sh"]).arg(Path::new(TESTNET).with_file_name("quorate"));
        shell.args(["run", "--config", self.config(validator)]).args(arguments);
        let running = Running(shell.stderr(File::create(self.log_file(validator)).unwrap()).spawn().unwrap());
        eventually(SOON, async || self.status(validator).await).await.unwrap();
        running
    }

    pub async fn gauge(&self, validator: usize, series: &str) -> Result<i64> {
        let (_, text) = self.validators[validator].raw("/metrics").await?;
        text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok()).context(text)
    }

    /// With no words, until it is ready.
    pub async fn await_readiness(&self, validator: usize, obstacle: Option<&str>) {
        let holds = async || {
            let (status, body) = self.validators[validator].raw("/readyz").await?;
            ensure!(obstacle.map_or(status == 200, |words| status == 503 && body.contains(words)), "{status} {body}");
            Ok(())
        };
        eventually(SOON, holds).await.unwrap();
    }

    /// Once it is there and holds.
    pub async fn await_certificate(&self, validator: usize, ClaimKey { kind, subject }: ClaimKey) -> Certificate {
        let path = format!("/v1/certificates/{kind}/{subject}");
        let certificate: Certificate =
            eventually(SOON, async || self.validators[validator].get(&path).await).await.unwrap();
        certificate.verify(self.network.id(), &self.network.validators).unwrap();
        certificate
    }
}
