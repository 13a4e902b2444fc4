//! `quorate history`: moves a signing log between machines, or replaces a lost one.
//!
//! A log starts to sign only from a history that is known to be whole: the last export of a log that then stopped,
//! or a floor past all that the key can have signed.

use std::{
    fs,
    path::{Path, PathBuf},
};

use alloy_primitives::B256;
use anyhow::{Context, Result, bail, ensure};
use quorate_proto::{Network, Version, bls::PublicKeyBytes};
use quorate_storage::{Db, History, LogTransfer, Standing};

use super::{lost_log, print};
use crate::{
    config::{Options, Sources, required},
    files,
    keys::{self, KeyLock},
    process::{block_on, date, unix_time},
};

/// An older file is more likely a leftover of a finished move than part of one.
const MOVE_WINDOW_SECS: u64 = 24 * 3600;
/// About 20 million claims.
const MAX_HISTORY_BYTES: usize = 4 << 30;
const START_AFRESH: &str = "stop this key everywhere and run `quorate history init`";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the signing log to a file for another machine, and stop this copy from ever signing again
    Export {
        /// The file to create
        file: PathBuf,
        /// Let this copy go on signing. The file can then be merged into a working log, but cannot start one
        #[arg(long)]
        keep_signing: bool,
        #[command(flatten)]
        sources: Sources,
    },
    /// Merge an exported file into the signing log, or start the log from it
    Import {
        /// From `quorate history export`
        file: PathBuf,
        #[command(flatten)]
        sources: Sources,
    },
    /// After a lost or rolled-back log, refuse all that the key may have signed; stop the key everywhere first
    Init(Sources),
}

/// A key's log, while no node can run with that key.
struct Place {
    log: PathBuf,
    key: PublicKeyBytes,
    network: Network,
    network_id: B256,
    _lock: KeyLock,
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Export { file, keep_signing, sources } => Place::of(&sources.merged()?)?.export(&file, keep_signing),
            Self::Import { file, sources } => Place::of(&sources.merged()?)?.import(&file),
            Self::Init(sources) => {
                let options = sources.merged()?;
                block_on(Place::of(&options)?.init(options))
            }
        }
    }
}

impl Place {
    fn of(options: &Options) -> Result<Self> {
        let keystore = required("keystore", options.keystore.as_ref())?;
        let network: Network = files::read_json("the network file", required("network", options.network.as_ref())?)?;
        Ok(Self {
            log: options.data_dir()?.signing_log(),
            key: keys::public_key(keystore)?,
            network_id: network.id(),
            network,
            _lock: KeyLock::take(keystore)?,
        })
    }

    fn export(&self, file: &Path, keep_signing: bool) -> Result<()> {
        ensure!(!file.exists(), "{} exists already\nfix: name a new file", file.display());
        let mut log = LogTransfer::open(&self.log, self.key, self.network_id)?;
        // A file that cannot be written must show before the log stops, and the log must stop before the file exists.
        files::write(file, "")?;
        if !keep_signing {
            log.retire(unix_time())?;
        }
        let history = log.history()?;
        write_history(file, &history)?;
        print(format!("Wrote {} claims to {}.", history.signed.len(), file.display()));
        print(match history.moved {
            Some(moved) => format!(
                "This copy will not sign again. On the new machine, run `quorate history import` before {}.",
                date(moved.at.saturating_add(MOVE_WINDOW_SECS))
            ),
            None => "This copy goes on signing, so the file is no backup: it cannot start a log.".into(),
        });
        Ok(())
    }

    fn import(&self, file: &Path) -> Result<()> {
        let mut history: History = files::read_json_up_to("the history", file, MAX_HISTORY_BYTES)?;
        let refused = || format!("the history {} is refused, and nothing was changed", file.display());
        self.require_own(&history).with_context(refused)?;
        if !Db::exists(&self.log) {
            require_whole(&history, Standing::Blank).with_context(refused)?;
        }
        let mut log = self.open_or_create()?;
        require_whole(&history, log.standing()?).with_context(refused)?;
        let merged = log.merge(&history)?;
        print(format!("Merged {} claims, of which {} are new.", history.signed.len(), merged.new_claims));
        if merged.conflicts > 0 {
            print(format!(
                "{} subjects have two digests, so this key has run in two places. It will sign neither.",
                merged.conflicts
            ));
        }
        // Once this log has signed, the file is out of date and must not start another.
        if history.moved.take().is_some() && !(file.is_file() && write_history(file, &history).is_ok()) {
            print("The file could not be marked as used.");
        }
        print("The node may run here. Delete every copy of the file.");
        Ok(())
    }

    async fn init(self, options: Options) -> Result<()> {
        let (floor, barred) = lost_log::reach(&options.resolve()?, &self.network).await?;
        let (bls_public_key, network_id) = (self.key, self.network_id);
        let history =
            History { v: Version, bls_public_key, network_id, moved: None, floor, barred, signed: Vec::new() };
        let floor = self.open_or_create()?.merge(&history)?.floor;
        print(format!(
            "The node may run. It signs nothing for an epoch or a request that begins before {} ({floor}).",
            date(floor)
        ));
        if !history.barred.is_empty() {
            let sets = history.barred.len();
            print(format!("Nor will it sign the handover to the {sets} announced sets; the other validators must."));
        }
        Ok(())
    }

    fn require_own(&self, history: &History) -> Result<()> {
        let (key, network_id) = (history.bls_public_key, history.network_id);
        ensure!(key == self.key, "it is of the key {key}, not {}\nfix: export this key's log", self.key);
        ensure!(
            network_id == self.network_id,
            "it is of the network {network_id}, not {}\nfix: use the same network file on both machines",
            self.network_id
        );
        Ok(())
    }

    fn open_or_create(&self) -> Result<LogTransfer> {
        fs::create_dir_all(&self.log).with_context(|| format!("cannot create {}", self.log.display()))?;
        Ok(LogTransfer::open_or_create(&self.log, self.key, self.network_id)?)
    }
}

/// Whether a log in this standing knows all that the key has signed once it has `history` too.
fn require_whole(history: &History, standing: Standing) -> Result<()> {
    match (standing, history.moved) {
        (Standing::Signing, _) => Ok(()),
        (_, None) => bail!(
            "it was imported before, or its log went on signing, so it may be out of date\n\
             fix: export again where the key ran last, without --keep-signing; if that log is lost, {START_AFRESH}"
        ),
        (Standing::Moved(left), Some(moved)) if moved.number <= left.number => bail!(
            "it is no newer than this log's own export, and another machine may have signed since\n\
             fix: export on that machine and import that file; if there is none, {START_AFRESH}"
        ),
        (_, Some(moved)) if unix_time().saturating_sub(moved.at) > MOVE_WINDOW_SECS => bail!(
            "its log stopped on {}, over a day ago, and the key may have signed since\nfix: {START_AFRESH}",
            date(moved.at)
        ),
        _ => Ok(()),
    }
}

fn write_history(file: &Path, history: &History) -> Result<()> {
    files::write(file, &(serde_json::to_string(history)? + "\n"))
}
