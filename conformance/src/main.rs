//! Runs known-answer vectors through the code that the node runs. It holds no rule of its own: each group reads a
//! case's input, calls the product, and shapes the answer like the case's `expected`.

mod bls;
mod case;
mod input;
mod interfold;
mod necter;
mod quorate;
mod runtime;
mod suite;

use std::{env, path::Path, process::ExitCode};

use anyhow::{Result, bail, ensure};

use crate::suite::Suite;

fn main() -> ExitCode {
    let finished = match env::args_os().skip(1).collect::<Vec<_>>().as_slice() {
        [command] if command == "worker" => return quorate_runtime::worker::serve(),
        [dir] if !dir.as_encoded_bytes().starts_with(b"-") => run(dir.as_ref()),
        _ => Err(anyhow::anyhow!("usage: quorate-conformance DIR")),
    };
    finished.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn run(dir: &Path) -> Result<ExitCode> {
    ensure!(dir.is_dir(), "{} is not a folder of vectors", dir.display());
    let (mut passed, mut failed) = (0_u64, 0_u64);
    Suite::new(dir)?.run(&mut |name, verdict| match verdict {
        Ok(()) => passed += 1,
        Err(error) => {
            failed += 1;
            println!("{}", format!("FAILED {name}: {error:#}").replace(char::is_control, " "));
        }
    });
    if passed + failed == 0 {
        bail!("{} holds no cases; it should have folders such as necter/ or runtime/", dir.display());
    }
    println!("{passed} passed, {failed} failed");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
