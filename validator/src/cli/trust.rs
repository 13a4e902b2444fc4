//! What an offline check starts from: the network file, and the handovers since its set.

use std::path::PathBuf;

use anyhow::{Context, Result};
use quorate_proto::{Handovers, Lineage, Network};

use crate::files::read_json;

#[derive(clap::Args)]
pub struct Trust {
    /// The network file
    #[arg(long, env = "QUORATE_NETWORK", value_name = "FILE")]
    network: PathBuf,
    /// The handovers between validator sets, from `quorate export sets`
    #[arg(long, value_name = "FILE")]
    sets: Option<PathBuf>,
}

impl Trust {
    pub fn load(&self) -> Result<(Network, Lineage)> {
        let network: Network = read_json("the network file", &self.network)?;
        let mut lineage = Lineage::from(&network);
        if let Some(path) = &self.sets {
            for handover in read_json::<Handovers>("the handovers", path)?.handovers {
                let refused = || format!("the handover to set {} in {} is refused", handover.set.id(), path.display());
                lineage.follow(&handover).with_context(refused)?;
            }
        }
        Ok((network, lineage))
    }
}
