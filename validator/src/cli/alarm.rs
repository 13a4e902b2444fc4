//! `quorate alarm`: works on the data folder, whether or not the node is running.

use anyhow::{Result, ensure};

use super::{print, print_json, printable};
use crate::{alarms::Alarms, config::Sources};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show the alarms
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        sources: Sources,
    },
    /// Clear alarms, once you know their cause
    Clear {
        /// The alarms to clear [default: all of them, each printed as it goes]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
        #[command(flatten)]
        sources: Sources,
    },
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::List { json: true, sources } => print_json(&alarms(sources)?.list()?)?,
            Self::List { sources, .. } => {
                let raised = alarms(sources)?.list()?;
                raised.iter().for_each(|alarm| print(printable(&format!("{}  {}", alarm.id, alarm.message))));
                if raised.is_empty() {
                    print("no alarms");
                }
            }
            Self::Clear { ids, sources } => {
                let alarms = alarms(sources)?;
                let raised = alarms.list()?;
                let ids: Vec<_> = ids.iter().map(|id| id.trim().to_lowercase()).collect();
                for id in &ids {
                    let known = raised.iter().any(|alarm| alarm.id == *id);
                    ensure!(known, "there is no alarm {id:?}\nfix: `quorate alarm list` shows their ids");
                }
                for alarm in raised.iter().filter(|alarm| ids.is_empty() || ids.contains(&alarm.id)) {
                    alarms.clear(alarm)?;
                    print(printable(&format!("cleared {}  {}", alarm.id, alarm.message)));
                }
            }
        }
        Ok(())
    }
}

fn alarms(sources: Sources) -> Result<Alarms> {
    let data_dir = sources.merged()?.data_dir()?;
    // Otherwise a mistyped folder would read as "no alarms".
    ensure!(data_dir.signing_log().exists(), "{} is not a validator's data folder", data_dir.0.display());
    Ok(Alarms::new(&data_dir))
}
