//! Prometheus metrics.

use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::{Metric, Registry},
};
use quorate_proto::Kind;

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
    pub ready: Gauge,
    pub alarms: Gauge,
    pub peers: Gauge,
    pub open_rounds: Gauge,
    pub head_block: Gauge,
    pub head_age: Gauge,
}

fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("quorate");
        let r = &mut registry;
        let metrics = Self {
            malformed: register(r, "malformed", "Messages dropped as malformed, by source"),
            certificates: register(r, "certificates", "Claims in the certified batches stored, by kind"),
            executions: register(r, "executions", "Executions of tasks, by result"),
            deliveries: register(r, "deliveries", "Attempts to deliver to the Hub, by result"),
            settlements: register(r, "settlements", "Steps in settling reward receipts on chain, by result"),
            signed_roots: register(r, "signed_roots", "Roots signed"),
            reports: register(r, "reports", "Duties missed, and faults of the Hub or of validators"),
            ready: register(r, "ready", "1 while /readyz answers 200"),
            alarms: register(r, "alarms", "Alarms that wait for the operator"),
            peers: register(r, "peers", "Validators connected"),
            open_rounds: register(r, "open_rounds", "Rounds that wait for a certificate"),
            head_block: register(r, "head_block", "The last block whose events are proven complete"),
            head_age: register(r, "head_age_seconds", "Time since a new head arrived"),
            registry,
        };
        // A series that starts at zero lets an alert see its first increase.
        [Sender::Peer, Sender::Hub, Sender::Endpoint].into_iter().for_each(|sender| metrics.malformed(sender, 0));
        for result in ["blocked", "abandoned"] {
            let _ = metrics.settlements.get_or_create(&[("result", result.into())]);
        }
        metrics
    }

    pub fn malformed(&self, sender: Sender, count: u64) {
        self.malformed.get_or_create(&[("source", format!("{sender:?}").to_lowercase())]).inc_by(count);
    }

    pub fn certified(&self, kind: Kind) {
        self.certificates.get_or_create(&[("kind", kind.to_string())]).inc();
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

    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::prometheus_text::encode(&mut text, &self.registry)
            .expect("writing to a string cannot fail");
        text
    }
}
