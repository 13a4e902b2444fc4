//! `quorate-testnet drill`: puts a testnet of its own through one fault, and ends with the verdict that all share.

mod faults;
mod load;
mod machine;
mod stage;
mod verdict;

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use quorate::{
    cli::print,
    files::{read_json, write_json},
};

use self::{faults::Drill, machine::Sandbox, stage::Stage, verdict::Verdict};
use crate::{
    Testnet,
    genesis::{Programs, Setup},
    testnet::require_unused,
};

const VERDICT_FILE: &str = "verdict.json";

#[derive(clap::Args)]
pub struct Command {
    name: Drill,
    /// How much of the fault; each drill gives its unit and its default
    #[arg(long, value_name = "N")]
    size: Option<u32>,
    /// Picks the victims, moments, tasks and lost packets [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// A folder for the testnet, which is kept [default: a temporary one, kept unless all holds]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Print the verdict as JSON
    #[arg(long)]
    json: bool,
    /// Set by the drill when it starts itself in new namespaces, to those that it left.
    #[arg(long, hide = true, requires_all = ["dir", "seed"])]
    left: Option<String>,
}

/// One run's choices.
#[derive(Clone, Copy)]
struct Run {
    drill: Drill,
    size: u32,
    seed: u64,
    started: Instant,
}

/// Says where the logs are, however the drill is cut short.
struct Logs(PathBuf);

impl Drop for Logs {
    fn drop(&mut self) {
        if self.0.exists() {
            eprintln!("The logs are in {}", self.0.display());
        }
    }
}

impl Command {
    pub async fn run(self) -> Result<()> {
        let (size, seed) = (self.name.size(self.size)?, self.seed.unwrap_or_else(|| rand::random::<u32>().into()));
        let run = Run { drill: self.name, size, seed, started: Instant::now() };
        if let (Some(left), Some(dir)) = (&self.left, &self.dir) {
            return run.perform(dir, Some(Sandbox::enter(left)?)).await;
        }
        // A sandbox has no network, so anvil is fetched first.
        Programs::find(std::env::current_exe()?)?;
        let unshare = run.drill.needs_sandbox().then(machine::Unshare::find).transpose()?;
        let dir = match &self.dir {
            Some(dir) => std::path::absolute(dir)?,
            None => tempfile::Builder::new().prefix("quorate-drill-").tempdir()?.keep(),
        };
        require_unused(&dir)?;
        let _logs = Logs(dir.join("logs"));
        run.say(format!("drill {} --size {size} --seed {seed}, in {}", run.drill, dir.display()));
        match unshare {
            Some(unshare) => {
                let words = format!("drill {} --size {size} --seed {seed} --dir", run.drill);
                unshare.run_self(words.split(' ').map(AsRef::as_ref).chain([dir.as_os_str()])).await?;
            }
            None => run.perform(&dir, None).await?,
        }
        let verdict: Verdict = read_json("the verdict", &dir.join(VERDICT_FILE))?;
        print(if self.json { serde_json::to_string_pretty(&verdict)? } else { verdict.to_string() });
        ensure!(verdict.held, "the drill failed");
        if self.dir.is_none() {
            std::fs::remove_dir_all(&dir).with_context(|| format!("cannot remove {}", dir.display()))?;
        }
        Ok(())
    }
}

impl Run {
    async fn perform(self, dir: &Path, sandbox: Option<Sandbox>) -> Result<()> {
        let (size, setup, wan) = self.drill.prepare(self, dir, sandbox)?;
        let setup = Setup { has_light_keystores: true, ..setup };
        let (net, _owner) = Testnet::up_with(dir, size, &setup, std::env::current_exe()?).await?;
        self.say(format!("anvil, a Hub, {} miners and {} validators are up", size.miners, size.validators));
        let stage = Stage::new(self, &net)?;
        let fault = self.drill.inflict(&stage, sandbox, wan.as_ref()).await;
        write_json(&dir.join(VERDICT_FILE), &verdict::reach(&stage, fault).await)
    }

    fn say(&self, text: impl std::fmt::Display) {
        // A terminal that has gone is no reason to fail.
        let line = format!("{:>5} s  {text}\n", self.started.elapsed().as_secs());
        let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
    }
}
