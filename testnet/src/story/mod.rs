//! Tells what a new testnet does, from the first bonds to a paid reward and an Interfold committee.
//! Every figure is read from its processes.

mod close;
pub mod committee;

use alloy_primitives::{B256, U256};
use anyhow::{Context, Result};
use quorate::{api::rounds::Round, cli::print, files::write_json};
use quorate_proto::Certificate;
use quorate_rules::necter::{amount::Amount, keys::node_id, round_id::RoundId, snapshot::Snapshot};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Testnet,
    ciphernodes::Script,
    drive::{Change, Churned, Driver, Planned},
    hub::TaskView,
};

#[derive(Deserialize)]
struct Certified {
    snapshot: Snapshot,
    set_hash: B256,
    certificate: Certificate,
}

fn short(hash: B256) -> String {
    format!("{:.10}…", hash.to_string())
}

fn tokens(wei: U256) -> U256 {
    wei / Amount::tokens(1).0
}

fn line(topic: &str, text: impl std::fmt::Display) {
    print(format!("{topic:<9} {text}"));
}

pub async fn tell(net: &Testnet) -> Result<()> {
    let (description, validator) = (&net.description, &net.validators[0]);
    let (miners, validators) = (net.miner_keys()?.len(), net.validators.len());
    line("up", format!("anvil, a Hub, {miners} bonded miners, Interfold's ciphernodes and {validators} validators"));

    let driver = Driver::new(net)?;
    let (window, certified) = driver.next_epoch().await?;
    for (counts, when) in [(true, "in the beacon block"), (false, "a block too late")] {
        let changes: Vec<_> = window.churned.iter().filter(|churned| churned.counts == counts).map(describe).collect();
        line("bonds", format!("{when}: {}", changes.join(", ")));
    }
    certified?;
    let Certified { snapshot, set_hash, certificate } =
        validator.get(&format!("/v1/committees/{}/{}", description.projects[0], window.epoch)).await?;
    let (entries, bonded) =
        (snapshot.entries.len(), tokens(snapshot.entries.iter().map(|entry| entry.collateral.0).sum()));
    line(
        "snapshot",
        format!(
            "each validator replayed Staking to block {}: {entries} miners, {bonded} NECTA",
            snapshot.beacon.block_number
        ),
    );
    line(
        "",
        format!("epoch {} is certified as {} by validators {:?}", window.epoch, short(set_hash), certificate.signers),
    );

    let planned = Planned::mix(3, 1);
    let issued = driver.run_tasks(&planned).await?;
    driver.await_rounds(&issued).await?;
    let mut certificate = Value::Null;
    for (plan, task) in planned.iter().zip(&issued) {
        let round: Round = validator.get(&format!("/v1/explorer/rounds/{}", task.round_id)).await?;
        tell_round(plan, &round, &net.hub.get(&format!("/v1/tasks/{}", task.round_id)).await?)?;
        certificate = round.proofs["certificate"].clone();
    }
    let last = issued.last().context("no task was issued")?.round_id;
    let delivered: Round = net.hub.get(&format!("/v1/explorer/rounds/{last}")).await?;
    let votes = &delivered.proofs[if matches!(last, RoundId::Exec(_)) { "exec_votes" } else { "finality_votes" }];
    line(
        "delivered",
        format!(
            "through SecureWeave: the Hub holds {} Ed25519 votes on that round",
            votes.as_array().map_or(0, Vec::len)
        ),
    );

    close::tell(net, &driver, window.epoch, matches!(last, RoundId::Task(_))).await?;

    let (_, trace) = committee::tell(net, &driver, &Script::default()).await?;

    write_json(&net.dir.join("certificate.json"), &certificate)?;
    let (program, dir) = (std::env::current_exe()?, net.dir.display());
    print(format!("\nRunning until Ctrl-C. Watch it at {}/ui/, or in another terminal try:", validator.url));
    print(format!(
        "  export PATH={:?}:\"$PATH\"; cd {dir:?}",
        program.parent().context("no folder")?,
        dir = dir.to_string()
    ));
    print("  quorate verify --network network.json certificate.json");
    print(format!("  quorate export round {last} --api {} > round.json", validator.url));
    print("  quorate audit --network network.json round.json");
    print("  quorate status --config validator-0/quorate.toml");
    print("  quorate evidence list --config validator-0/quorate.toml");
    print(format!("  {trace}"));
    print("  quorate-testnet advance --dir . --tasks 20 --contested 2");
    Ok(())
}

fn describe(churned: &Churned) -> String {
    let what = match churned.change {
        Change::TopUp(amount) => format!("adds {} NECTA", tokens(amount.0)),
        Change::Payout(_) => "changes its payout".into(),
        Change::Unbond => "unbonds".into(),
        Change::Return => "bonds again".into(),
    };
    format!("miner {} {what}", churned.miner)
}

fn tell_round(plan: &Planned, round: &Round, task: &TaskView) -> Result<()> {
    let (summary, topic) = (&round.summary, format!("round {}", task.seq));
    let certificate: Certificate = serde_json::from_value(round.proofs["certificate"].clone())?;
    let result = task.output.as_ref().map_or("a receipt".into(), |count| format!("{count} primes"));
    let certified = format!("certified by validators {:?}", certificate.signers);
    let liars: Vec<_> =
        round.votes_detail.iter().filter(|vote| Some(vote.receipt_hash) != summary.receipt_hash).collect();
    let call = format!("{}({})", plan.function, plan.input);
    match (&liars[..], summary.audited) {
        (_, None) => line(&topic, format!("{call}: too few miners, so the validators ran it; {certified}")),
        ([], Some(audited)) => {
            let audit = if audited { "drawn for audit and confirmed" } else { "not drawn for audit" };
            line(&topic, format!("{call}: {} miners agree on {result}; {audit}; {certified}", summary.votes));
        }
        ([liar, ..], _) => {
            line(&topic, format!("{call}: contested, since miner {} voted another result", node_id(&liar.public_key)));
            let agreeing = summary.agreeing.unwrap_or(0);
            line(
                "",
                format!(
                    "the validators re-executed it: {result}, as {agreeing} of {} miners said; {certified}",
                    summary.votes
                ),
            );
        }
    }
    Ok(())
}
