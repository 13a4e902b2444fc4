//! A validator lists the slashes that are on chain. The chain has only a hash of the evidence, so the Hub is asked for
//! it, and a slash is listed once that evidence is seen to hold.

use std::{collections::HashSet, sync::Arc, time::Duration};

use alloy_primitives::B256;
use anyhow::{Context, Result, bail, ensure};
use quorate_chain::{Chronicle, Logged, contracts::Staking::StakingEvents};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{amount::Amount, canon::Canonical},
};
use tokio::task::block_in_place;

use super::{
    explorer::Explorer,
    listings::Listings,
    miners::chronicle,
    slashes::{Slash, SlashStatus},
};
use crate::node::Node;

const LOOK_EVERY: Duration = Duration::from_millis(250);
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// A slash that ended this many blocks ago is not looked at again.
const BEYOND_REORG: u64 = 128;

pub async fn follow(node: Arc<Node>, listings: Arc<Listings>) {
    let (mut seen, mut ended) = (None, HashSet::new());
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let head = node.head();
        if head != seen {
            match bring_up_to_date(&node, &listings, &mut ended).await {
                Ok(()) => seen = head,
                Err(error) => {
                    tracing::debug!("cannot list every slash: {error:#}");
                    tokio::time::sleep(RETRY_AFTER).await;
                }
            }
        }
    }
}

async fn bring_up_to_date(node: &Node, listings: &Listings, ended: &mut HashSet<B256>) -> Result<()> {
    let (chronicle, mut outcome) = (chronicle(node).await?, Ok(()));
    for &(seq, hash) in &chronicle.index.slashes {
        if !ended.contains(&hash) {
            match update(node, listings, &chronicle, chronicle.event(seq)?).await {
                Ok(has_ended) => ended.extend(has_ended.then_some(hash)),
                Err(error) => outcome = Err(error),
            }
        }
    }
    block_in_place(|| {
        let on_chain: HashSet<_> = chronicle.index.slashes.iter().map(|(_, hash)| *hash).collect();
        let proposed: Vec<_> = listings.slashes_matching(None, Some(SlashStatus::Proposed), None).collect();
        for row in proposed {
            let (_, slash) = row?;
            // A reorg took its proposal back.
            if !on_chain.contains(&slash.evidence_hash) {
                let slash = Slash { status: SlashStatus::Recorded, amount: None, executable_at: None, ..slash };
                listings.update_slash(&slash, chronicle.head.timestamp)?;
            }
        }
        outcome
    })
}

/// Says whether it has ended for good.
async fn update(node: &Node, listings: &Listings, chronicle: &Chronicle, logged: Logged) -> Result<bool> {
    let StakingEvents::SlashProposed(proposed) = &logged.event else { bail!("the chain changed while it was read") };
    let hash = proposed.evidenceHash;
    let listed = match listings.slash(hash)? {
        Some(listed) => listed,
        None => record(node, listings, hash, proposed.subscriptionId, chronicle.time_of(&logged).await?).await?,
    };
    block_in_place(|| {
        let (mut status, mut ended_in) = (SlashStatus::Proposed, None);
        for later in chronicle.events_of(&proposed.subscriptionId) {
            let Logged { event, block_number, .. } = later?;
            status = match event {
                StakingEvents::Slashed(slashed) if slashed.evidenceHash == hash => SlashStatus::Executed,
                StakingEvents::SlashCancelled(cancelled) if cancelled.evidenceHash == hash => SlashStatus::Cancelled,
                _ => continue,
            };
            ended_in = Some(block_number);
        }
        let (amount, executable_at) = (Some(Amount(proposed.amount)), Some(proposed.executableAt));
        listings.update_slash(&Slash { status, amount, executable_at, ..listed }, chronicle.head.timestamp)?;
        Ok(ended_in.is_some_and(|number| number + BEYOND_REORG <= chronicle.head.number))
    })
}

async fn record(node: &Node, listings: &Listings, hash: B256, subscription_id: B256, time: u64) -> Result<Slash> {
    let evidence = node.hub()?.slash_evidence(hash).await?;
    ensure!((evidence.hash(), evidence.subscription_id) == (hash, subscription_id), "the evidence is another's");
    evidence.verify(&node.lineage().serving(evidence.issued_at()).node_keys())?;
    let epoch = ProjectEpoch { project_id: evidence.project_id, epoch: evidence.epoch };
    let certified = Node::certified_epoch(node, epoch).await?.context("the evidence's epoch has no snapshot")?;
    let slash = Slash::recorded(&evidence, evidence.kind.slash_bp(certified.consensus.economics.slashing_bp), time);
    block_in_place(|| listings.add_slash(&slash, &evidence, Default::default()))?;
    Ok(slash)
}
