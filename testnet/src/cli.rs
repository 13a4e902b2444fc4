//! The `quorate-testnet` command.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, Parser, Subcommand};
use quorate::{
    api::interfold::Standing,
    cli::print,
    files::read_json,
    process::{block_on, start_logs, stop_signal},
};
use tracing::level_filters::LevelFilter;

use crate::{
    Size, Testnet,
    ciphernodes::{self, Script},
    clock, drill,
    drive::{Driver, Planned},
    feed,
    layout::TESTNET_FILE,
    story,
};

/// A local Quorate network, and a reference Hub and miners for any other
#[derive(Parser)]
#[command(name = "quorate-testnet", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
struct Place {
    /// The testnet's folder
    #[arg(long)]
    dir: PathBuf,
}

#[derive(Args)]
struct Process {
    #[command(flatten)]
    place: Place,
    /// hub, miners, ciphernodes, or a validator such as validator-2
    name: String,
}

#[derive(Args)]
struct Advance {
    #[command(flatten)]
    place: Place,
    /// Epochs to step through
    #[arg(long, default_value_t = 1)]
    epochs: u32,
    /// Tasks to issue in the last of them
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u32).range(0..=100_000))]
    tasks: u32,
    /// How many of the tasks get one wrong vote
    #[arg(long, default_value_t = 0)]
    contested: u32,
    /// Make the Hub overstate one bond in the last epoch's proposal
    #[arg(long)]
    wrong_proposal: bool,
}

#[derive(Args)]
struct Committee {
    #[command(flatten)]
    place: Place,
    /// Make the randomness provider answer after its deadline
    #[arg(long)]
    late_response: bool,
    /// Make party 0 publish nothing, so that party 1 takes over
    #[arg(long)]
    stall_aggregator: bool,
    /// Make the registry seat a losing ticket, which raises an alarm at each validator
    #[arg(long)]
    wrong_committee: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Start a testnet, tell what it does up to a paid reward, and run it until Ctrl-C
    Run {
        /// The testnet's folder [default: a temporary one]
        #[arg(long)]
        dir: Option<PathBuf>,
        #[command(flatten)]
        size: Size,
    },
    /// Start a testnet in the background, and write DIR/testnet.json
    Up {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        size: Size,
    },
    /// Change some bonds, step through epochs and run tasks; exits 1 if a certificate is missing
    Advance(Advance),
    /// Request an Interfold committee and see it through; exits 1 if it gets no certificate
    Committee(Committee),
    /// Kill one process with kill -9
    Stop(Process),
    /// Start one process again
    Start(Process),
    /// Stop every process, and keep the folder
    Down(Place),
    /// Put a testnet of its own through a fault; exits 0 only if every promise held
    Drill(drill::Command),
    #[command(flatten)]
    Feed(feed::Command),
    #[command(hide = true)]
    Ciphernodes { config: PathBuf },
    #[command(hide = true)]
    Clock { dir: PathBuf },
    #[command(hide = true)]
    Worker,
}

