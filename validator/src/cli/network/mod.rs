//! `quorate network`: founds a network, and checks its file.

mod check;
mod create;
mod deploy;

use std::process::ExitCode;

use anyhow::Result;

use crate::process::block_on;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Deploy the contracts from a wallet; run it again to finish, or to add the verifier
    Deploy(deploy::Deploy),
    /// Build the network file from the deployment and the cards, and print its fingerprint
    Create(create::Create),
    /// Print a network file's fingerprint and compare it with the chain; exits 1 if a check fails
    Check(check::Check),
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::Deploy(deploy) => block_on(deploy.run()).map(|()| ExitCode::SUCCESS),
            Self::Create(create) => create.run().map(|()| ExitCode::SUCCESS),
            Self::Check(check) => check.run(),
        }
    }
}
