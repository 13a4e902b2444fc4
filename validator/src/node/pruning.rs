//! Forgets the epochs that are past retention, once for each day of chain time.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use alloy_primitives::B256;
use anyhow::Result;
use quorate_proto::{Claim, ClaimKey, Kind};
use quorate_rules::{duties::Input, necter::registry::Projects};
use tokio::{sync::watch, task::block_in_place};

use super::Node;
use crate::{process::date, secureweave};

/// The oldest kept close builds on the table before it, and the oldest kept snapshot on the one before that. A project
/// that has been idle goes on from the last.
const TABLES_KEPT: usize = 2;

impl Node {
    /// The signing log follows `floor`.
    pub(super) async fn prune_daily(self: Arc<Self>, floor: watch::Sender<u64>) -> Result<()> {
        let (mut stored, mut pruned) = (self.stored.subscribe(), self.archive.horizon()?);
        self.feed(Input::Horizon(pruned));
        floor.send_replace(pruned);
        while stored.changed().await.is_ok() {
            let (head, projects) = {
                let duties = self.duties.lock();
                let interfold_alone = duties.interfold().filter(|_| self.hub.is_none());
                (interfold_alone.map_or(duties.head(), |history| history.block), duties.projects().clone())
            };
            let horizon = self.config.retention.horizon(head.timestamp, self.certificates.latest_at());
            if horizon > pruned {
                self.feed(Input::Horizon(horizon));
                floor.send_replace(horizon);
                let claims = block_in_place(|| self.prune(&projects, horizon))?;
                if claims > 0 {
                    tracing::info!(claims, "pruned what is from before {}", date(horizon));
                }
                pruned = horizon;
            }
        }
        Ok(())
    }

    /// Rounds go before their certificates, or they would show as failed. A run that is cut short is done again.
    fn prune(&self, projects: &Projects, horizon: u64) -> Result<usize> {
        self.archive.prune(projects, horizon)?;
        self.prune_bindings()?;
        let mut kept = self.last_tables(projects, horizon)?;
        kept.extend(secureweave::unsettled(self)?.iter().map(|claim| claim.subject));
        let claims = self.certificates.prune(horizon, &secureweave::LANES, |claim| match claim.kind {
            Kind::Snapshot | Kind::Round => false,
            Kind::Rewards | Kind::Reputation => kept.contains(&claim.subject),
            // A light client needs every handover, and a request with no certificate would be checked again.
            Kind::Validators | Kind::Interfold => true,
        })?;
        self.archive.set_horizon(horizon)?;
        self.db.reclaim()?;
        Ok(claims)
    }

    /// The subjects of each project's newest tables from before `horizon`.
    fn last_tables(&self, projects: &Projects, horizon: u64) -> Result<HashSet<B256>> {
        let mut tables = BTreeSet::new();
        for claims in self.certificates.before(horizon) {
            let is_table = |claim: &Claim| claim.kind == Kind::Reputation;
            tables.extend(claims?.into_iter().filter(is_table).map(|claim| (claim.at, claim.subject)));
        }
        let times = BTreeSet::from_iter(tables.iter().map(|&(at, _)| at));
        let mut kept = HashSet::new();
        for (&project_id, project) in projects.iter() {
            let of = |&at: &u64| (at, ClaimKey::reputation(project_id, project.epoch_length.epoch_at(at)).subject);
            let held = times.iter().rev().map(of).filter(|table| tables.contains(table));
            kept.extend(held.take(TABLES_KEPT).map(|(_, subject)| subject));
        }
        Ok(kept)
    }
}
