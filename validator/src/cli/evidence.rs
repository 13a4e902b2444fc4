//! `quorate evidence`: lists and saves what a validator holds against others, and checks such files offline.

use std::{path::PathBuf, process::ExitCode};

use alloy_primitives::B256;
use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{print, print_json, printable, remote::Where, trust::Trust};
use crate::{
    api::Page,
    evidence::{Evidence, MAX_EVIDENCE_BYTES, Summary},
    files::read_text_up_to,
    ids,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List what a running validator holds against miners, validators and the Hub, newest first
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        validator: Where,
    },
    /// Print one piece of evidence, as a file for `verify`
    Show {
        #[arg(value_parser = ids::parse::<B256>)]
        id: B256,
        #[command(flatten)]
        validator: Where,
    },
    /// Check evidence offline; exits 0 if all of it holds, 1 if some does not, 2 on unusable input
    Verify {
        #[command(flatten)]
        trust: Trust,
        /// Print JSON
        #[arg(long)]
        json: bool,
        #[arg(required = true, value_name = "EVIDENCE.json")]
        files: Vec<PathBuf>,
    },
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Self::List { json, validator } => list(validator, json)?,
            Self::Show { id, validator } => {
                print_json(&validator.connect()?.get::<Value>(&format!("/v1/evidence/{id}"))?)?
            }
            Self::Verify { trust, json, files } => {
                return verify(&trust, &files, json);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn list(validator: Where, as_json: bool) -> Result<()> {
    let (remote, mut all, mut query) = (validator.connect()?, Vec::new(), Some(String::new()));
    while let Some(cursor) = query {
        let page: Page<Summary> = remote.get(&format!("/v1/evidence?limit=200{cursor}"))?;
        query = page.next_cursor.filter(|_| !page.items.is_empty()).map(|cursor| format!("&cursor={cursor}"));
        all.extend(page.items);
    }
    if as_json {
        return print_json(&all);
    }
    if all.is_empty() {
        print("This validator holds no evidence.");
    }
    for Summary { id, finding, .. } in all {
        print(printable(&format!("{id}  {} {}", finding.accused, finding.deed)));
    }
    Ok(())
}

fn verify(trust: &Trust, files: &[PathBuf], as_json: bool) -> Result<ExitCode> {
    let ((network, sets), mut results) = (trust.load()?, Vec::new());
    for path in files {
        let text = read_text_up_to("the evidence", path, MAX_EVIDENCE_BYTES)?;
        let evidence =
            Evidence::parse(text.as_bytes()).with_context(|| format!("{} is not evidence", path.display()))?;
        results.push((path.to_string_lossy(), evidence.verify(&network, &sets).map_err(|error| format!("{error:#}"))));
    }
    if as_json {
        let rows = results.iter().map(|(file, result)| {
            json!({"file": file, "valid": result.is_ok(), "finding": result.as_ref().ok(), "error": result.as_ref().err()})
        });
        print_json(&json!({"evidence": rows.collect::<Vec<_>>()}))?;
    } else {
        for (file, result) in &results {
            print(printable(&match result {
                Ok(finding) => format!("valid    {file}: {} {}", finding.accused, finding.deed),
                Err(reason) => format!("INVALID  {file}: {reason}"),
            }));
        }
    }
    Ok(if results.iter().all(|(_, result)| result.is_ok()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
