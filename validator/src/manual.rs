//! What both binaries say about themselves: their version, shell completions and man pages.

use std::{io::Write, path::PathBuf, sync::OnceLock};

use clap::{Command, FromArgMatches, Parser, Subcommand};

static VERSION: OnceLock<&str> = OnceLock::new();

/// Only a binary knows its commit, so that a commit rebuilds no library.
pub fn set_version(version: &'static str) {
    VERSION.get_or_init(|| version);
}

pub fn version() -> &'static str {
    VERSION.get().copied().unwrap_or(env!("CARGO_PKG_VERSION"))
}

#[derive(Subcommand)]
enum Manual {
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command
    #[command(hide = true)]
    ManPages { dir: PathBuf },
}

/// Parses the arguments as `C`. Like `--help`, the commands that this adds end the process.
pub fn parse<C: Parser>() -> C {
    let mut command = Manual::augment_subcommands(C::command().version(version()));
    let matches = command.clone().get_matches();
    if !matches.subcommand_name().is_some_and(Manual::has_subcommand) {
        return C::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    }
    let manual = Manual::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    if let Err(error) = manual.write(&mut command) {
        eprintln!("error: cannot write the manual: {error}");
        std::process::exit(1);
    }
    std::process::exit(0)
}

impl Manual {
    fn write(self, command: &mut Command) -> std::io::Result<()> {
        match self {
            Self::Completions { shell } => {
                // The generator panics on a closed pipe.
                let (name, mut script) = (command.get_name().to_owned(), Vec::new());
                clap_complete::generate(shell, command, name, &mut script);
                std::io::stdout().write_all(&script)
            }
            Self::ManPages { dir } => {
                std::fs::create_dir_all(&dir)?;
                clap_mangen::generate_to(command.clone(), dir)
            }
        }
    }
}
