//! `quorate export`: writes what an auditor or a light client needs, from a validator's API to standard output.

use std::{
    collections::BTreeSet,
    io::{BufWriter, Write, stdout},
};

use alloy_primitives::B256;
use anyhow::{Context, Result, bail, ensure};
use quorate_proto::{
    Handovers, field,
    sealed::{Close, Document, Submission},
};
use quorate_rules::necter::round_id::RoundId;
use serde::Serialize;

use super::{
    progress::Progress,
    remote::{Remote, Where},
};
use crate::{
    audit::{
        bundle::{Base64, Bundle, Part},
        epoch::MAX_MODULES,
    },
    ids,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// One certified round, as a bundle for `quorate audit`
    Round {
        #[arg(value_parser = ids::parse::<RoundId>)]
        round_id: RoundId,
        #[command(flatten)]
        validator: Where,
    },
    /// A closed epoch with all its rounds, as a bundle for `quorate audit`
    Epoch {
        #[arg(value_parser = ids::parse::<B256>)]
        project_id: B256,
        #[arg(value_parser = ids::parse::<u64>)]
        epoch: u64,
        #[command(flatten)]
        validator: Where,
    },
    /// The handovers between validator sets, for `quorate verify --sets`
    Sets(Where),
}

impl Command {
    pub fn run(self) -> Result<()> {
        let mut out = BufWriter::new(stdout().lock());
        match self {
            Self::Round { round_id, validator } => {
                let bundle: Bundle = validator.connect()?.get(&format!("/v1/bundles/rounds/{round_id}"))?;
                write(&mut out, &bundle)?;
            }
            Self::Epoch { project_id, epoch, validator } => {
                export_epoch(&validator.connect()?, project_id, epoch, &mut out)?
            }
            Self::Sets(validator) => write(&mut out, &validator.connect()?.get::<Handovers>("/v1/handovers")?)?,
        }
        out.flush().context("cannot write to standard output")
    }
}

fn export_epoch(remote: &Remote, project_id: B256, epoch: u64, out: &mut impl Write) -> Result<()> {
    let bundle: Bundle = remote.get(&format!("/v1/bundles/epochs/{project_id}/{epoch}"))?;
    let hashes =
        Close::reopen(&bundle.close.as_ref().context("the validator sent no close")?.sealed.0)?.submission_hashes()?;
    write(out, &bundle)?;
    let (progress, mut written) = (Progress::new(), BTreeSet::new());
    for (index, hash) in hashes.iter().enumerate() {
        progress.show(index as u64, hashes.len() as u64, || "of the submissions".into());
        let part = remote.get(&format!("/v1/bundles/submissions/{hash}"))?;
        let Part::Submission { sealed, rounds } = &part else { bail!("the validator sent no submission") };
        let certified: BTreeSet<_> = rounds.iter().map(|round| round.seq).collect();
        for round in Submission::reopen(&sealed.0)?.rounds.iter().filter(|round| certified.contains(&round.seq)) {
            if let Some(address) =
                field::<32>("module", &round.module_address).ok().filter(|address| written.insert(*address))
            {
                ensure!(
                    written.len() <= MAX_MODULES,
                    "the epoch runs over {MAX_MODULES} modules\nfix: export its rounds singly"
                );
                write(out, &Part::Module(Base64(remote.bytes(&format!("/v1/modules/{address}/hbc"))?)))?;
            }
        }
        write(out, &part)?;
    }
    Progress::clear();
    Ok(())
}

fn write(out: &mut impl Write, value: &impl Serialize) -> Result<()> {
    writeln!(out, "{}", super::escaped(&serde_json::to_string(value)?)).context("cannot write to standard output")
}
