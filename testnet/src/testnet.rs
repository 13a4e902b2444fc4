//! A testnet in a folder: bringing it up and down, and stopping and starting its processes.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use quorate::{
    files::{read_json, write_json},
    node::NodeStatus,
};
use quorate_chain::{Rpc, dev::DevChain, interfold::dev::DevInterfold};

use crate::{
    ciphernodes,
    client::{Api, eventually},
    genesis::{Programs, Setup, found},
    hub::Activity,
    layout::{Description, MINERS_DIR, MinerKeys, TESTNET_FILE},
    miners::Folder,
    processes::{Processes, open_lock},
};

pub(crate) const OWNER_LOCK: &str = "owner.lock";
const START_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Size {
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..=100))]
    pub validators: u32,
    #[arg(long, default_value_t = 12, value_parser = clap::value_parser!(u32).range(0..=5000))]
    pub miners: u32,
}

pub struct Testnet {
    pub dir: PathBuf,
    pub description: Description,
    pub chain: DevChain,
    pub hub: Api,
    pub miners: Api,
    pub ciphernodes: Api,
    pub validators: Vec<Api>,
    pub(crate) processes: Processes,
}

/// Stops the testnet when dropped. If this process dies instead, the clock sees the lock go and stops it.
pub struct Owner {
    processes: Option<Processes>,
    _lock: File,
}

impl Owner {
    /// Leaves the testnet running.
    pub fn detach(mut self) -> Result<()> {
        self.processes.take().map_or(Ok(()), |processes| Ok(fs::remove_file(processes.run_file(OWNER_LOCK))?))
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.processes.as_ref().map(|processes| processes.stop_all(None)) {
            eprintln!("error: {error:#}");
        }
    }
}

pub(crate) fn require_unused(dir: &Path) -> Result<()> {
    let taken = ["run", TESTNET_FILE, "network.json", "hub", "miners", "ciphernodes", "validator-0"]
        .iter()
        .any(|name| dir.join(name).exists());
    ensure!(
        !taken,
        "{} holds a testnet already, and a chain does not outlive `down`\nfix: use a new --dir",
        dir.display()
    );
    Ok(())
}

/// Waits for `ready`, but not for a process that has exited.
pub(crate) async fn until_ready<T>(
    processes: &Processes,
    name: &str,
    mut ready: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let attempt = async || match processes.check(name) {
        Ok(()) => ready().await.map(Ok),
        Err(exited) => Ok(Err(exited)),
    };
    eventually(START_PATIENCE, attempt).await.with_context(|| format!("{name} is not ready"))?
}

impl Testnet {
    /// `program` is the `quorate-testnet` binary. Returns once every process is ready and connected.
    pub async fn up(dir: &Path, size: Size, program: PathBuf) -> Result<(Self, Owner)> {
        Self::up_with(dir, size, &Setup::default(), program).await
    }

    pub(crate) async fn up_with(dir: &Path, size: Size, setup: &Setup, program: PathBuf) -> Result<(Self, Owner)> {
        let dir = std::path::absolute(dir)?;
        require_unused(&dir)?;
        let programs = Programs::find(program)?;
        fs::create_dir_all(dir.join("run")).with_context(|| format!("cannot create {}", dir.display()))?;
        let processes = Processes::new(&dir);
        let lock = open_lock(&processes.run_file(OWNER_LOCK))?;
        lock.lock()?;
        let owner = Owner { processes: Some(processes.clone()), _lock: lock };
        processes.add("clock", &[&programs.testnet, &"clock", &dir])?;
        write_json(&dir.join(TESTNET_FILE), &found(&dir, size, setup, &programs, &processes).await?)?;

        let testnet = Self::open(&dir)?;
        for name in testnet.description.validators.iter().map(|validator| validator.name.as_str()).chain([
            "hub",
            "miners",
            "ciphernodes",
        ]) {
            testnet.until_connected(name).await?;
        }
        Ok((testnet, owner))
    }

    pub fn open(dir: &Path) -> Result<Self> {
        let dir = std::path::absolute(dir)?;
        let description: Description = read_json("the testnet's description", &dir.join(TESTNET_FILE))?;
        Ok(Self {
            chain: DevChain::new(Rpc::new(&description.chain_rpc.parse()?)?),
            hub: Api::new(&description.hub)?,
            miners: Api::new(&description.miners)?,
            ciphernodes: Api::new(&description.ciphernodes)?,
            validators: description
                .validators
                .iter()
                .map(|validator| Api::new(&validator.api))
                .collect::<Result<_>>()?,
            processes: Processes::new(&dir),
            description,
            dir,
        })
    }

    pub fn down(dir: &Path) -> Result<()> {
        ensure!(dir.join("run").exists(), "there is no testnet in {}", dir.display());
        Processes::new(dir).stop_all(None)
    }

    /// `kill -9`.
    pub fn stop(&self, name: &str) -> Result<()> {
        ensure!(name != "anvil", "anvil keeps the chain in memory, so it stops only with `down`");
        self.processes.kill(name)
    }

    pub async fn start(&self, name: &str) -> Result<()> {
        ensure!(self.is_running("anvil"), "the testnet is down, and its chain is gone\nfix: run `up` with a new --dir");
        self.processes.start(name)?;
        self.until_connected(name).await
    }

    pub fn is_running(&self, name: &str) -> bool {
        self.processes.is_running(name)
    }

    pub fn miner_keys(&self) -> Result<Vec<MinerKeys>> {
        Folder::open(&self.dir.join(MINERS_DIR))?.miners()
    }

    pub async fn hub_activity(&self) -> Result<Activity> {
        self.hub.get("/testnet/activity").await
    }

    pub async fn ciphernode_activity(&self) -> Result<ciphernodes::Activity> {
        self.ciphernodes.get("/activity").await
    }

    pub fn interfold(&self) -> DevInterfold {
        DevInterfold { chain: self.chain.clone(), deployment: self.description.interfold }
    }

    /// Until the process has caught up with the chain and reached the others that are running.
    async fn until_connected(&self, name: &str) -> Result<()> {
        let validators = &self.description.validators;
        let ready = async || {
            if let Some(index) = validators.iter().position(|validator| validator.name == name) {
                let status: NodeStatus = self.validators[index].get("/v1/node").await?;
                let has_caught_up = status.duties.head.is_some() && status.duties.interfold.is_some();
                ensure!(has_caught_up, "{}", status.not_ready.join("; "));
                let running = validators.iter().filter(|validator| self.is_running(&validator.name)).count();
                // A peer that is frozen or cut off must not keep `start` from returning.
                let waited = status.uptime_secs >= 10;
                ensure!(status.duties.peers.len() + 1 >= running || waited, "it has not reached all its peers");
            } else if matches!(name, "hub" | "miners") && self.is_running("hub") {
                let connected = self.hub_activity().await?.miner_hosts > 0;
                ensure!(connected || !self.is_running("miners") && name == "hub", "the miners are not connected");
            } else if name == "ciphernodes" {
                self.ciphernode_activity().await?;
            }
            Ok(())
        };
        until_ready(&self.processes, name, ready).await
    }
}
