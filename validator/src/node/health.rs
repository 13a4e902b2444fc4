//! What the node says about itself: readiness, status and metrics.

use std::fmt::Display;

use alloy_primitives::B256;
use quorate_chain::{EndpointHealth, Health};
use quorate_rules::{
    blocks::Block,
    duties::{DutyStatus, ProjectEpoch},
};
use serde::{Deserialize, Serialize};

use super::Node;
use crate::{
    alarms::Alarm,
    process::{date, unix_time},
    secureweave::{self, EvmSink, SettlementStatus},
};

const KEPT_REPORTS: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct NodeStatus {
    pub version: String,
    pub network: String,
    pub network_id: B256,
    /// The set that is active.
    pub set_id: u64,
    /// This node's index in it.
    pub validator: Option<u32>,
    /// When this node joins or leaves, if that has been announced.
    pub membership: Option<String>,
    pub validators: usize,
    pub quorum: usize,
    pub serves_necter: bool,
    /// Empty when the node is ready.
    pub not_ready: Vec<String>,
    pub uptime_secs: u64,
    pub head_age_secs: u64,
    pub finalized: Option<Block>,
    /// Epochs from before this chain time have been pruned.
    pub kept_from: Option<u64>,
    /// Each endpoint, once for each purpose that it serves.
    pub endpoints: Vec<EndpointHealth>,
    /// Chain time until the next epoch starts whose snapshot is not yet certified.
    pub next_deadline_secs: Option<u64>,
    #[serde(flatten)]
    pub duties: DutyStatus,
    /// Certificates whose Necter form the Hub has yet to accept, counted up to 1000.
    pub undelivered: usize,
    pub delivery_problem: Option<String>,
    /// `None` without a wallet.
    pub settlement: Option<SettlementStatus>,
    pub alarms: Vec<Alarm>,
    /// The last hundred since the node started, oldest first.
    pub reports: Vec<Reported>,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Reported {
    /// Wall time.
    pub at: u64,
    pub message: String,
}

impl Node {
    pub fn report(&self, report: impl Display) {
        tracing::warn!("{report}");
        self.metrics.reports.inc();
        let mut reports = self.reports.lock();
        if reports.len() == KEPT_REPORTS {
            reports.pop_front();
        }
        reports.push_back(Reported { at: unix_time(), message: report.to_string() });
    }

    pub fn status(&self) -> NodeStatus {
        let (necter, interfold) =
            (self.chain.as_ref().map(|chain| &chain.health), self.interfold.as_ref().map(|chain| &chain.health));
        let head_age = necter.or(interfold).map(|health| health.lock().head_arrived.elapsed()).unwrap_or_default();
        let mut not_ready = Vec::from_iter(necter.and_then(|health| health.lock().obstacle(self.config.stall)));
        // A broken endpoint that both share is named once.
        let obstacle = interfold.and_then(|health| health.lock().obstacle(self.config.stall));
        let obstacle = obstacle.filter(|obstacle| !not_ready.contains(obstacle));
        not_ready.extend(obstacle.map(|obstacle| format!("Interfold: {obstacle}")));
        let alarms = self.alarms.list().map_err(|error| not_ready.push(format!("{error:#}"))).unwrap_or_default();
        not_ready.extend(alarms.iter().map(|alarm| format!("alarm {}: {}", alarm.id, alarm.message)));
        let (mut duties, lineage) = (self.duties.lock().status(), self.lineage());
        let now = duties.head.map_or(0, |head| head.timestamp);
        let (set, keys) = (lineage.serving(now), lineage.node_keys());
        duties.peers = duties.peers.iter().filter_map(|&peer| set.index_of(&keys[peer as usize])).collect();
        duties.peers.sort_unstable();
        NodeStatus {
            version: crate::manual::version().into(),
            network: self.network.name.clone(),
            network_id: self.network_id,
            set_id: set.id(),
            validator: set.seat_of(&self.member),
            membership: self.membership(now),
            finalized: *self.finalized.lock(),
            kept_from: self.archive.horizon().ok().filter(|&time| time > 0),
            endpoints: self.endpoint_health(),
            next_deadline_secs: duties.head.and_then(|_| self.next_deadline(now)),
            validators: set.members().len(),
            quorum: set.quorum(),
            serves_necter: self.hub.is_some(),
            not_ready,
            uptime_secs: self.started.elapsed().as_secs(),
            head_age_secs: head_age.as_secs(),
            duties,
            undelivered: self.certificates.outbox(secureweave::HUB, None, 1000).map_or(0, |owed| owed.len()),
            delivery_problem: self.delivery_problem.lock().clone(),
            settlement: self.evm_sink.as_ref().map(EvmSink::status),
            alarms,
            reports: self.reports.lock().iter().cloned().collect(),
        }
    }

    fn endpoint_health(&self) -> Vec<EndpointHealth> {
        let users = [
            self.chain.as_ref().map(|chain| &chain.endpoints),
            self.interfold.as_ref().map(|chain| &chain.endpoints),
            self.evm_sink.as_ref().map(|sink| &sink.endpoint_health),
        ];
        users.into_iter().flatten().flat_map(Health::report).collect()
    }

    fn membership(&self, now: u64) -> Option<String> {
        if let Ok(Some((leaves_at, awaited))) = self.farewell() {
            return Some(format!(
                "it leaves on {}, and before it stops waits for {}",
                date(leaves_at),
                awaited.unwrap_or("nothing more")
            ));
        }
        let lineage = self.lineage();
        let joins = lineage.sets().iter().find(|set| set.active_from() > now && set.seat_of(&self.member).is_some());
        let when = joins.map(|set| format!("it joins with set {} on {}", set.id(), date(set.active_from())));
        lineage
            .serving(now)
            .seat_of(&self.member)
            .is_none()
            .then(|| when.unwrap_or("its set's announcement is not yet finalized".into()))
    }

    fn next_deadline(&self, now: u64) -> Option<u64> {
        let projects = self.duties.lock().projects().clone();
        let deadlines = projects.iter().filter_map(|(&project_id, project)| {
            let next = ProjectEpoch { project_id, epoch: project.epoch_length.epoch_at(now) + 1 };
            let is_certified = self.certificates.claim(next.snapshot_key()).ok()?.is_some();
            Some(project.epoch_length.start(next.epoch + u64::from(is_certified)) - now)
        });
        deadlines.min()
    }

    pub fn metrics_text(&self) -> String {
        self.metrics.observe(&self.status())
    }
}
