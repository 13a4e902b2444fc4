//! The validator's key: its files, its log, its place in the set, and its wallet.

use alloy_primitives::{U256, utils::format_ether};
use anyhow::Result;
use quorate_chain::Rpc;
use quorate_proto::{Identity, Network, ValidatorSet, bls::PublicKeyBytes};
use quorate_rules::blocks::Block;
use quorate_storage::SigningLog;

use super::Finding;
use crate::{
    cli::{init::MNEMONIC_FILE, survey},
    config::Config,
    keys,
    process::{date, unix_time},
};

/// About what it takes to settle an epoch of 100 recipients.
const GAS_PER_SETTLEMENT: u64 = 600_000;
const RECOVER: &str = "check the path, or rebuild the file with `quorate key recover`";

/// The endpoint with the newest head, if any works.
type Chain<'a> = Option<&'a (Rpc, Block)>;

pub fn keystore(identity: &Result<Identity>) -> Finding {
    match identity {
        Ok(identity) => Finding::ok("keystore", format!("it holds the key {}", identity.member().bls_public_key)),
        Err(error) => Finding::of_error("keystore", error, RECOVER),
    }
}

pub fn privacy(config: &Config) -> Vec<Finding> {
    let secrets = [&config.keystore, &config.password_file].into_iter().chain(&config.wallet_keystore);
    let loose = secrets.filter_map(|path| {
        let (mode, path) = (keys::loose_mode(path)?, path.display());
        Some(Finding::fail("secrets", format!("{path} has mode {mode:04o}"), format!("run `chmod 600 {path}`")))
    });
    let mnemonic = Some(config.keystore.with_file_name(MNEMONIC_FILE)).filter(|path| path.exists()).map(|path| {
        let detail = format!("the mnemonic is still in {}", path.display());
        Finding::warn("secrets", detail, "copy the words to paper or an offline drive, and delete the file")
    });
    let findings: Vec<_> = loose.chain(mnemonic).collect();
    if findings.is_empty() { vec![Finding::ok("secrets", "only their owner can read them")] } else { findings }
}

pub fn signing_log(config: &Config, network: &Network, key: PublicKeyBytes, chain: Chain) -> Finding {
    match SigningLog::inspect(&config.data_dir.signing_log(), key, Some(network.id())) {
        Ok(floor) if floor > now(chain) => Finding::warn(
            "signing log",
            format!("it refuses every epoch and request that begins before {}", date(floor)),
            "wait: the node signs again by itself",
        ),
        Ok(_) => Finding::ok("signing log", "it is this key's, and may sign"),
        Err(error) => Finding::of_error(
            "signing log",
            error,
            "check its owner and its disk; if it is damaged, move it aside and run `quorate history init`",
        ),
    }
}

pub async fn membership(network: &Network, key: PublicKeyBytes, chain: Chain<'_>) -> Finding {
    const CHECK: &str = "membership";
    let mut sets = vec![network.validators.clone()];
    if let Some((rpc, _)) = chain {
        match survey::announcements(rpc, network).await {
            Ok(announced) => sets.extend(announced.into_iter().filter_map(|next| next.set.ok())),
            Err(error) => return Finding::of_error(CHECK, error, "check `validator_registry` in the network file"),
        }
    }
    let active = sets.iter().rposition(|set| set.active_from() <= now(chain)).unwrap_or(0);
    let is_ours = |set: &&ValidatorSet| set.members().iter().any(|member| member.bls_public_key == key);
    let ask = "have the registry's owner announce a set with this key";
    match (sets[active..].iter().find(is_ours), sets.iter().rfind(is_ours)) {
        (Some(set), _) => {
            let (size, from) = (set.members().len(), date(set.active_from()));
            Finding::ok(CHECK, format!("this key is one of the {size} in set {}, which serves from {from}", set.id()))
        }
        (None, Some(set)) => Finding::warn(
            CHECK,
            format!("this key's last set was {}, and set {} has taken over", set.id(), sets[active].id()),
            format!("let the node finish its last epoch; to return, {ask}"),
        ),
        (None, None) => Finding::fail(
            CHECK,
            format!("this key is in none of the {} sets that are known", sets.len()),
            format!("check `keystore` and `network`, or {ask}"),
        ),
    }
}

pub async fn wallet(config: &Config, chain: Chain<'_>) -> Finding {
    let Some(path) = &config.wallet_keystore else {
        return Finding::warn("wallet", "there is none, so this node settles no rewards", "set `wallet_keystore`");
    };
    let address = match keys::open_wallet(path, &config.password_file) {
        Ok(wallet) => wallet.address(),
        Err(error) => return Finding::of_error("wallet", error, RECOVER),
    };
    let Some((rpc, _)) = chain else {
        return Finding::warn("wallet", format!("the balance of {address} is unknown"), "repair the endpoint first");
    };
    let balance: U256 = match rpc.request("eth_getBalance", (address, "latest")).await {
        Ok(balance) => balance,
        Err(error) => return Finding::of_error("wallet", error, "use an endpoint that serves balances"),
    };
    let needed = U256::from(config.fee_ceiling) * U256::from(GAS_PER_SETTLEMENT);
    let detail = format!("{address} holds {} ether", ether(balance));
    let fix = format!("send it ether: one settlement can cost {} at `max_fee_gwei`", ether(needed));
    match balance {
        U256::ZERO => Finding::fail("wallet", detail, fix),
        _ if balance < needed => Finding::warn("wallet", detail, fix),
        _ => Finding::ok("wallet", detail),
    }
}

fn now(chain: Chain) -> u64 {
    chain.map_or_else(unix_time, |(_, head)| head.timestamp)
}

fn ether(wei: U256) -> String {
    format_ether(wei).trim_end_matches('0').trim_end_matches('.').into()
}
