//! What the node says about itself: readiness, status and metrics.

use std::fmt::Display;

use alloy_primitives::B256;
use quorate_rules::duties::DutyStatus;
use serde::{Deserialize, Serialize};

use super::Node;
use crate::{
    alarms::Alarm,
    process::unix_time,
    secureweave::{self, EvmSink, SettlementStatus},
};

const KEPT_REPORTS: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct NodeStatus {
    pub version: String,
    pub network: String,
    pub network_id: B256,
    /// This node's index in the validator set.
    pub validator: u32,
    pub validators: usize,
    pub quorum: usize,
    pub serves_necter: bool,
    /// Empty when the node is ready.
    pub not_ready: Vec<String>,
    pub uptime_secs: u64,
    pub head_age_secs: u64,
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
        let duties = self.duties.lock().status();
        NodeStatus {
            version: env!("CARGO_PKG_VERSION").into(),
            network: self.network.name.clone(),
            network_id: self.network_id,
            validator: self.me,
            validators: self.network.validators.members().len(),
            quorum: self.network.validators.quorum(),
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

    pub fn metrics_text(&self) -> String {
        let (status, metrics) = (self.status(), &self.metrics);
        metrics.ready.set(status.not_ready.is_empty().into());
        metrics.alarms.set(status.alarms.len() as i64);
        metrics.peers.set(status.duties.peers.len() as i64);
        metrics.open_rounds.set(status.duties.open_rounds as i64);
        metrics.head_block.set(status.duties.head.map_or(0, |head| head.number as i64));
        metrics.head_age.set(status.head_age_secs as i64);
        metrics.text()
    }
}
