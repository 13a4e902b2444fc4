//! `quorate verify`: checks certificates against a network file, offline.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use quorate_proto::{Certificate, Lineage, Network};
use serde_json::json;

use super::{print, print_json, printable};
use crate::files::read_json;

#[derive(clap::Args)]
pub struct Verify {
    /// The network file
    #[arg(long, env = "QUORATE_NETWORK", value_name = "FILE")]
    network: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[arg(required = true, value_name = "CERTIFICATE.json")]
    certificates: Vec<PathBuf>,
}

impl Verify {
    pub fn run(self) -> Result<ExitCode> {
        let network: Network = read_json("the network file", &self.network)?;
        let set = &network.validators;
        let read = self.certificates.iter().map(|path| read_json("the certificate", path));
        let certificates: Vec<Certificate> = read.collect::<Result<_>>()?;
        let mut verifier = Lineage::from(&network);
        let results: Vec<_> = certificates.iter().map(|certificate| verifier.verify(certificate)).collect();
        let checked = self.certificates.iter().zip(&certificates).zip(&results);
        if self.json {
            let rows = checked.map(|((file, certificate), result)| {
                let error = result.as_ref().err().map(ToString::to_string);
                json!({"file": file.to_string_lossy(), "valid": result.is_ok(), "claim": certificate.claim, "error": error})
            });
            print_json(&json!({"certificates": rows.collect::<Vec<_>>(), "last_known_set": set.id()}))?;
        } else {
            for ((file, Certificate { claim, signers, .. }), result) in checked {
                let file = printable(&file.to_string_lossy());
                print(match result {
                    Ok(()) => {
                        let (signed, members) = (signers.len(), set.members().len());
                        format!("valid    {file}: {} is {}, signed by {signed} of {members}", claim.key(), claim.digest)
                    }
                    Err(rejection) => format!("INVALID  {file}: {rejection}"),
                });
            }
            print(format!(
                "The last validator set known here is set {}; offline, a later one cannot be ruled out.",
                set.id()
            ));
        }
        Ok(if results.iter().all(Result::is_ok) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
