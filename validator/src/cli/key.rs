//! `quorate key`.

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the validator's public card, for the network file or a later set
    Export(super::card::Export),
    /// Rebuild both keystores from the mnemonic; never a signing log
    Recover(Box<super::recover::Recover>),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Export(export) => export.run(),
            Self::Recover(recover) => recover.run(),
        }
    }
}
