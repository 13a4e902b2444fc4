//! The `quorate` command.

mod alarm;
mod audit;
mod card;
mod committee;
mod doctor;
mod evidence;
mod explain;
mod export;
mod history;
mod init;
mod interfold;
mod key;
mod key_files;
mod lost_log;
mod necter;
mod network;
mod progress;
mod recover;
mod remote;
mod resync;
mod set;
mod status;
mod survey;
mod trust;
mod verify;

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};
pub(crate) use init::member_card;

use crate::{config::Sources, node, process};

/// The service file tells systemd not to restart after this one.
const KEY_LIVE_ELSEWHERE: u8 = 78;

/// A validator node that certifies Necter's snapshots and rounds, and Interfold's committees, with BLS
#[derive(Parser)]
#[command(name = "quorate", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Create a key, its signing log and a config file
    Init(init::Init),
    /// Deploy a network's contracts, and build and check its network file
    #[command(subcommand)]
    Network(network::Command),
    /// Announce the next validator set, and show how each stands
    #[command(subcommand)]
    Set(set::Command),
    /// Run the validator until SIGTERM or Ctrl-C
    Run(Sources),
    /// Show what a running validator is doing, and why it did not sign
    Status(status::Status),
    /// Check the endpoints, clock, disk, key, Hub and peers, and give a fix for each failure; exits 1 on any
    Doctor(doctor::Doctor),
    /// Export or recover the validator's key
    #[command(subcommand)]
    Key(key::Command),
    /// Move the signing log to another machine, or replace a lost one
    #[command(subcommand)]
    History(history::Command),
    /// Forget the chain's events, so that the next start reads them again; keeps all that was signed or certified
    Resync(Sources),
    /// Check certificates offline; exits 0 if all hold, 1 if one does not, 2 on unusable input
    Verify(verify::Verify),
    /// Write a round, an epoch or the set handovers from a validator to standard output
    #[command(subcommand)]
    Export(export::Command),
    /// Replay a bundle offline; exits 0 if all holds, 1 if a check fails, 2 on unusable input
    Audit(audit::Audit),
    /// Show a slot's draw step by step
    Committee(committee::Draw),
    /// Say why a miner is out of a snapshot, lost reputation or was slashed, or why a round was contested
    Explain(explain::Explain),
    /// List or clear the alarms that keep the node not ready
    #[command(subcommand)]
    Alarm(alarm::Command),
    /// List, save and check evidence against miners, validators and the Hub
    #[command(subcommand)]
    Evidence(evidence::Command),
    /// Trace, list and predict Interfold's committees; needs only an RPC endpoint
    #[command(subcommand)]
    Interfold(interfold::Command),
    /// Check a Necter Hub from its public routes; needs only its URL
    #[command(subcommand)]
    Necter(necter::Command),
    #[command(hide = true)]
    Worker,
}

pub fn main() -> ExitCode {
    let (result, on_error) = match crate::manual::parse::<Cli>().command {
        Command::Worker => return quorate_runtime::worker::serve(),
        Command::Verify(verify) => (verify.run(), ExitCode::from(2)),
        Command::Evidence(command) => (command.run(), ExitCode::from(2)),
        Command::Interfold(command) => (command.run(), ExitCode::from(2)),
        Command::Necter(command) => (command.run(), ExitCode::from(2)),
        Command::Audit(audit) => (audit.run(), ExitCode::from(2)),
        Command::Export(export) => (export.run().map(|()| ExitCode::SUCCESS), ExitCode::FAILURE),
        Command::Committee(draw) => (draw.run().map(|()| ExitCode::SUCCESS), ExitCode::FAILURE),
        Command::Explain(explain) => (explain.run().map(|()| ExitCode::SUCCESS), ExitCode::FAILURE),
        Command::Init(init) => (init.run().map(|()| ExitCode::SUCCESS), ExitCode::FAILURE),
        Command::Doctor(doctor) => (doctor.run(), ExitCode::FAILURE),
        Command::History(command) => (command.run().map(|()| ExitCode::SUCCESS), ExitCode::FAILURE),
        Command::Resync(sources) => (resync::run(sources).map(|()| ExitCode::SUCCESS), ExitCode::FAILURE),
        Command::Key(command) => (command.run().map(|()| ExitCode::SUCCESS), ExitCode::FAILURE),
        Command::Network(command) => (command.run(), ExitCode::from(2)),
        Command::Set(command) => (command.run().map(|()| ExitCode::SUCCESS), ExitCode::FAILURE),
        Command::Run(sources) => (run(sources).map(|()| ExitCode::SUCCESS), ExitCode::FAILURE),
        Command::Status(status) => (status.run().map(|()| ExitCode::SUCCESS), ExitCode::FAILURE),
        Command::Alarm(command) => (command.run().map(|()| ExitCode::SUCCESS), ExitCode::FAILURE),
    };
    result.unwrap_or_else(|error| {
        // An error may quote a file or a reply. Only its own advice starts a new line.
        crate::logs::last_error(&printable(&format!("{error:#}")).replace(" fix: ", "\nfix: "));
        if error.is::<node::KeyLiveElsewhere>() { ExitCode::from(KEY_LIVE_ELSEWHERE) } else { on_error }
    })
}

fn run(sources: Sources) -> Result<()> {
    let config = sources.merged()?.resolve()?;
    crate::logs::start(config.log_level, config.log_format);
    process::block_on(node::run(config))
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(escaped(&serde_json::to_string_pretty(value)?));
    Ok(())
}

/// Control characters, and those that reorder the text around them.
fn drives_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text from a peer, the Hub or a file must not drive the terminal.
fn printable(text: &str) -> String {
    text.replace(drives_terminal, " ")
}

/// The same JSON, with the escapes that the format allows and does not require.
fn escaped(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for c in json.chars() {
        match c >= ' ' && drives_terminal(c) {
            true => text.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => text.push(c),
        }
    }
    text
}
