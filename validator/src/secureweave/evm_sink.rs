//! The `evm` sink: certified reward receipts go to their project's vault, from the validator whose turn it is.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use alloy_primitives::{Address, B256};
use anyhow::{Context, Result};
use parking_lot::Mutex;
use quorate_chain::{
    Endpoints, Health, Rpc,
    settlement::{Payout, Progress, Sender, Setback, Settler, submitter},
};
use quorate_proto::{Claim, Kind, Network};
use quorate_rules::{
    blocks::Block,
    duties::ProjectEpoch,
    necter::{params::PARAMS, rewards::Rewards},
};
use quorate_storage::OutboxEntry;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use crate::{config::Config, keys, node::Node, records::from_json};

pub struct EvmSink {
    wallet: Address,
    pub endpoint_health: Health,
    /// These two are held across requests, so the status never waits for them.
    endpoints: tokio::sync::Mutex<Endpoints>,
    settler: tokio::sync::Mutex<Settler>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    endpoint_problem: Option<String>,
    handover_problem: Option<String>,
    /// By the receipt's digest.
    looks: HashMap<B256, Look>,
}

/// The last look at a receipt that is still owed.
struct Look {
    at: Instant,
    head: B256,
    epoch: ProjectEpoch,
    setback: Option<Setback>,
}

#[derive(Debug, Clone, Serialize, Deserialize, schemars::JsonSchema)]
pub struct SettlementStatus {
    pub wallet: Address,
    /// Receipts that are not yet settled and confirmed.
    pub open: usize,
    /// The worst of what holds them up.
    pub problem: Option<String>,
}

impl EvmSink {
    /// `None` if the config names no wallet.
    pub fn open(config: &Config, network: &Network) -> Result<Option<Self>> {
        let Some(path) = &config.wallet_keystore else { return Ok(None) };
        let wallet = keys::open_wallet(path, &config.password_file)?;
        let sender = Sender::new(wallet, network.chain_id, config.fee_ceiling);
        let rpcs = config.required_rpc_urls()?.iter().map(Rpc::new).collect::<Result<_, _>>()?;
        let endpoints = Endpoints::for_settlement(rpcs, &network.into())?;
        Ok(Some(Self {
            wallet: sender.address(),
            endpoint_health: endpoints.health(),
            endpoints: endpoints.into(),
            settler: Settler::new(sender, config.duties.confirmations).into(),
            state: Mutex::default(),
        }))
    }

    pub fn status(&self) -> SettlementStatus {
        let state = self.state.lock();
        let blocked = state.looks.values().filter_map(|look| Some((look.epoch, look.setback.as_ref()?)));
        // Any project can have a bad vault, and that must not hide what the operator has to fix.
        let worst = blocked.max_by_key(|(epoch, setback)| (!matches!(setback, Setback::Vault(_)), *epoch));
        let problem = state
            .endpoint_problem
            .clone()
            .or(state.handover_problem.clone())
            .or(worst.map(|(epoch, setback)| format!("{epoch}: {setback}")));
        SettlementStatus { wallet: self.wallet, open: state.looks.len(), problem }
    }

    /// Call it once in each `interval`.
    pub async fn review_endpoints(&self, interval: Duration) {
        let mut endpoints = self.endpoints.lock().await;
        endpoints.review_every(interval);
        endpoints.review().await;
        // Only so that the best comes into use: a failure shows in the ranking.
        let _ = endpoints.connect().await;
    }

