//! Prometheus metrics: counters here, and gauges that follow the status.

mod gauges;

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::{Metric, Registry},
};
use quorate_proto::Kind;
use quorate_rules::duties::Report;

use crate::{node::NodeStatus, process::unix_time};

const PREFIX: &str = "quorate";

type Labelled = Family<[(&'static str, String); 1], Counter>;

/// Who sent a malformed message.
#[derive(Debug, Clone, Copy)]
pub enum Sender {
    Peer,
    Hub,
    Endpoint,
}

pub struct Metrics {
    registry: Registry,
    malformed: Labelled,
    certificates: Labelled,
    executions: Labelled,
    deliveries: Labelled,
    settlements: Labelled,
    pub signed_roots: Counter,
    pub reports: Counter,
    missed_snapshots: Counter,
    last_certificate: Family<[(&'static str, String); 1], Gauge>,
}

fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix(PREFIX);
        let r = &mut registry;
        let metrics = Self {
            malformed: register(r, "malformed", "Messages dropped as malformed, by source"),
            certificates: register(r, "certificates", "Claims in the certified batches stored, by kind"),
            executions: register(r, "executions", "Executions of tasks, by result"),
            deliveries: register(r, "deliveries", "Attempts to deliver to the Hub, by result"),
            settlements: register(r, "settlements", "Steps in settling reward receipts on chain, by result"),
            signed_roots: register(r, "signed_roots", "Roots signed"),
            reports: register(r, "reports", "Duties missed, and faults of the Hub or of validators"),
            missed_snapshots: register(r, "missed_snapshots", "Epochs that began with no certified snapshot here"),
            last_certificate: register(r, "last_certificate_timestamp_seconds", "When one was last stored, by kind"),
            registry,
        };
        // A series that starts at zero lets an alert see its first increase.
        [Sender::Peer, Sender::Hub, Sender::Endpoint].into_iter().for_each(|sender| metrics.malformed(sender, 0));
        let kinds = Kind::ALL.map(|kind| kind.to_string());
        let series: [(_, _, &[&str]); 4] = [
            (&metrics.certificates, "kind", &kinds.each_ref().map(String::as_str)),
            (&metrics.executions, "result", &["receipt", "none"]),
            (&metrics.deliveries, "result", &["accepted", "rejected", "failed"]),
            (&metrics.settlements, "result", &["sent", "done", "blocked", "abandoned"]),
        ];
        for (family, label, values) in series {
            values.iter().for_each(|&value| drop(family.get_or_create(&[(label, value.into())])));
        }
        metrics
    }

    pub fn malformed(&self, sender: Sender, count: u64) {
        self.malformed.get_or_create(&[("source", format!("{sender:?}").to_lowercase())]).inc_by(count);
    }

    pub fn certified(&self, kind: Kind) {
        self.certificates.get_or_create(&[("kind", kind.to_string())]).inc();
        self.last_certificate.get_or_create(&[("kind", kind.to_string())]).set(gauges::int(unix_time()));
    }

    pub fn reported(&self, report: &Report) {
        self.missed_snapshots.inc_by(matches!(report, Report::SnapshotMissed { .. }).into());
    }

    pub fn executed(&self, result: &str) {
        self.executions.get_or_create(&[("result", result.into())]).inc();
    }

    pub fn delivered(&self, result: &str) {
        self.deliveries.get_or_create(&[("result", result.into())]).inc();
    }

    pub fn settling(&self, result: &str) {
        self.settlements.get_or_create(&[("result", result.into())]).inc();
    }

    /// The counters and the status, in Prometheus's text format.
    pub fn observe(&self, status: &NodeStatus) -> String {
        let (mut text, mut gauges) = (String::new(), Registry::with_prefix(PREFIX));
        gauges::register(&mut gauges, status);
        for registry in [&self.registry, &gauges] {
            prometheus_client::encoding::prometheus_text::encode(&mut text, registry)
                .expect("writing to a string cannot fail");
        }
        text
    }
}
