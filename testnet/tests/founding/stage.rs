//! A plain anvil, and parties that each have a folder, some variables and a shell.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use alloy_primitives::{Address, U256};
use anyhow::{Context, Result, ensure};
use quorate_chain::{Rpc, dev::DevChain};
use quorate_testnet::{client::eventually, keys};
use rand::seq::SliceRandom;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;
use tempfile::TempDir;

/// 19:00 UTC on 2027-01-04. A set that is announced two hours later waits little over its two days.
const GENESIS: u64 = 1_799_089_200;
/// Only bounds a failure.
const SOON: Duration = Duration::from_secs(90);

pub async fn until<T>(attempt: impl AsyncFnMut() -> Result<T>) -> T {
    eventually(SOON, attempt).await.unwrap()
}

/// Fields drop in order: anvil stops before its folder goes.
pub struct Stage {
    _anvil: Running,
    pub chain: DevChain,
    pub rpc_url: String,
    pub shared: PathBuf,
    /// Each keeps other tests off its address.
    claims: Vec<TcpListener>,
    dir: TempDir,
}

#[derive(Clone)]
pub struct Party {
    pub dir: PathBuf,
    variables: Vec<(&'static str, String)>,
}

/// A shell in a process group of its own, which is killed when this is dropped.
pub struct Running {
    child: Child,
    log: PathBuf,
}

fn claim_address() -> TcpListener {
    let mut hosts: Vec<u8> = (2..=254).collect();
    hosts.shuffle(&mut rand::rng());
    hosts.into_iter().find_map(|host| TcpListener::bind((Ipv4Addr::new(127, 0, 0, host), 7069)).ok()).unwrap()
}

impl Stage {
    pub async fn new() -> Self {
        let (dir, claim) = (tempfile::tempdir().unwrap(), claim_address());
        let (ip, shared) = (claim.local_addr().unwrap().ip(), dir.path().join("shared"));
        fs::create_dir(&shared).unwrap();
        let found = Command::new("bash").args(["-c", include_str!("../../../scripts/anvil.sh")]).output().unwrap();
        let anvil = String::from_utf8(found.stdout).unwrap();
        let host = Party::new(dir.path().join("anvil"));
        let anvil = host.start(&format!("'{}' --host {ip} --timestamp {GENESIS} --quiet", anvil.trim()));
        let rpc_url = format!("http://{ip}:8545");
        let chain = DevChain::new(Rpc::new(&rpc_url.parse().unwrap()).unwrap());
        // From here on each block takes 12 s, whatever the wall clock does.
        until(async || Ok(chain.mine(1, 12).await?)).await;
        Self { _anvil: anvil, chain, rpc_url, shared, claims: vec![claim], dir }
    }

    pub fn party(&self, name: &str) -> Party {
        let party = Party::new(self.dir.path().join(name));
        party.with("SHARED", self.shared.display()).with("QUORATE_RPC_URL", &self.rpc_url)
    }

    /// On a loopback address of its own.
    pub fn host(&mut self, name: &str) -> Party {
        self.claims.push(claim_address());
        self.party(name).with("IP", self.claims.last().unwrap().local_addr().unwrap().ip())
    }

    /// With a keystore that holds ether, and that anvil cannot sign for.
    pub async fn deployer(&self) -> (Party, Address) {
        let party = self.party("deployer");
        let [address] = keys::create(&party.dir.join("funded"), ["wallet"]).unwrap();
        self.chain.set_ether(address, U256::from(10_u128.pow(19))).await.unwrap();
        (party.with("WALLET", "funded/wallet.json").with("OWNER", address), address)
    }

    pub fn shared_json(&self, name: &str) -> Value {
        serde_json::from_slice(&fs::read(self.shared.join(name)).unwrap()).unwrap()
    }

    pub async fn now(&self) -> u64 {
        self.chain.rpc().head().await.unwrap().timestamp
    }
}

impl Party {
    fn new(dir: PathBuf) -> Self {
        fs::create_dir(&dir).unwrap();
        Self { dir, variables: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.variables.push((name, value.to_string()));
        self
    }

    pub fn variable(&self, name: &str) -> &str {
        &self.variables.iter().rfind(|(known, _)| *known == name).unwrap().1
    }

    pub fn variable_names(&self) -> impl Iterator<Item = &'static str> {
        self.variables.iter().map(|(name, _)| *name)
    }

    pub fn start(&self, script: &str) -> Running {
        let binaries = Path::new(env!("CARGO_BIN_EXE_quorate-testnet")).parent().unwrap();
        let log = self.dir.with_extension(format!("{:08x}.log", rand::random::<u32>()));
        let output = File::create(&log).unwrap();
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", script]).current_dir(&self.dir).process_group(0).env_clear();
        bash.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
        bash.envs(self.variables.clone()).stdin(Stdio::null()).stdout(output.try_clone().unwrap()).stderr(output);
        Running { child: bash.spawn().unwrap(), log }
    }

    pub async fn run(&self, script: &str) -> String {
        self.start(script).finish(0).await
    }

    pub async fn json(&self, script: &str) -> Value {
        serde_json::from_str(&self.run(script).await).unwrap()
    }

    pub async fn refuses(&self, script: &str, code: i32, reason: &str) {
        assert_says(&self.start(script).finish(code).await, reason);
    }
}

impl Running {
    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Returns all that it printed.
    pub async fn finish(mut self, code: i32) -> String {
        let status = until(async || self.child.try_wait()?.context("it is still running")).await;
        let output = fs::read_to_string(&self.log).unwrap();
        assert_eq!(status.code(), Some(code), "{output}");
        output
    }

    pub fn has_said(&self, text: &str) -> Result<()> {
        ensure!(fs::read_to_string(&self.log)?.contains(text), "it has not said {text:?}");
        Ok(())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.is_running() {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
        if std::thread::panicking() {
            let text = fs::read_to_string(&self.log).unwrap_or_default();
            let lines: Vec<_> = text.lines().collect();
            println!("--- {}\n{}", self.log.display(), lines[lines.len().saturating_sub(15)..].join("\n"));
        }
    }
}

#[track_caller]
pub fn assert_says(output: &str, text: &str) {
    assert!(output.contains(text), "{text:?} is not in:\n{output}");
}
