//! `quorate committee`: redraws a slot's committee, and shows each step.

use std::path::{Path, PathBuf};

use alloy_primitives::B256;
use anyhow::{Context, Result, bail, ensure};
use quorate_proto::{
    Network,
    sealed::{Document, Submission},
};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{
        roster::{Committee, Roster},
        round_id::RoundId,
        snapshot::Snapshot,
        sortition::Pick,
    },
    sealed::round::SealedRound,
};
use serde::Serialize;

use super::{print, print_json, remote::Where};
use crate::{
    api::rounds::RoundSummary,
    archive::epoch_of,
    audit::{
        basis::{self, Basis},
        bundle::Bundle,
        reader::Parts,
        report::Report,
    },
    files::{open_or_stdin, read_json},
    ids,
};

#[derive(clap::Args)]
pub struct Draw {
    /// A round id, or a project id, an epoch and a seq
    #[arg(value_name = "ROUND_ID | PROJECT_ID EPOCH SEQ", num_args = 1..=3, required_unless_present = "bundle")]
    slot: Vec<String>,
    /// Take the slot and the snapshot from a round's bundle, offline
    #[arg(long, value_name = "FILE", conflicts_with_all = ["slot", "api"])]
    bundle: Option<PathBuf>,
    /// Check the snapshot's certificate against this network file
    #[arg(long, env = "QUORATE_NETWORK", value_name = "FILE")]
    network: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    validator: Where,
}

#[derive(Serialize)]
struct Shown {
    #[serde(flatten)]
    committee: Committee,
    beacon: B256,
    entries: usize,
    /// Whether the snapshot's certificate was checked.
    verified: bool,
    steps: Vec<Step>,
}

/// Numbers of up to 128 bits are decimal strings.
#[derive(Serialize)]
struct Step {
    word: B256,
    remaining_weight: String,
    x: String,
    /// Into the snapshot's entries.
    index: usize,
}

impl Draw {
    pub fn run(self) -> Result<()> {
        let network: Option<Network> = self.network.map(|path| read_json("the network file", &path)).transpose()?;
        let (bundle, epoch, seq) = match &self.bundle {
            Some(path) => from_bundle(path).with_context(|| format!("cannot use {}", path.display()))?,
            None => from_validator(self.validator, &self.slot)?,
        };
        let certified = bundle.snapshot.as_ref().context("the round fell back, so it had no committee")?;
        let roster = match &network {
            Some(network) => {
                Basis::check(&bundle, network, epoch, &mut Report::default())?.snapshot.context("no snapshot")?.roster
            }
            None => {
                let snapshot: Snapshot =
                    serde_json::from_str(certified.body.get()).context("the snapshot is not usable")?;
                let shape = basis::consensus(&bundle, snapshot.consensus_hash)?.shape();
                Roster::new(snapshot, shape)?
            }
        };
        let step = |pick: &Pick| Step {
            word: pick.word,
            remaining_weight: pick.remaining.to_string(),
            x: pick.x.to_string(),
            index: pick.index,
        };
        let shown = Shown {
            committee: roster.committee(seq.into()),
            beacon: roster.snapshot.beacon.value,
            entries: roster.snapshot.entries.len(),
            verified: network.is_some(),
            steps: roster.draw(seq.into()).picks.iter().map(step).collect(),
        };
        if self.json {
            return print_json(&shown);
        }
        shown.lines().into_iter().for_each(print);
        Ok(())
    }
}

fn from_bundle(path: &Path) -> Result<(Bundle, ProjectEpoch, u32)> {
    let bundle: Bundle = Parts::new(open_or_stdin("the bundle", path)?).next()?.context("it is empty")?;
    let round = bundle.round.as_ref().context("it is not a round's bundle")?;
    let submission = Submission::reopen(&round.submission.0)?;
    let epoch = epoch_of(&submission)?;
    let mut read =
        submission.rounds.iter().filter_map(|sealed| SealedRound::read(epoch.project_id, epoch.epoch, sealed).ok());
    let seq = read.find(|read| read.round_id == round.round_id).context("its submission has no such round")?.slot.seq;
    Ok((bundle, epoch, seq))
}

fn from_validator(validator: Where, slot: &[String]) -> Result<(Bundle, ProjectEpoch, u32)> {
    let remote = validator.connect()?;
    let (project_id, epoch, seq) = match slot {
        [round_id] => {
            let round_id: RoundId = ids::parse(round_id).map_err(anyhow::Error::msg)?;
            let round: RoundSummary = remote.get(&format!("/v1/explorer/rounds/{round_id}"))?;
            ensure!(matches!(round_id, RoundId::Task(_)), "the round fell back, so it had no committee");
            (round.project_id, round.epoch, round.seq)
        }
        [project_id, epoch, seq] => (
            ids::parse(project_id).context("a project id is 0x and 64 hex digits")?,
            ids::parse(epoch).context("an epoch is a whole number")?,
            ids::parse(seq).context("a seq is a whole number below 2^32")?,
        ),
        _ => bail!("give a round id, or a project id, an epoch and a seq"),
    };
    Ok((remote.get(&format!("/v1/bundles/snapshots/{project_id}/{epoch}"))?, ProjectEpoch { project_id, epoch }, seq))
}

impl Shown {
    fn lines(&self) -> Vec<String> {
        let Committee {
            project_id,
            epoch,
            seq,
            set_hash,
            seed,
            k_eff,
            b_eff,
            quorum,
            fallback,
            committee_hash,
            ref draw,
        } = self.committee;
        let checked = if self.verified { "its certificate holds" } else { "give --network to check its certificate" };
        let mut lines = vec![
            format!("slot      round {seq} of epoch {epoch} of project {project_id}"),
            format!("snapshot  {set_hash}, of {} miners; {checked}", self.entries),
            format!("beacon    {}", self.beacon),
            format!("seed      {seed} = K(\"necter-sortition-v1\", beacon, project, epoch, seq, snapshot)"),
        ];
        if fallback {
            lines.push("Too few miners for a committee: the validators run this slot's task themselves.".into());
            return lines;
        }
        lines.push(format!("seats     {k_eff} primaries, of whom {quorum} are a quorum, and {b_eff} backups\n"));
        lines.push("x is K(seed, position) modulo the weight left. The miner whose weight covers x takes the seat and leaves the draw.\n".into());
        let width = self.steps.first().map_or(0, |step| step.remaining_weight.len()).max(11);
        let row = |cells: [&str; 8]| {
            let [position, role, word, left, x, entry, miner, weight] = cells;
            format!(
                "{position:>8}  {role:<7}  {word:<17}  {left:>width$}  {x:>width$}  {entry:>5}  {miner:<21}  {weight:>width$}"
            )
        };
        lines.push(row(["position", "role", "K(seed, position)", "weight left", "x", "entry", "miner", "weight"]));
        for (seat, step) in draw.iter().zip(&self.steps) {
            let (role, word) = (format!("{:?}", seat.role).to_lowercase(), format!("{:.16}…", step.word.to_string()));
            let (position, entry) = (seat.position.to_string(), step.index.to_string());
            lines.push(row([
                &position,
                &role,
                &word,
                &step.remaining_weight,
                &step.x,
                &entry,
                &seat.node_id,
                &seat.weight,
            ]));
        }
        lines.push(format!("\ncommittee {committee_hash}"));
        lines
    }
}
