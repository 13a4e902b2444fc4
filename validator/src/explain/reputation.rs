//! Why a subscription's reputation last changed.

use alloy_primitives::B256;
use anyhow::Result;
use quorate_rules::{duties::ProjectEpoch, necter::reputation::Conduct, sealed::reputations::Reputations};
use tokio::task::block_in_place;

use super::{Answer, Miner, Standing};
use crate::node::Node;

const EPOCHS_SHOWN: u64 = 48;

/// `epochs` are the one that was asked about, if any, and the present one.
pub async fn explain(node: &Node, (asked, now): (Option<u64>, u64), miner: &mut Miner) -> Result<()> {
    let (id, project_id, last) = (miner.subscription_id, miner.project_id, asked.unwrap_or(now).min(now));
    for epoch in last.saturating_sub(EPOCHS_SHOWN)..=last {
        let reputation = reputation(node, ProjectEpoch { project_id, epoch }, id)?;
        miner.reputations.extend(reputation.map(|reputation| Standing { epoch, reputation }));
    }
    let (question, mut change) = ("Why did its reputation change?", None);
    for after in miner.reputations.iter().rev() {
        let epoch = ProjectEpoch { project_id, epoch: after.epoch };
        let (Some(close), false) = (node.sealed_close(epoch)?, node.archive.is_pruned(epoch)?) else { continue };
        let before =
            close.reputation_epoch.map_or(Ok(None), |of| reputation(node, ProjectEpoch { epoch: of, ..epoch }, id))?;
        let before = before.unwrap_or(Reputations::default().of(&id));
        if before != after.reputation || asked == Some(after.epoch) {
            change = Some((close, before, *after));
            break;
        }
    }
    let Some((close, before, Standing { epoch, reputation })) = change else {
        let answer = miner.reputations.last().map_or("No epoch has closed yet, so it has not.".into(), |latest| {
            format!("It has not: it is {} in the last {} closes.", latest.reputation, miner.reputations.len())
        });
        miner.answers.push(Answer::new("reputation", question, answer));
        return Ok(());
    };
    let (conduct, lapses) = node.count_close(&close, Some(id)).await?.into_followed();
    let Conduct { agreed, missed, unanswered, invalid } = conduct;
    let counts = [
        (agreed, "agreed votes (+25 each, for up to 40)"),
        (unanswered, "unanswered offers (-25 each, for up to 40)"),
        (missed, "missed leases (-150 each)"),
        (invalid, "invalid votes (-2500 each)"),
    ];
    let counts = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{what}: {count}"));
    let lapses = lapses.iter().map(|(round_id, lapse)| format!("in {round_id} it {lapse}"));
    let answer = format!(
        "The close of epoch {epoch} took it from {before} to {reputation}, within 1000 to 10000. That counts from the snapshot of epoch {}.",
        epoch + 2
    );
    let check = Some(format!("quorate export epoch {project_id} {epoch}"));
    miner.answers.push(Answer {
        details: counts.chain(lapses).collect(),
        check,
        ..Answer::new("reputation", question, answer)
    });
    Ok(())
}

fn reputation(node: &Node, epoch: ProjectEpoch, id: B256) -> Result<Option<u64>> {
    let table = block_in_place(|| node.certificates.certified_body(epoch.reputation_key()))?;
    Ok(table.map(|table| Reputations::look_up(&table, id)))
}