    /// Each receipt that has not seen `head`, and then one that is blocked: those can pile up without bound.
    fn worth_a_look<'a>(&self, owed: &'a [OutboxEntry], head: Block) -> Vec<&'a OutboxEntry> {
        let state = self.state.lock();
        let look = |entry: &OutboxEntry| state.looks.get(&entry.claim.digest);
        let (blocked, mut chosen): (Vec<_>, Vec<_>) =
            owed.iter().partition(|entry| look(entry).is_some_and(|look| look.setback.is_some()));
        chosen.retain(|entry| look(entry).is_none_or(|look| look.head != head.hash));
        chosen.extend(blocked.into_iter().min_by_key(|entry| look(entry).map(|look| look.at)));
        chosen
    }

    /// Takes one step with a receipt. Says whether it needs no other.
    async fn look(&self, node: &Node, endpoints: &mut Endpoints, head: Block, claim: &Claim) -> Result<bool> {
        let (body, certificate) = block_in_place(|| {
            let certificate = node.certificates.certificate(node.network_id, claim.key())?;
            anyhow::Ok((node.certificates.body(claim)?, certificate.context("an owed certificate is missing")?))
        })?;
        let rewards: Rewards = from_json(&body)?;
        let epoch = ProjectEpoch { project_id: rewards.project_id, epoch: rewards.round };
        let leader = submitter(&node.lineage().serving(head.timestamp).node_keys(), &rewards, head.timestamp);
        let is_our_turn = leader == Some(node.identity.node_key().public_key());
        let step = match Payout::new(rewards, &certificate) {
            Ok(payout) => self.settler.lock().await.advance(endpoints.rpc(), head, &payout, is_our_turn).await,
            Err(reason) => Err(reason.into()),
        };
        blame(endpoints, &step);

        let mut state = self.state.lock();
        let before = state.looks.remove(&claim.digest).and_then(|look| look.setback);
        let setback = match step {
            Ok(Progress::Done) => {
                node.metrics.settling("done");
                return Ok(true);
            }
            Err(Setback::Hopeless(reason)) => {
                node.metrics.settling("abandoned");
                node.report(format!("the rewards of {epoch} cannot be settled: {reason}"));
                return Ok(true);
            }
            Ok(Progress::Sent) => {
                node.metrics.settling("sent");
                tracing::info!("sent the rewards of {epoch} to their vault");
                None
            }
            // Only our turn shows whether a wallet or a vault has been put right.
            Ok(Progress::Waiting) if !is_our_turn => before.filter(|before| !matches!(before, Setback::Endpoint(_))),
            Ok(Progress::Waiting | Progress::Confirming) => None,
            Err(setback) => {
                node.metrics.settling("blocked");
                if before.is_none() {
                    tracing::warn!("cannot settle the rewards of {epoch}, and will keep trying: {setback}");
                }
                Some(setback)
            }
        };
        state.looks.insert(claim.digest, Look { at: Instant::now(), head: head.hash, epoch, setback });
        Ok(false)
    }

    /// Takes one step with a handover, for the network's own verifier. Says whether it needs no other.
    async fn hand_over(&self, node: &Node, endpoints: &mut Endpoints, head: Block, claim: &Claim) -> Result<bool> {
        let Some(verifier) = node.network.verifier else { return Ok(true) };
        let certificate =
            node.certificates.certificate(node.network_id, claim.key())?.context("an owed certificate is missing")?;
        let lineage = node.lineage();
        let Some(next) = lineage.by_hash(claim.digest) else { return Ok(false) };
        let serving = lineage.serving(head.timestamp);
        let turn = head.timestamp / PARAMS.attempt_secs % serving.members().len() as u64;
        let is_our_turn = serving.seat_of(&node.member).map(u64::from) == Some(turn);
        let rpc = endpoints.rpc();
        let step = self.settler.lock().await.hand_over(rpc, head, verifier, (&certificate, next), is_our_turn).await;
        blame(endpoints, &step);
        let problem = step.as_ref().err().map(|setback| format!("the handover to set {}: {setback}", next.id()));
        self.state.lock().handover_problem = problem.clone();
        let is_hopeless = matches!(step, Err(Setback::Hopeless(_)));
        problem.filter(|_| is_hopeless).into_iter().for_each(|problem| node.report(problem));
        Ok(is_hopeless || matches!(step, Ok(Progress::Done)))
    }

    fn endpoint_failed(&self, claim: &Claim) -> bool {
        self.state
            .lock()
            .looks
            .get(&claim.digest)
            .is_some_and(|look| matches!(look.setback, Some(Setback::Endpoint(_))))
    }
}

fn blame(endpoints: &mut Endpoints, step: &Result<Progress, Setback>) {
    if let Err(Setback::Endpoint(error)) = step {
        endpoints.blame(error);
    }
}

/// Returns the entries that need no further attempt. It never sleeps: call it once a poll while any is owed.
pub async fn deliver(node: &Node, owed: &[OutboxEntry]) -> Result<Vec<OutboxEntry>> {
    let sink = node.evm_sink.as_ref().context("`wallet_keystore` is not set")?;
    let endpoints = &mut *sink.endpoints.lock().await;
    let head = endpoints.connect().await;
    sink.state.lock().endpoint_problem = head.as_ref().err().map(ToString::to_string);
    let head = head?;
    let (handovers, receipts): (Vec<_>, Vec<_>) =
        owed.iter().cloned().partition(|entry| entry.claim.kind == Kind::Validators);
    let mut done = Vec::new();
    for entry in handovers {
        done.extend(sink.hand_over(node, endpoints, head, &entry.claim).await?.then_some(entry));
    }
    for entry in sink.worth_a_look(&receipts, head) {
        if sink.look(node, endpoints, head, &entry.claim).await? {
            done.push(entry.clone());
        } else if sink.endpoint_failed(&entry.claim) {
            break;
        }
    }
    Ok(done)
}
