//! Recomputes what a Necter Hub publishes, from its public routes alone.
//!
//! Every reply is read as loose JSON, and only what is hashed or signed must be exact. So a Hub may leave out optional
//! fields and add its own. Whatever is skipped, for any reason, is in the report.

mod manifests;
mod network;
mod project;
mod quorums;
mod report;
mod rewards;
mod rounds;
mod slashes;
mod snapshots;
mod source;
mod standing;
mod subject;
mod votes;

use std::collections::HashMap;

use alloy_primitives::B256;
use anyhow::Result;
use parking_lot::Mutex;
use quorate_rules::necter::binding::VerifiedBinding;
pub use report::{Gap, Mismatch, Report, Topic, Verdict};
use serde_json::Value;
pub use standing::Standing;
use url::Url;

use self::{
    network::Network,
    report::Findings,
    source::{Listing, Source},
};

/// How much to read. All but `project` count for each project.
#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Bounds {
    /// Check this project alone
    #[arg(long, value_name = "ID", value_parser = crate::ids::parse::<B256>)]
    pub project: Option<B256>,
    /// How many of each project's newest epochs
    #[arg(long, value_name = "N", default_value_t = Self::DEFAULT.epochs)]
    pub epochs: usize,
    /// How many of each project's newest rounds
    #[arg(long, value_name = "N", default_value_t = Self::DEFAULT.rounds)]
    pub rounds: usize,
    /// How many of each project's newest slashes
    #[arg(long, value_name = "N", default_value_t = Self::DEFAULT.slashes)]
    pub slashes: usize,
    /// How many bindings of each project's miners
    #[arg(long, value_name = "N", default_value_t = Self::DEFAULT.bindings)]
    pub bindings: usize,
}

impl Bounds {
    pub const DEFAULT: Self = Self { project: None, epochs: 6, rounds: 200, slashes: 20, bindings: 200 };
}

const MAX_PROJECTS: usize = 10;
/// Necter has no public list of projects, so they are taken from this many of the newest epochs and rounds.
const DISCOVERY_ITEMS: usize = 200;

/// Takes how many steps are done, how many there are, and what they are.
pub type OnProgress<'a> = &'a (dyn Fn(usize, usize, &str) + Sync);

struct Checker<'a> {
    source: &'a Source<'a>,
    network: Network,
    bounds: Bounds,
    findings: &'a Findings,
    progress: OnProgress<'a>,
    /// `None` for one that was missing or did not verify.
    bindings: Mutex<HashMap<B256, Option<VerifiedBinding>>>,
}

/// An error means that the server is not a usable Hub.
pub async fn check(hub: &Url, bounds: Bounds, progress: OnProgress<'_>) -> Result<Report> {
    let (source, findings) = (Source::new(hub, progress)?, Findings::new(hub));
    let network = Network::read(&source, &findings).await?;
    let checker =
        Checker { source: &source, network, bounds, findings: &findings, progress, bindings: Mutex::default() };
    for project_id in checker.projects().await {
        checker.project(project_id).await;
    }
    Ok(findings.report(&checker.network, source.failures()))
}

impl Checker<'_> {
    async fn projects(&self) -> Vec<B256> {
        if let Some(project_id) = self.bounds.project {
            return vec![project_id];
        }
        let mut projects = Vec::new();
        for route in ["/v1/explorer/rounds", "/v1/explorer/epochs"] {
            for item in self.list("projects", route, DISCOVERY_ITEMS).await.items {
                projects.extend(subject::loosely::<B256>(&item["project_id"]).filter(|id| !projects.contains(id)));
            }
        }
        for passed_over in projects.split_off(projects.len().min(MAX_PROJECTS)) {
            self.findings.skip("projects", "only 10 are read; name another with --project", passed_over);
        }
        projects
    }

    /// Reports why, if there is no reply.
    async fn get(&self, what: &str, path: &str) -> Option<Value> {
        self.source.get(path, &[]).await.map_err(|unread| self.findings.skip(what, unread, path)).ok()
    }

    async fn list(&self, what: &str, path: &str, most: usize) -> Listing {
        self.list_where(what, path, &[], most).await
    }

    async fn list_where(&self, what: &str, path: &str, filter: &[(&str, String)], most: usize) -> Listing {
        let listing = self.source.list(path, filter, most).await;
        listing.cut_short.iter().for_each(|unread| self.findings.skip(what, unread, path));
        listing
    }
}