pub fn main() -> ExitCode {
    let command = quorate::manual::parse::<Cli>().command;
    if matches!(command, Command::Worker) {
        return quorate_runtime::worker::serve();
    }
    start_logs(LevelFilter::INFO);
    let runs_until_stopped = match &command {
        Command::Feed(command) => command.runs_until_stopped(),
        other => matches!(other, Command::Run { .. } | Command::Ciphernodes { .. } | Command::Clock { .. }),
    };
    // A signal drops the command where it stands, and with it any testnet that it owns.
    let run = async {
        let stop = stop_signal()?;
        tokio::select! {
            result = perform(command) => result,
            () = stop => runs_until_stopped.then_some(()).context("interrupted"),
        }
    };
    match block_on(run) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn perform(command: Command) -> Result<()> {
    match command {
        Command::Run { dir: Some(dir), size } => run(&dir, size).await,
        Command::Run { dir: None, size } => {
            let dir = tempfile::Builder::new().prefix("quorate-testnet-").tempdir()?;
            // After an error, the logs in it are what explains it.
            run(dir.path(), size)
                .await
                .inspect_err(|_| print(format!("The logs are in {}", dir.keep().join("logs").display())))
        }
        Command::Up { place, size } => {
            let (net, owner) = Testnet::up(&place.dir, size, std::env::current_exe()?).await?;
            print(format!("The testnet is up; {} describes it.", net.dir.join(TESTNET_FILE).display()));
            owner.detach()
        }
        Command::Advance(advance) => advance.run().await,
        Command::Committee(committee) => committee.run().await,
        Command::Stop(Process { place, name }) => Testnet::open(&place.dir)?.stop(&name),
        Command::Start(Process { place, name }) => Testnet::open(&place.dir)?.start(&name).await,
        Command::Down(place) => Testnet::down(&place.dir),
        Command::Drill(command) => command.run().await,
        Command::Feed(command) => command.run().await,
        Command::Ciphernodes { config } => ciphernodes::run(read_json("the ciphernodes' config", &config)?).await,
        Command::Clock { dir } => clock::run(&dir).await,
        Command::Worker => unreachable!("a worker starts no runtime"),
    }
}

async fn run(dir: &Path, size: Size) -> Result<()> {
    let (net, _owner) = Testnet::up(dir, size, std::env::current_exe()?).await?;
    story::tell(&net).await?;
    std::future::pending().await
}

impl Committee {
    async fn run(self) -> Result<()> {
        let net = Testnet::open(&self.place.dir)?;
        let stalled_parties = self.stall_aggregator.then_some(0).into_iter().collect();
        let (late_response, wrong_committee) = (self.late_response, self.wrong_committee);
        let script = Script { stalled_parties, late_response, wrong_committee, ..Script::default() };
        let (request, trace) = story::committee::tell(&net, &Driver::new(&net)?, &script).await?;
        print(format!("\nTo see each ticket:\n  {trace}"));
        ensure!(request.state == Standing::Certified, "request {} has no certificate", request.e3_id);
        Ok(())
    }
}

impl Advance {
    async fn run(self) -> Result<()> {
        ensure!(self.contested <= self.tasks, "--contested {} is more than --tasks {}", self.contested, self.tasks);
        let net = Testnet::open(&self.place.dir)?;
        let (driver, mut missing) = (Driver::new(&net)?, Vec::new());
        for step in 1..=self.epochs {
            if self.wrong_proposal && step == self.epochs {
                driver.corrupt_next_proposal().await?;
            }
            let (window, certified) = driver.next_epoch().await?;
            print(format!(
                "epoch {}: {}",
                window.epoch,
                if certified.is_ok() { "snapshot certified" } else { "no snapshot" }
            ));
            missing.extend(certified.err());
            let closed = driver.close(window.epoch - 1).await;
            let outcome = if closed.is_ok() { "rewards and reputation certified" } else { "not closed" };
            print(format!("epoch {}: {outcome}", window.epoch - 1));
            missing.extend(closed.err());
        }
        if self.tasks > 0 {
            missing.extend(self.run_tasks(&net, &driver).await.err());
        }
        if !missing.is_empty() {
            bail!("{}", missing.iter().map(|error| format!("{error:#}")).collect::<Vec<_>>().join("\n"));
        }
        Ok(())
    }

    async fn run_tasks(&self, net: &Testnet, driver: &Driver<'_>) -> Result<()> {
        let issued = driver.run_tasks(&Planned::mix(self.tasks, self.contested)).await?;
        driver.await_rounds(&issued).await?;
        let rounds = driver.rounds(&net.hub, &issued).await?;
        let count = |audited| rounds.iter().filter(|round| round.audited == audited).count();
        let (epoch, audited, fallback) = (driver.epoch().await?, count(Some(true)), count(None));
        print(format!(
            "epoch {epoch}: {} rounds certified, of which {audited} audited and {fallback} run by the validators",
            rounds.len()
        ));
        Ok(())
    }
}
