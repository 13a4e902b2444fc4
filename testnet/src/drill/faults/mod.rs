//! The drills. Each inflicts its fault, undoes it, and tells what shows that it happened.

mod age;
mod deep_reorg;
mod frozen_peer;
mod full_disk;
mod hub_outage;
mod kills;
mod late_joiner;
mod lossy_network;
mod partition;

use std::{fmt, net::SocketAddrV4, path::Path};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use super::{
    Run,
    machine::{Sandbox, Wan, Weather},
    stage::Stage,
};
use crate::{Size, genesis::Setup};

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Drill {
    /// kill -9 at random moments under load [size: 200 kills]
    Kills,
    /// The disk of a validator's signing log fills up, and then that of its store [size: 6 times]
    FullDisk,
    /// A validator is frozen with SIGSTOP while the others work [size: 90 seconds]
    FrozenPeer,
    /// The network splits in halves, and then loses one validator [size: 90 seconds each]
    Partition,
    /// The Hub is killed with rounds under way, and stays down [size: 6 epochs]
    HubOutage,
    /// A reorg replaces the beacon block of a certified snapshot [size: 100 blocks]
    DeepReorg,
    /// A validator starts far behind, just when the quorum needs it [size: 100 epochs]
    LateJoiner,
    /// Packets between validators take 100 ms, and 5% are lost [size: 16 validators]
    LossyNetwork,
    /// Memory, descriptors and disk must stay flat [size: 1000 epochs]
    Age,
}

impl fmt::Display for Drill {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

impl Drill {
    pub fn size(self, given: Option<u32>) -> Result<u32> {
        let (default, allowed, unit) = match self {
            Self::Kills => (200, 1..=100_000, "kills"),
            Self::FullDisk => (6, 1..=20, "times"),
            Self::FrozenPeer | Self::Partition => (90, 1..=3600, "seconds"),
            // A round is given up a day after its epoch.
            Self::HubOutage => (6, 1..=20, "epochs"),
            // The testnet's anvil keeps the state of 128 blocks.
            Self::DeepReorg => (100, 70..=120, "blocks"),
            // All must be within the default retention.
            Self::LateJoiner => (100, 3..=700, "epochs"),
            Self::LossyNetwork => (16, 4..=100, "validators"),
            Self::Age => (1000, age::FEWEST_EPOCHS..=100_000, "epochs"),
        };
        let size = given.unwrap_or(default);
        ensure!(
            allowed.contains(&size),
            "the --size of {self} is from {} to {} {unit}",
            allowed.start(),
            allowed.end()
        );
        Ok(size)
    }

    pub fn needs_sandbox(self) -> bool {
        matches!(self, Self::FullDisk | Self::Partition | Self::LossyNetwork)
    }

    pub fn retention_days(self) -> u64 {
        if self == Self::Age { age::RETENTION_DAYS } else { 30 }
    }

    /// How the ids of the alarms that it should raise begin.
    pub fn alarm(self) -> Option<&'static str> {
        (self == Self::DeepReorg).then_some("reorg-")
    }

    pub(super) fn prepare(self, run: Run, dir: &Path, sandbox: Option<Sandbox>) -> Result<(Size, Setup, Option<Wan>)> {
        let size = Size { validators: if self == Self::LossyNetwork { run.size } else { 4 }, miners: 12 };
        let weather = match self {
            Self::Partition => Weather::default(),
            Self::LossyNetwork => lossy_network::WEATHER,
            Self::Age => return Ok((size, age::setup()?, None)),
            _ => return Ok((size, Setup::default(), None)),
        };
        let wan = Wan::build(sandbox.context("it needs a sandbox")?, dir, size.validators, weather, run.seed)?;
        // The default is for an endpoint that is paid by the request. All validators share this one, and the cores.
        let settings = vec![format!("--poll-ms={}", 50 * size.validators)];
        Ok((size, Setup { settings, ..wan.setup() }, Some(wan)))
    }

    pub(super) async fn inflict(
        self,
        stage: &Stage<'_>,
        sandbox: Option<Sandbox>,
        wan: Option<&Wan>,
    ) -> Result<String> {
        let (size, wan) = (stage.run.size, wan.context("it needs a network of its own"));
        match self {
            Self::Kills => kills::inflict(stage, size).await,
            Self::FullDisk => full_disk::inflict(stage, sandbox.context("it needs a sandbox")?, size).await,
            Self::FrozenPeer => frozen_peer::inflict(stage, size).await,
            Self::Partition => partition::inflict(stage, wan?, size).await,
            Self::HubOutage => hub_outage::inflict(stage, size).await,
            Self::DeepReorg => deep_reorg::inflict(stage, size).await,
            Self::LateJoiner => late_joiner::inflict(stage, size).await,
            Self::LossyNetwork => lossy_network::inflict(stage, wan?).await,
            Self::Age => age::inflict(stage, size).await,
        }
    }
}

fn api_address(stage: &Stage, validator: usize) -> Result<SocketAddrV4> {
    Ok(stage.net.validators[validator].url.trim_start_matches("http://").parse()?)
}

/// Whether a count on its way to `total` has passed another tenth of it.
fn is_milestone(done: u32, total: u32) -> bool {
    done.is_multiple_of(total.div_ceil(10).min(25))
}
