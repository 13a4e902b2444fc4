//! The node's status as gauges. They are made anew for each scrape, so one whose value is unknown is absent rather
//! than stale or zero.

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};
use quorate_chain::{Condition, EndpointHealth};

use crate::{node::NodeStatus, process::unix_time};

pub fn register(registry: &mut Registry, status: &NodeStatus) {
    for (name, help, value) in plain(status) {
        value.into_iter().for_each(|value| registry.register(name, help, ConstGauge::new(value)));
    }
    let info = Family::<_, Gauge>::default();
    info.get_or_create(&[("version", status.version.clone()), ("network", status.network.clone())]).set(1);
    registry.register("build_info", "Always 1; its labels name the release and the network", info);

    let roots = Family::<_, Gauge>::default();
    for signer in &status.duties.signers {
        for (result, count) in [("signed", signer.signed), ("missed", signer.missed)] {
            roots
                .get_or_create(&[("validator", signer.validator.to_string()), ("result", result.into())])
                .set(int(count));
        }
    }
    registry.register("recent_roots", "Of this node's latest roots, how many each validator signed or missed", roots);
    register_endpoints(registry, &status.endpoints);
}

/// By index alone, since even a host's name may say more than a scraper should know.
fn register_endpoints(registry: &mut Registry, endpoints: &[EndpointHealth]) {
    let [healthy, in_use, head] = std::array::from_fn(|_| Family::<_, Gauge>::default());
    let failures = Family::<_, Counter>::default();
    for endpoint in endpoints {
        let labels = [("purpose", endpoint.purpose.clone()), ("index", endpoint.index.to_string())];
        healthy.get_or_create(&labels).set((endpoint.condition == Condition::Healthy).into());
        in_use.get_or_create(&labels).set(endpoint.in_use.into());
        failures.get_or_create(&labels).inc_by(endpoint.failures);
        if let Some(number) = endpoint.head {
            head.get_or_create(&labels).set(int(number));
        }
    }
    registry.register("endpoint_healthy", "1 while nothing is known against the endpoint", healthy);
    registry.register("endpoint_in_use", "1 for the endpoint that gave the last answer", in_use);
    registry.register("endpoint_head_block", "The endpoint's head at its last check", head);
    registry.register("endpoint_failures", "Checks and pieces of work that the endpoint failed", failures);
}

fn plain(status: &NodeStatus) -> impl Iterator<Item = (&'static str, &'static str, Option<i64>)> {
    let (duties, wallet) = (&status.duties, status.settlement.as_ref());
    let finalized = status.finalized.or(duties.interfold.as_ref().map(|interfold| interfold.finalized));
    let finality_lag = duties.head.zip(finalized).map(|(head, last)| head.timestamp.saturating_sub(last.timestamp));
    let head_arrived = int(unix_time().saturating_sub(status.head_age_secs));
    let always = [
        ("ready", "1 while /readyz answers 200", status.not_ready.is_empty().into()),
        ("uptime_seconds", "Time since the node started", int(status.uptime_secs)),
        ("alarms", "Alarms that wait for the operator", int(status.alarms.len())),
        ("set_id", "The validator set that is active", int(status.set_id)),
        ("validators", "Members of that set", int(status.validators)),
        ("quorum", "Signatures that a certificate takes", int(status.quorum)),
        ("member", "1 while this node is in that set", status.validator.is_some().into()),
        ("peers", "Validators connected", int(duties.peers.len())),
        ("open_rounds", "Rounds that wait for a certificate", int(duties.open_rounds)),
        ("outbox", "Certificates that the Hub has yet to accept, up to 1000", int(status.undelivered)),
        (
            "head_block",
            "The last block whose events are proven complete",
            duties.head.map_or(0, |head| int(head.number)),
        ),
        ("head_age_seconds", "Time since a new head arrived", int(status.head_age_secs)),
    ];
    let when_known = [
        ("finality_lag_seconds", "Chain time from the finalized block to the head", finality_lag.map(int)),
        (
            "clock_skew_seconds",
            "This machine's clock when the head arrived, less the head's time",
            duties.head.map(|head| head_arrived - int(head.timestamp)),
        ),
        (
            "next_deadline_seconds",
            "Chain time until an epoch starts whose snapshot is not yet certified",
            status.next_deadline_secs.map(int),
        ),
        ("open_settlements", "Reward receipts not yet settled on chain", wallet.map(|wallet| int(wallet.open))),
        (
            "settlement_problem",
            "1 while the wallet, the fees or a vault hold a settlement up",
            wallet.map(|wallet| wallet.problem.is_some().into()),
        ),
    ];
    always.map(|(name, help, value)| (name, help, Some(value))).into_iter().chain(when_known)
}

/// An endpoint can send any number.
pub fn int(value: impl TryInto<i64>) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}
