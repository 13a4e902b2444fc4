//! Each endpoint on its own, since failover hides a broken one until it is needed.

use std::{slice, sync::Arc, time::Duration};

use futures::future::join_all;
use quorate_chain::{
    ChainError, Condition, EndpointHealth, EventStore, Follower, MemoryEvents, Rpc, Stream, http::origin,
    interfold::InterfoldFollower,
};
use quorate_proto::{Network, interfold::Deployment};
use quorate_rules::blocks::Block;
use tokio::time::timeout;
use url::Url;

use super::Finding;
use crate::{cli::survey, config::Config, process::unix_time};

/// Heads are not asked for at the same instant.
const MAX_BLOCKS_BEHIND: u64 = 8;
/// Ethereum finalizes in 13 to 19 minutes.
const MAX_FINALITY_LAG_SECS: u64 = 3600;
const REPLAY_BUDGET: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Chains {
    pub findings: Vec<Finding>,
    /// The endpoint of the network's chain that has the newest head.
    pub best: Option<(Rpc, Block)>,
    /// How far this machine's clock is ahead of the newest block.
    pub clock_lead: Option<i128>,
}

/// Whose events an endpoint must serve.
#[derive(Clone, Copy)]
enum Events<'a> {
    Necter(&'a Network),
    Interfold(Deployment),
}

pub async fn examine(config: &Config, network: &Network) -> Chains {
    let mut wanted = Vec::new();
    if network.hub.is_some() {
        wanted.push((config.required_rpc_urls(), network.chain_id, Events::Necter(network)));
    }
    if let Some(at) = network.interfold {
        wanted.push((config.interfold_urls(network.chain_id, at.chain_id), at.chain_id, Events::Interfold(at)));
    }
    // Endpoints that serve both are judged once.
    let (mut chains, mut groups) = (Chains::default(), Vec::<(&[Url], u64, Vec<Events>)>::new());
    for (urls, chain_id, events) in wanted {
        match (urls, groups.last_mut()) {
            (Err(error), _) => chains.findings.push(Finding::of_error("endpoint", error, "set an endpoint")),
            (Ok(urls), Some(group)) if (group.0, group.1) == (urls, chain_id) => group.2.push(events),
            (Ok(urls), _) => groups.push((urls, chain_id, vec![events])),
        }
    }
    for (urls, chain_id, events) in groups {
        let answers = join_all(urls.iter().map(|url| survey::connect(url, chain_id))).await;
        let best = answers.iter().flatten().max_by_key(|(_, head)| head.number).cloned();
        let newest = best.as_ref().map(|&(_, head)| head);
        if let Some(head) = newest.filter(|_| survey::follows_the_clock(chain_id)) {
            chains.clock_lead.get_or_insert(i128::from(unix_time()) - i128::from(head.timestamp));
        }
        let judged =
            urls.iter().zip(answers).map(|(url, answer)| judge(config, url, answer, chain_id, newest, &events));
        for (index, findings) in join_all(judged).await.into_iter().enumerate() {
            chains.findings.extend(findings.into_iter().map(|finding| finding.about(format_args!("endpoint {index}"))));
        }
        chains.best = chains.best.or(best.filter(|_| chain_id == network.chain_id));
    }
    chains
}

/// What a running node has learnt over time, which one look may miss.
pub fn as_ranked(endpoints: &[EndpointHealth]) -> impl Iterator<Item = Finding> {
    let fix = "repair or replace it: the node prefers any that is healthy, and takes this one again once it is";
    let unwell = endpoints.iter().filter(|endpoint| endpoint.condition != Condition::Healthy);
    unwell.map(move |endpoint| Finding::warn("ranking", format!("for {}, {endpoint}", endpoint.purpose), fix))
}

async fn judge(
    config: &Config,
    url: &Url,
    answer: Result<(Rpc, Block), ChainError>,
    chain_id: u64,
    newest: Option<Block>,
    events: &[Events<'_>],
) -> Vec<Finding> {
    let (rpc, head) = match answer {
        Ok(answer) => answer,
        Err(error) => return vec![Finding::of_error("endpoint", error, "check the URL, its key, and that it is up")],
    };
    let mut findings = vec![
        Finding::ok("endpoint", format!("{} serves chain {chain_id}", origin(url))),
        lag(url, head, newest.unwrap_or(head), survey::follows_the_clock(chain_id).then_some(config.stall)),
        finality(url, &rpc, head).await,
    ];
    findings.extend(join_all(events.iter().map(|&events| old_logs(url, events, config.max_log_range))).await);
    findings
}

fn lag(url: &Url, head: Block, newest: Block, max_age: Option<Duration>) -> Finding {
    let (behind, age) = (newest.number.saturating_sub(head.number), unix_time().saturating_sub(head.timestamp));
    let at = format!("{} is at block {}", origin(url), head.number);
    if behind > MAX_BLOCKS_BEHIND {
        Finding::fail("lag", format!("{at}, {behind} behind another endpoint"), "let it finish syncing, or replace it")
    } else if max_age.is_some_and(|max_age| age > max_age.as_secs()) {
        let fix = "if the clock is right, let the endpoint finish syncing, or replace it";
        Finding::fail("lag", format!("{at}, which is {age} s old"), fix)
    } else {
        Finding::ok("lag", at)
    }
}

async fn finality(url: &Url, rpc: &Rpc, head: Block) -> Finding {
    let finalized = match rpc.finalized().await {
        Ok(finalized) => finalized,
        Err(error) => return Finding::of_error("finality", error, "use an endpoint that knows the `finalized` tag"),
    };
    let lag = head.timestamp.saturating_sub(finalized.timestamp);
    let detail = format!("{} has finalized block {}, {lag} s before its head", origin(url), finalized.number);
    if lag > MAX_FINALITY_LAG_SECS {
        Finding::warn("finality", detail, "check its consensus client: new sets and Interfold wait for finality")
    } else {
        Finding::ok("finality", detail)
    }
}

/// Replays as the node does, so that the node's own proof of completeness is the judge.
async fn old_logs(url: &Url, events: Events<'_>, range: u64) -> Finding {
    let (urls, store) = (slice::from_ref(url), Arc::new(MemoryEvents::default()));
    let replay = async {
        match events {
            Events::Necter(network) => {
                Follower::new(urls, network.into(), range, store.clone())?.sync().await.map(drop)
            }
            Events::Interfold(at) => InterfoldFollower::new(urls, at, range, store.clone())?.sync().await.map(drop),
        }
    };
    let whose = if matches!(events, Events::Necter(_)) { "Staking and the projects" } else { "Interfold" };
    match timeout(REPLAY_BUDGET, replay).await {
        Ok(Ok(())) => Finding::ok("old logs", format!("{} serves the logs of {whose}", origin(url))),
        Ok(Err(error)) => Finding::of_error("old logs", error, "use an endpoint that keeps old logs"),
        // Events are stored without gaps, so this is the oldest there is.
        Err(_) if store.events(Stream::Staking.into(), 0, 1).is_ok_and(|first| !first.is_empty()) => {
            Finding::ok("old logs", format!("{} serves Staking's first log", origin(url)))
        }
        Err(_) => Finding::warn(
            "old logs",
            format!("{} did not serve all logs of {whose} in {} s", origin(url), REPLAY_BUDGET.as_secs()),
            "a long history takes longer: start the node, and see that `quorate status` becomes ready",
        ),
    }
}
