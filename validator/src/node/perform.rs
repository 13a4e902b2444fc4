//! Performs the duties' actions. Whatever takes time runs on a task of its own, and comes back as an input.

use std::sync::Arc;

use anyhow::Result;
use futures::TryFutureExt;
use quorate_rules::{
    duties::{Action, Input, Watch},
    quorum,
};
use quorate_storage::{
    Changes,
    tables::{OPEN_CLOSES, OPEN_SUBMISSIONS, WATCHES},
};

use super::Node;
use crate::{
    evidence::{Evidence, offence_id},
    records::json,
};

impl Node {
    pub(super) fn perform(self: &Arc<Self>, action: Action) -> Result<()> {
        let node = self.clone();
        match action {
            Action::Locate(query) => drop(tokio::spawn(node.locate(query))),
            Action::Build { epoch, block, consensus_hash, epoch_length } => self.answer(async move {
                let result = node.build_snapshot(epoch, block, consensus_hash, epoch_length).await;
                Input::Built { epoch, block, result: result.map_err(|error| node.explain(error)) }
            }),
            Action::Pull(cursor) => {
                self.answer(async move { Input::Pulled(node.pull(cursor).await.map_err(|error| node.explain(error))) });
            }
            Action::Examine { cursor, seqs, epoch_length } => self.answer(async move {
                let result = node.examine(cursor, seqs, epoch_length).await;
                Input::Examined { cursor, result: result.map_err(|error| node.explain(error)) }
            }),
            Action::Execute { key, job } => {
                self.answer(async move { Input::Executed { key, result: node.execute(job).await } })
            }
            Action::CatchUp(peer) => self.answer(async move {
                if let Err(error) = node.catch_up(peer).and_then(|()| node.compare_seals(peer)).await {
                    node.explain(error);
                }
                Input::CaughtUp(peer)
            }),
            Action::Finished(cursor) => {
                self.db.write(Changes::default().delete(OPEN_SUBMISSIONS, cursor.to_be_bytes()))?
            }
            Action::PullClose(cursor) => self.answer(async move {
                Input::PulledClose(node.pull_close(cursor).await.map_err(|error| node.explain(error)))
            }),
            Action::Close { cursor, consensus_hash } => {
                self.answer(async move { Input::Closed { cursor, result: node.close(cursor, consensus_hash).await } })
            }
            Action::CloseFinished(cursor) => {
                self.db.write(Changes::default().delete(OPEN_CLOSES, cursor.to_be_bytes()))?
            }
            Action::Watch(watch) => {
                self.db.write_synced(Changes::default().put(
                    WATCHES,
                    watch.epoch.snapshot_key().subject,
                    json(&watch),
                ))?;
            }
            Action::Unwatch(epoch) => {
                self.db.write(Changes::default().delete(WATCHES, epoch.snapshot_key().subject))?
            }
            Action::Alarm { watch: Watch { epoch, block, .. }, now } => self.alarms.raise(
                format!("reorg-{}-{}", epoch.epoch, alloy_primitives::hex::encode(&epoch.project_id[..8])),
                format!(
                    "a reorg replaced the beacon block of {epoch} after we signed its snapshot: \
                     we signed on block {} {}, and the last block before the beacon time is now {} {}",
                    block.number, block.hash, now.number, now.hash
                ),
            )?,
            Action::Confirm(e3_ids) => self.answer(async move { node.confirm_requests(e3_ids).await }),
            Action::Rule(ruling) => self.rule(&ruling)?,
            Action::Report(report) => {
                self.metrics.reported(&report);
                self.report(report);
            }
            Action::Quorum(set_id, action) => self.perform_for_quorum(set_id, action),
        }
        Ok(())
    }

    fn perform_for_quorum(self: &Arc<Self>, set_id: u64, action: quorum::Action) {
        let (node, lineage) = (self.clone(), self.lineage());
        let Some(set) = lineage.by_id(set_id) else { return };
        match action {
            quorum::Action::Sign(batch) => drop(self.to_sign.send((set_id, batch))),
            quorum::Action::Gossip(attestation) => {
                self.p2p.publish(attestation.encode(self.network_id, set, self.identity.node_key(), rand::random()));
            }
            quorum::Action::Check(check) => {
                tokio::task::spawn_blocking(move || {
                    node.feed(Input::Quorum(set_id, quorum::Input::Checked(check.run())))
                });
            }
            quorum::Action::Store { certified, bodies } => {
                tokio::task::spawn_blocking(move || {
                    node.store(certified, &bodies).unwrap_or_else(|error| node.stop(error))
                });
            }
            quorum::Action::AskClaims { peer, root } => {
                let Some(number) = self.peer_number(&set.members()[peer as usize].public_key) else { return };
                tokio::spawn(async move {
                    node.ask_claims(number, (set_id, peer), root).await.map_err(|error| node.explain(error))
                });
            }
            quorum::Action::Accuse(signing) => {
                let id = offence_id((set_id, signing.signer, signing.first.claim.kind, signing.first.claim.subject));
                let keep = move || node.accuse(id, &Evidence::Validator(signing)).map_err(|error| node.explain(error));
                tokio::task::spawn_blocking(keep);
            }
            quorum::Action::Report(fault) => self.report(fault),
        }
    }

    fn answer(self: &Arc<Self>, job: impl Future<Output = Input> + Send + 'static) {
        let node = self.clone();
        tokio::spawn(async move { node.feed(job.await) });
    }
}
