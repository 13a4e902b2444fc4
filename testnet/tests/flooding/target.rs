//! Validator 0 under a limit of 256 descriptors, with validator 3 stopped, so that no certificate forms without it.

use std::{
    cell::Cell,
    fs::{self, File},
    path::Path,
    process::Command,
    time::Duration,
};

use anyhow::ensure;
use quorate_proto::Certificate;
use quorate_testnet::{
    client::eventually,
    drive::{Driver, Planned},
    hub::TaskView,
};
use tokio::time::sleep;

use crate::harness::{Net, Running, SOON, TESTNET, until};

/// Of the 256. The rest are for what the test does not use up: workers, table files and more peers.
const MOST_DESCRIPTORS: usize = 128;

pub struct Target {
    process: Running,
    pub net: Net,
}

/// How much a flood has sent so far.
#[derive(Default)]
pub struct Sent(Cell<u64>);

impl Sent {
    pub fn add(&self, more: u64) {
        self.0.set(self.0.get() + more);
    }
}

impl Target {
    pub async fn up() -> Self {
        let net = Net::up().await;
        ["validator-0", "validator-3"].into_iter().for_each(|name| net.stop(name).unwrap());
        let mut command = Command::new("sh");
        command.args(["-c", "ulimit -n 256 && exec \"$@\"", "sh"]).arg(Path::new(TESTNET).with_file_name("quorate"));
        command.args(["run", "--config", net.config(0)]).stderr(File::create(net.dir.join("logs/target.log")).unwrap());
        let process = Running(command.spawn().unwrap());
        until(async || Ok(net.status(0).await?.duties.peers.len() == 2)).await;
        Self { process, net }
    }

    /// Where peers dial it.
    pub fn address(&self) -> &str {
        let id = quorate_p2p::peer_id(&self.net.identity(0).node_key().public_key()).unwrap().to_string();
        self.net.network.peers.iter().find(|address| address.ends_with(&id)).unwrap()
    }

    /// A snapshot, and rounds of which one is contested.
    pub async fn certify(&self, driver: &Driver<'_>, more: &[Planned]) -> Vec<TaskView> {
        let (window, certified) = driver.next_epoch().await.unwrap();
        certified.unwrap();
        let issued = driver.run_tasks(&[&Planned::mix(3, 1), more].concat()).await.unwrap();
        driver.await_rounds(&issued).await.unwrap();
        let snapshot = format!("/v1/committees/{}/{}", self.net.project, window.epoch);
        let rounds = issued.iter().map(|task| format!("/v1/explorer/rounds/{}", task.round_id));
        for path in rounds.chain([snapshot]) {
            let served: serde_json::Value = self.net.validators[1].get(&path).await.unwrap();
            let certificate: Certificate = serde_json::from_value(served["certificate"].clone()).unwrap();
            certificate.verify(self.net.network.id(), &self.net.network.validators).unwrap();
            assert_eq!(certificate.signers, [0, 1, 2], "{path}");
        }
        issued
    }

    /// Certifies an epoch once the flood is a tenth of the way to `enough`, and another once it is there. Meanwhile the
    /// resident memory may grow by `most_mib`.
    pub async fn withstands(&self, enough: u64, most_mib: u64, flood: impl AsyncFnOnce(&Sent)) {
        let (sent, driver, descriptors) = (Sent::default(), self.net.driver(), Cell::new(0));
        let before = self.mebibytes("VmRSS");
        // The peak would otherwise be that of unlocking the key.
        fs::write(self.proc("clear_refs"), "5").unwrap();
        let story = async {
            for due in [enough / 10, enough] {
                let is_due = async || {
                    ensure!(sent.0.get() >= due, "the flood has sent {} of {due}", sent.0.get());
                    Ok(())
                };
                eventually(3 * SOON, is_due).await.unwrap();
                self.certify(&driver, &[]).await;
            }
        };
        let watch = async {
            loop {
                descriptors.set(fs::read_dir(self.proc("fd")).unwrap().count().max(descriptors.get()));
                sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::select! {
            () = story => {}
            () = watch => {}
            () = flood(&sent) => panic!("the flood ended"),
        }
        let (peak, descriptors) = (self.mebibytes("VmHWM"), descriptors.get());
        println!("{} sent; {before} MiB before and {peak} MiB at most; {descriptors} descriptors", sent.0.get());
        assert!(peak <= before + most_mib, "{before} MiB grew to {peak} MiB");
        assert!(descriptors <= MOST_DESCRIPTORS, "{descriptors} descriptors");
    }

    fn proc(&self, file: &str) -> String {
        format!("/proc/{}/{file}", self.process.0.id())
    }

    fn mebibytes(&self, name: &str) -> u64 {
        let status = fs::read_to_string(self.proc("status")).unwrap();
        let line = status.lines().find(|line| line.starts_with(name)).expect("the validator has exited");
        line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap() >> 10
    }
}

/// Its submission and its bundle are too large to vanish into a socket's buffers.
pub fn bulky_task() -> Planned {
    Planned { input: "7".repeat(1_000_000), ..Planned::count_primes(0) }
}
