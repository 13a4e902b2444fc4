//! From `kill -9` to ready, for a validator with 1,000,000 stored rounds against one with none.

use std::{
    path::Path,
    process::{Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use alloy_primitives::{Address, B256, FixedBytes};
use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use quorate::{
    api::{Page, rounds::RoundSummary},
    archive::Archive,
    config::DataDir,
    files::read_json,
};
use quorate_proto::{
    Batch, CertifiedBatch, Network, Version,
    sealed::{self, Document, Submission, round::Route},
    to_bytes,
};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{
        canon::Canonical,
        finality::{Finality, Voter},
    },
    sealed::round::SealedRound,
};
use quorate_storage::{Certificates, Db, SigningLog, tables};
use quorate_testnet::{Size, Testnet, client::eventually, drive::Driver, layout::wallet};
use rand::{RngExt, rngs::StdRng};

use crate::row::Row;

const SUBMISSIONS: u32 = 1000;
const ROUNDS_IN_EACH: u32 = 1000;
const TESTNET: &str = env!("CARGO_BIN_EXE_quorate-testnet");
const PATIENCE: Duration = Duration::from_secs(900);

/// Made-up rounds, each with a record in the signing log and a certificate, stored as the node stores them.
fn fill(net: &Testnet, epoch: ProjectEpoch, rng: &mut StdRng) -> Result<()> {
    let network: Network = read_json("the network file", &net.description.network_file)?;
    let data_dir = DataDir(net.description.validators[0].data_dir.clone());
    let db = Arc::new(Db::open(&data_dir.store(), tables::FORMAT)?);
    let (archive, certificates) = (Archive(db.clone()), Certificates::new(db.clone())?);
    let key = network.validators.members()[0].bls_public_key;
    let mut log = SigningLog::open(&data_dir.signing_log(), key, network.id())?;
    let (ProjectEpoch { project_id, epoch: number }, hash) = (epoch, || to_bytes(epoch.project_id));
    for cursor in 0..SUBMISSIONS {
        let committee = sealed::Committee { consensus_hash: hash(), set_hash: hash(), ..Default::default() };
        let round = |index| sealed::Round {
            seq: cursor * ROUNDS_IN_EACH + index,
            module_address: hash(),
            function: "count_primes".into(),
            gas_limit: 1,
            issued_at: number * 3600,
            route: Some(Route::Committee(committee.clone())),
            ..Default::default()
        };
        let rounds = (0..ROUNDS_IN_EACH).map(round).collect();
        let submission = Submission { cursor: cursor.into(), project_id: hash(), epoch: number, rounds };
        db.write(
            &mut archive.index(&submission.seal(network.id(), &wallet(project_id)?), &submission, epoch)?.changes,
        )?;
        let (mut claims, mut bodies) = (Vec::new(), Vec::new());
        for round in &submission.rounds {
            let SealedRound { slot, round_id, .. } = SealedRound::read(project_id, number, round)?;
            let record = Finality {
                audited: false,
                epoch: number,
                gas_used: 1,
                project_id,
                receipt_hash: rng.random::<[u8; 32]>().into(),
                round_id,
                set_hash: project_id,
                v: Version,
                voters: vec![Voter { payout_address: Address::ZERO, public_key: B256::ZERO }; 5],
            };
            claims.push(slot.key().claim(number * 3600, record.hash()));
            bodies.push(Bytes::from(record.canonical()));
        }
        ensure!(log.record(&claims)?.is_empty(), "the signing log refused a claim");
        let (batch, validators_hash) = (Batch::new(claims).context("too many claims")?, network.validators.hash());
        let certified = CertifiedBatch { batch, validators_hash, signers: vec![0], signature: FixedBytes::ZERO };
        certificates.insert(&certified, &bodies, |_, _| &[])?;
    }
    Ok(())
}

async fn time_to_ready(net: &Testnet) -> Result<Duration> {
    let mut run = Command::new(Path::new(TESTNET).with_file_name("quorate"));
    run.args(["run", "--config"]).arg(&net.description.validators[0].config).stderr(Stdio::null());
    let (started, mut node) = (Instant::now(), run.spawn()?);
    while !net.validators[0].raw("/readyz").await.is_ok_and(|(status, _)| status == 200) {
        ensure!(node.try_wait()?.is_none() && started.elapsed() < PATIENCE, "the validator did not get ready");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let took = started.elapsed();
    node.kill().and_then(|()| node.wait())?;
    Ok(took)
}

pub fn measure(rng: &mut StdRng) -> Result<Vec<Row>> {
    let (dirs, size) = ([tempfile::tempdir()?, tempfile::tempdir()?], Size { validators: 1, miners: 6 });
    tokio::runtime::Runtime::new()?.block_on(async {
        let (full, _owner) = Testnet::up(dirs[0].path(), size, TESTNET.into()).await?;
        let epoch =
            ProjectEpoch { project_id: full.description.projects[0], epoch: Driver::new(&full)?.epoch().await? };
        full.stop("validator-0")?;
        fill(&full, epoch, rng)?;
        full.start("validator-0").await?;
        let has_listed_all = async || {
            let page: Page<RoundSummary> =
                full.validators[0].get("/v1/explorer/rounds?state=finalized&limit=1").await?;
            page.items.first().filter(|last| last.seq + 1 == SUBMISSIONS * ROUNDS_IN_EACH).map(drop).context("listing")
        };
        eventually(PATIENCE, has_listed_all).await?;
        full.stop("validator-0")?;
        let (empty, _owner) = Testnet::up(dirs[1].path(), size, TESTNET.into()).await?;
        empty.stop("validator-0")?;
        // The slowest, since only the first restart has a full write-ahead file to replay.
        let mut slowest = (Duration::ZERO, Duration::ZERO);
        for _ in 0..3 {
            slowest = (slowest.0.max(time_to_ready(&full).await?), slowest.1.max(time_to_ready(&empty).await?));
        }
        Ok(vec![Row::millis("restart", slowest, "The same validator with no rounds")])
    })
}
