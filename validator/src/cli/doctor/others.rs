//! The Hub, the other validators, and this one's own process.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::future::join_all;
use quorate_chain::http::{self, HttpError, origin};
use quorate_proto::{Network, bls::PublicKeyBytes};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{net::TcpStream, time::timeout};
use url::Url;

use super::{Finding, endpoints, machine};
use crate::{
    config::{Config, http_url},
    node::NodeStatus,
    process::unix_time,
};

const PATIENCE: Duration = Duration::from_secs(5);
const MAX_STATUS_BYTES: usize = 8 << 20;
const REACH_PEERS: &str = "check the addresses in `peers` and `peer`, the firewalls, and that those validators run";

#[derive(Default)]
pub struct Hub {
    pub finding: Option<Finding>,
    /// How far this machine's clock is ahead of the Hub's.
    pub clock_lead: Option<i128>,
}

#[derive(Deserialize)]
struct HubStatus {
    time: u64,
}

pub async fn hub(config: &Config, network: &Network) -> Hub {
    let Some(hub) = &network.hub else { return Hub::default() };
    let ask = async {
        let url = config.hub_url.clone().map_or_else(|| http_url("hub.url", &hub.url), Ok)?;
        let shown = origin(&url);
        let status: HubStatus = get(&url, "/v1/status").await.with_context(|| format!("no Hub answers at {shown}"))?;
        anyhow::Ok((shown, i128::from(unix_time()) - i128::from(status.time)))
    };
    let fix = "check `hub_url` or the network file, or tell the Hub's operator";
    match ask.await {
        Ok((shown, lead)) => {
            Hub { finding: Some(Finding::ok("hub", format!("{shown} answers"))), clock_lead: Some(lead) }
        }
        Err(error) => Hub { finding: Some(Finding::of_error("hub", error, fix)), clock_lead: None },
    }
}

pub async fn node_and_peers(
    config: &Config,
    network: &Network,
    key: Option<PublicKeyBytes>,
    is_running: bool,
) -> Vec<Finding> {
    if !is_running {
        let mut findings = vec![
            Finding::ok("node", "it is not running"),
            machine::port("api_listen", config.api_listen),
            machine::port("p2p_listen", config.p2p_listen),
        ];
        findings.extend(dial_peers(config, network, key).await);
        return findings;
    }
    let ask = async { get::<NodeStatus>(&format!("http://{}", config.api_listen).parse()?, "/v1/node").await };
    let status = match ask.await {
        Ok(status) => status,
        Err(error) => {
            let detail = format!("the key is in use, but no validator answers at {}: {error:#}", config.api_listen);
            return vec![Finding::fail("node", detail, "wait for it to start, or use the config that it runs with")];
        }
    };
    let fix = "`quorate status` says more, and `quorate alarm clear` clears an alarm whose cause you know";
    let mut findings: Vec<_> = status.not_ready.iter().map(|reason| Finding::of_error("node", reason, fix)).collect();
    findings.extend(findings.is_empty().then(|| Finding::ok("node", "it runs, and is ready")));
    findings.extend(endpoints::as_ranked(&status.endpoints));
    findings.push(count_peers(status.duties.peers.len(), status.validators, status.quorum, "are connected"));
    findings
}

/// Only opens a TCP connection: a handshake under this key would look like a second node.
async fn dial_peers(config: &Config, network: &Network, key: Option<PublicKeyBytes>) -> Vec<Finding> {
    let set = &network.validators;
    let ours = set.members().iter().find(|member| Some(member.bls_public_key) == key);
    let our_id = ours.and_then(|member| quorate_p2p::peer_id(&member.public_key)).map(|id| id.to_string());
    let listed = network.peers.iter().chain(&config.peers).map(|address| address.trim());
    let others = listed.filter(|address| our_id.as_ref().is_none_or(|id| !address.ends_with(id)));
    let (mut findings, mut reached) = (Vec::new(), BTreeSet::new());
    for outcome in join_all(others.map(dial)).await {
        match outcome {
            Ok(peer_id) => drop(reached.insert(peer_id)),
            Err(finding) => findings.push(finding),
        }
    }
    findings.push(count_peers(reached.len(), set.members().len(), set.quorum(), "accept a connection"));
    findings
}

/// Gives the peer's id.
async fn dial(address: &str) -> Result<&str, Finding> {
    let parts: Vec<_> = address.split('/').collect();
    let place = match parts[..] {
        ["", "ip4" | "ip6" | "dns" | "dns4" | "dns6", host, "tcp", port, "p2p", id] => {
            port.parse::<u16>().ok().map(|port| (host, port, id))
        }
        _ => None,
    };
    let (host, port, id) = place.ok_or_else(|| {
        Finding::fail("peers", format!("`{address}` is no peer's address"), "write /dns4/HOST/tcp/PORT/p2p/PEER_ID")
    })?;
    let connected = timeout(PATIENCE, TcpStream::connect((host, port))).await.unwrap_or_else(|late| Err(late.into()));
    connected
        .map(|_| id)
        .map_err(|cause| Finding::warn("peers", format!("cannot reach {address}: {cause}"), REACH_PEERS))
}

fn count_peers(peers: usize, members: usize, quorum: usize, state: &str) -> Finding {
    let others = members.saturating_sub(1);
    let detail = format!("{peers} of the {others} other validators {state}");
    match peers {
        _ if peers + 1 < quorum => Finding::fail("peers", format!("{detail}; a quorum is {quorum}"), REACH_PEERS),
        _ if peers < others => Finding::warn("peers", detail, REACH_PEERS),
        _ => Finding::ok("peers", detail),
    }
}

/// No error quotes the reply, which may echo a secret in the URL.
async fn get<T: DeserializeOwned>(base: &Url, path: &str) -> Result<T> {
    let url = base.join(&format!("{}{path}", base.path().trim_end_matches('/')))?;
    let response = http::client(&url, PATIENCE)?.get(url).send().await.map_err(HttpError::from)?;
    ensure!(response.status().is_success(), "its status route answers {}", response.status());
    let body = http::read_body(response, MAX_STATUS_BYTES).await?;
    serde_json::from_slice(&body).ok().context("its status route answers in another form")
}
