//! `quorate set`: announces the next validator set, and shows how each stands.

mod propose;
mod show;

use anyhow::Result;

use crate::process::block_on;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check the next set's cards, and print the announcement for a multisig or send it from a wallet
    Propose(propose::Propose),
    /// List set 0 and each announced set, with its state
    Show(show::Show),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Propose(propose) => block_on(propose.run()),
            Self::Show(show) => block_on(show.run()),
        }
    }
}
