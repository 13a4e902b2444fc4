//! Closing an epoch from files, in a process of its own so that its peak memory is the close's alone.

use std::{collections::HashMap, fs, path::Path, process::Command, time::Duration};

use alloy_primitives::B256;
use anyhow::{Context, Result, ensure};
use quorate_proto::{
    ClaimKey, Version,
    sealed::{Close, Document, Round, Submission, round::Route},
    to_bytes,
    wallet::Wallet,
};
use quorate_rules::{
    necter::{
        canon::Canonical,
        finality::{Finality, Voter},
        rewards::Rewards,
        roster::Roster,
    },
    sealed::{
        body::RoundBody,
        close::Closing,
        examine::CertifiedEpoch,
        reputations::Reputations,
        round::{Form, SealedRound, ballots},
    },
};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    miners::{self, Miners, PROJECT_ID},
    quorum::NETWORK_ID,
    rounds::{VOTERS, play},
    row::{MILLIS, Row},
    timing::once,
};

const PER_SUBMISSION: u32 = 250;
const SUBMISSIONS: u32 = 400;
const RECIPIENTS: usize = 10_000;
/// In one round of so many, a member misses its lease.
const MISS_EVERY: u32 = 10;

#[derive(Serialize, Deserialize)]
struct Outcome {
    time: Duration,
    peak_megabytes: f64,
    recipients: usize,
    /// Summed over the table.
    reputation_change: i64,
}

pub fn measure(rng: &mut StdRng, miners: &Miners, epoch: &CertifiedEpoch) -> Result<Vec<Row>> {
    let dir = tempfile::tempdir()?;
    let (keys, seed) = (miners.keys.iter().map(|key| (key.public_key(), key)).collect(), rng.random::<u64>());
    fs::write(dir.path().join("snapshot"), epoch.roster.snapshot.canonical())?;
    (0..SUBMISSIONS).into_par_iter().try_for_each(|cursor| {
        let (rng, number) = (&mut StdRng::seed_from_u64(seed ^ u64::from(cursor)), epoch.roster.snapshot.epoch);
        let played = (cursor * PER_SUBMISSION..).take(PER_SUBMISSION as usize).map(|seq| play(rng, &keys, epoch, seq));
        let (rounds, bodies): (Vec<_>, Vec<_>) = played.map(|played| finalize(number, played.round)).unzip();
        let submission = Submission { cursor: cursor.into(), project_id: to_bytes(PROJECT_ID), epoch: number, rounds };
        fs::write(dir.path().join(format!("{cursor}.sealed")), submission.seal(NETWORK_ID, &hub()))?;
        fs::write(dir.path().join(format!("{cursor}.bodies")), bodies.join(&b'\n'))
    })?;

    let run = |submissions: u32| -> Result<Outcome> {
        let mut child = Command::new(std::env::current_exe()?);
        let output = child.arg("--close").arg(dir.path()).arg(submissions.to_string()).output()?;
        let outcome: Outcome = serde_json::from_slice(&output.stdout)
            .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
        let (rounds, misses) =
            (i64::from(submissions * PER_SUBMISSION), i64::from(submissions * PER_SUBMISSION / MISS_EVERY));
        // The few who sit on over 40 committees gain nothing from the rest.
        let uncapped = 25 * (rounds * VOTERS as i64 - misses) - 150 * misses;
        ensure!(
            outcome.recipients == RECIPIENTS && (uncapped * 9 / 10..=uncapped).contains(&outcome.reputation_change),
            "a wrong close"
        );
        Ok(outcome)
    };
    let runs = (0..3).map(|_| Ok((run(SUBMISSIONS)?, run(SUBMISSIONS / 4)?))).collect::<Result<Vec<_>>>()?;
    let whole = runs.iter().map(|(whole, _)| whole.time).min().unwrap_or_default();
    let quarter = runs.iter().map(|(_, quarter)| quarter.time).min().unwrap_or_default();
    let peak = runs.iter().map(|(whole, _)| whole.peak_megabytes).fold(0.0, f64::max);
    Ok(vec![
        Row::new("close", MILLIS, (whole, 4 * quarter), "Linear growth: four times the close of 25,000 rounds"),
        Row::megabytes("close-memory", (peak, 512.0), "The limit"),
    ])
}

fn hub() -> Wallet {
    Wallet::from_secret(B256::repeat_byte(0x48)).expect("a valid scalar")
}

/// The round as it is sealed, and the body of its certificate.
fn finalize(epoch: u64, mut round: Round) -> (Round, Vec<u8>) {
    if let Some(Route::Committee(transcript)) = round.route.as_mut().filter(|_| round.seq.is_multiple_of(MISS_EVERY)) {
        transcript.votes.pop();
    }
    let Ok(SealedRound { round_id, form: Form::Committee { task, transcript }, .. }) =
        SealedRound::read(PROJECT_ID, epoch, &round)
    else {
        panic!("no committee round")
    };
    let mut cast = ballots(&task, transcript);
    cast.sort_by_key(|ballot| ballot.public_key);
    let record = Finality {
        audited: false,
        epoch,
        gas_used: cast[0].receipt.gas_used,
        project_id: PROJECT_ID,
        receipt_hash: cast[0].receipt_hash,
        round_id,
        set_hash: task.set_hash,
        v: Version,
        voters: cast.iter().map(|b| Voter { payout_address: b.payout_address, public_key: b.public_key }).collect(),
    };
    (round, record.canonical())
}

/// Closes the first `submissions` in `dir`, and prints the outcome.
pub fn child(dir: &Path, submissions: u32) -> Result<()> {
    let mut consensus = miners::consensus();
    let roster = Roster::new(serde_json::from_slice(&fs::read(dir.join("snapshot"))?)?, consensus.shape())?;
    let (epoch, snapshot) = (roster.snapshot.epoch, CertifiedEpoch { roster, consensus: consensus.clone() });
    (consensus.economics.max_recipients_per_epoch, consensus.economics.max_units_per_epoch) =
        (RECIPIENTS as u64, 1_000_000_000);
    let hub = hub().address();
    let closed = once(|| {
        let mut closing = Closing::new(&Close { project_id: to_bytes(PROJECT_ID), epoch, ..Close::default() })?;
        for cursor in 0..submissions {
            let submission =
                Submission::open(&fs::read(dir.join(format!("{cursor}.sealed")))?.into(), NETWORK_ID, hub)?;
            let bodies = fs::read_to_string(dir.join(format!("{cursor}.bodies")))?;
            let keys = submission.rounds.iter().map(|round| ClaimKey::round(PROJECT_ID, epoch, round.seq.into()));
            let bodies: HashMap<_, _> = keys.zip(bodies.lines()).collect();
            let certified =
                |key| anyhow::Ok(bodies.get(&key).map(|body| serde_json::from_str::<RoundBody>(body)).transpose()?);
            closing.add(&submission, Some(&snapshot), certified)?;
        }
        anyhow::Ok(closing.finish(1, &consensus, Reputations::default()))
    });
    let status = fs::read_to_string("/proc/self/status")?;
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok());
    let claims = closed.result?.claims;
    let (rewards, table): (Rewards, Reputations) =
        (serde_json::from_slice(&claims[0].body)?, serde_json::from_slice(&claims[1].body)?);
    let outcome = Outcome {
        time: closed.time,
        peak_megabytes: peak.context("no peak memory in /proc/self/status")? * 1024.0 / 1e6,
        recipients: rewards.compute_units.len(),
        reputation_change: table.0.values().map(|&reputation| reputation as i64 - 5000).sum(),
    };
    Ok(serde_json::to_writer(std::io::stdout(), &outcome)?)
}
