//! How far a key's signatures can reach, when no log says what they were.

use anyhow::{Context, Result, ensure};
use quorate_chain::{Rpc, http};
use quorate_proto::{Kind, Network, word};
use quorate_rules::necter::params::PARAMS;
use quorate_storage::Subject;
use url::Url;

use super::survey;
use crate::{config::Config, process::unix_time};

/// A floor above every claim that can have been signed by now, except the handovers beside it.
///
/// A snapshot is signed from its epoch's beacon time, which is equally far ahead for every epoch length. A handover
/// is signed days ahead, and a floor above it would silence the key until then, so each is barred alone.
pub async fn reach(config: &Config, network: &Network) -> Result<(u64, Vec<Subject>)> {
    let (mut now, mut sets) = (0, Vec::new());
    if network.hub.is_some() || !network.validator_registry.is_zero() {
        let (rpc, time) = newest(config.required_rpc_urls()?, network.chain_id).await?;
        (now, sets) = (time, survey::announcements(&rpc, network).await.context("cannot read the announced sets")?);
    }
    if let Some(interfold) = network.interfold {
        let urls = config.interfold_urls(network.chain_id, interfold.chain_id)?;
        now = now.max(newest(urls, interfold.chain_id).await?.1);
    }
    // The skew allows for an endpoint that is behind the one that the key last signed from.
    let floor = now.saturating_add(PARAMS.beacon_offset_secs + PARAMS.max_skew + 1);
    let announced = sets.iter().filter(|set| set.active_from > floor);
    Ok((floor, announced.map(|set| Subject { kind: Kind::Validators, subject: word(set.id) }).collect()))
}

/// The endpoint with the latest head, and that head's time.
async fn newest(urls: &[Url], chain_id: u64) -> Result<(Rpc, u64)> {
    let connect = async |url| survey::connect(url, chain_id).await.map(|(rpc, head)| (url, rpc, head.timestamp));
    let answers = futures::future::join_all(urls.iter().map(connect)).await;
    let best = answers.into_iter().max_by_key(|answer| answer.as_ref().ok().map(|&(_, _, time)| time));
    let (url, rpc, time) = best.context("no endpoint is set")?.context("the floor needs the chain's time")?;
    // Too early a time would leave signatures uncovered, and too late a one would silence the key for good.
    let gap = time.abs_diff(unix_time());
    ensure!(
        gap <= PARAMS.max_skew || !survey::follows_the_clock(chain_id),
        "the head of {} is {gap} s from this machine's clock, so one of them is wrong\n\
         fix: use an endpoint that is in sync, and set the clock",
        http::origin(url)
    );
    Ok((rpc, time))
}
