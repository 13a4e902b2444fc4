//! Follows the validator sets: who may connect, which set we sign for, and when our last one is done.

use std::{sync::Arc, time::Duration};

use alloy_primitives::B256;
use anyhow::{Result, bail};
use quorate_chain::{Rpc, sets::read_announcements};
use quorate_proto::{Handover, Handovers, Lineage, Member, Network, ValidatorSet, ed25519::PublicKey};
use quorate_rules::{
    blocks::Block,
    duties::{Finalized, Input, KnownSets, ProjectEpoch},
    necter::registry::Project,
};

use super::Node;
use crate::{config::Config, secureweave};

/// How long the members of a set that has handed over may still connect.
const FAREWELL_SECS: u64 = 7 * 86_400;
/// Well past the last close, so that those who stay can pull what they lack.
const LINGER_SECS: u64 = 3600;
/// Longer than Interfold leaves a request open.
const LONGEST_REQUEST_SECS: u64 = 3 * 86_400;

/// At its first start, a key that is not in the network file's set must be in one that has been announced.
pub(super) async fn require_member(config: &Config, network: &Network, member: &Member) -> Result<()> {
    let is_in = |set: &ValidatorSet| set.seat_of(member).is_some();
    if is_in(&network.validators) || config.data_dir.store().exists() {
        return Ok(());
    }
    let mut problem = "nor is it in an announced set\nfix: start it once its set is announced".to_string();
    for url in config.rpc_urls.iter().filter(|_| network.hub.is_some()) {
        match read_announcements(&Rpc::new(url)?, network.validator_registry, 0).await {
            Ok(announced) if announced.iter().any(|next| next.set.as_ref().is_ok_and(is_in)) => return Ok(()),
            Ok(_) => {}
            Err(error) => problem = format!("and the announced sets cannot be read: {error}"),
        }
    }
    let (keystore, file) = (config.keystore.display(), config.network.display());
    bail!("the key in {keystore} is not a validator of the network in {file}, {problem}")
}

impl Node {
    pub fn lineage(&self) -> Arc<Lineage> {
        self.sets.lineage()
    }

    /// As far as their certificates are held.
    pub fn handovers(&self) -> Result<Handovers> {
        let mut handovers = Handovers::default();
        for set in &self.lineage().sets()[1..] {
            let Some(certificate) = self.certificates.certificate(self.network_id, set.handover_claim().key())? else {
                break;
            };
            handovers.handovers.push(Handover { set: ValidatorSet::clone(set), certificate });
        }
        Ok(handovers)
    }

    /// Whether claims of this time are ours to sign.
    pub fn is_member_at(&self, time: u64) -> bool {
        self.lineage().at(time).is_some_and(|set| set.seat_of(&self.member).is_some())
    }

    /// The number by which a member is known as a peer.
    pub(super) fn peer_number(&self, key: &PublicKey) -> Option<u32> {
        self.lineage().node_keys().iter().position(|known| known == key).map(|number| number as u32)
    }

    /// Must succeed before the duties are told of `head`.
    pub(super) async fn follow_sets(self: &Arc<Self>, rpc: &Rpc, head: Block) -> Result<()> {
        let (reading, finalized) = tokio::join!(self.sets.read(rpc, head.timestamp), rpc.finalized());
        let (reading, lineage) = (reading?, self.lineage());
        *self.finalized.lock() = finalized.ok();
        reading.ignored.iter().for_each(|reason| self.report(reason));
        self.admit_peers(head.timestamp);
        let mut uncertified = Vec::new();
        for set in &lineage.sets()[1..] {
            uncertified.extend(self.certificates.claim(set.handover_claim().key())?.is_none().then_some(set.id()));
        }
        self.feed(Input::Sets(KnownSets { sets: lineage.sets().into(), uncertified, until: reading.known_until }));
        Ok(())
    }

    pub(super) fn admit_peers(&self, now: u64) {
        let lineage = self.lineage();
        let oldest = lineage.serving(now.saturating_sub(FAREWELL_SECS)).id();
        let serves =
            |key: &PublicKey| lineage.sets().iter().any(|set| set.id() >= oldest && set.index_of(key).is_some());
        self.p2p.admit((0..).zip(lineage.node_keys()).filter(|(_, key)| serves(key)).collect());
    }

    /// Ends once a member that has been removed has nothing left to do.
    pub(super) async fn retire(&self) -> Result<()> {
        while !matches!(self.farewell()?, Some((_, None))) {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    }

    /// If we are in no later set: when ours hands over, and what we still wait for.
    pub(super) fn farewell(&self) -> Result<Option<(u64, Option<&'static str>)>> {
        let (departure, now, projects, interfold) = {
            let duties = self.duties.lock();
            (duties.departure(), duties.head().timestamp, duties.projects().clone(), duties.interfold().cloned())
        };
        let Some((leaves_at, is_signing)) = departure else { return Ok(None) };
        let past = now.saturating_sub(leaves_at);
        let unclosed = || {
            projects
                .iter()
                .map(|(&id, project)| self.awaits_close(id, project, leaves_at))
                .find(|awaits| !matches!(awaits, Ok(false)))
        };
        let has_open_request =
            || self.interfold.is_some() && interfold.as_ref().is_none_or(|history| is_open_before(history, leaves_at));
        let awaited = if past < LINGER_SECS {
            Some("the first hour of the next set to pass")
        } else if unclosed().transpose()?.is_some() {
            Some("its last epoch to close")
        } else if is_signing || past < LONGEST_REQUEST_SECS && has_open_request() {
            Some("the last certificates of its set")
        } else {
            secureweave::owes_the_hub(self)?.then_some("the Hub to take its last votes")
        };
        Ok(Some((leaves_at, awaited)))
    }

    /// Anyone can register a project, so only those that the Hub runs count.
    fn awaits_close(&self, project_id: B256, project: &Project, leaves_at: u64) -> Result<bool> {
        let of = |epoch| ProjectEpoch { project_id, epoch };
        let (first, last) = (
            project.first_epoch(self.network.validators.active_from()),
            of(project.epoch_length.epoch_at(leaves_at - 1)),
        );
        let mut is_run = self.certificates.claim(last.snapshot_key())?.is_some();
        let lately = project.epoch_length.epoch_at(leaves_at.saturating_sub(FAREWELL_SECS));
        for epoch in first.max(lately)..=last.epoch {
            is_run = is_run || self.archive.first_close(of(epoch))?.is_some();
        }
        let is_closed =
            self.certificates.claim(last.rewards_key())?.and(self.certificates.claim(last.reputation_key())?).is_some();
        Ok(first <= last.epoch && is_run && !is_closed)
    }
}

fn is_open_before(history: &Finalized, time: u64) -> bool {
    let mut sortitions = history.replay.requests().iter().filter_map(|&e3_id| history.sortition(e3_id).ok());
    history.block.timestamp < time
        || sortitions.any(|sortition| sortition.terms.at.timestamp < time && sortition.decided_at.is_none())
}
