//! `quorate key`.

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Rebuild both keystores from the mnemonic; never a signing log
    Recover(Box<super::recover::Recover>),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Recover(recover) => recover.run(),
        }
    }
}
