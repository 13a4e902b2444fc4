//! One ciphernode: it performs what the operator library asks for, and keeps the library's state on disk.

use std::{
    collections::{BTreeSet, VecDeque},
    path::{Path, PathBuf},
};

use alloy_primitives::{Address, U256};
use anyhow::{Result, ensure};
use quorate::files::{read_json, write_json};
use quorate_chain::{
    ChainError,
    interfold::{
        calls::Registry::finalizeCommitteeCall,
        dev::DevInterfold,
        stand_ins::TestnetInterfold::{publishPlaintextCall, publishPublicKeyCall},
    },
};
use quorate_rules::interfold::{
    DEFAULT_BUDGET, Search, Sortition, Stage,
    operator::{Action, Budgets, Input, Operator, Phase, Shortlist},
};
use tokio::task::block_in_place;

use super::{Script, TicketFault};

pub(super) struct Ciphernode {
    operator: Operator,
    file: PathBuf,
    published: BTreeSet<(U256, Phase)>,
}

/// What the ciphernodes share at one head.
#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub contracts: &'a DevInterfold,
    pub script: &'a Script,
    pub now: u64,
    /// Those that have not ended, or have only just.
    pub requests: &'a [Sortition],
}

impl Ciphernode {
    pub fn open(dir: &Path, address: Address, budgets: Budgets) -> Result<Self> {
        let file = dir.join(format!("{address:x}.json"));
        let operator: Operator =
            if file.exists() { read_json("a ciphernode's state", &file)? } else { Operator::new(address, budgets) };
        ensure!(operator.address() == address, "{} is the state of another ciphernode", file.display());
        Ok(Self { operator, file, published: BTreeSet::new() })
    }

    pub async fn act(&mut self, scene: Scene<'_>) -> Result<()> {
        for sortition in scene.requests {
            self.feed(scene, Input::Chain(sortition)).await?;
            let e3_id = sortition.terms.e3_id;
            let phase = match sortition.stage {
                Stage::COMMITTEE_FINALIZED => Input::PhaseReady { e3_id, phase: Phase::PublicKey },
                Stage::KEY_PUBLISHED => Input::PhaseDone { e3_id, phase: Phase::PublicKey },
                Stage::CIPHERTEXT_READY => Input::PhaseReady { e3_id, phase: Phase::Plaintext },
                _ => continue,
            };
            self.feed(scene, phase).await?;
            self.publish_if_our_turn(scene, sortition).await?;
        }
        self.feed(scene, Input::Tick).await
    }

    /// When the aggregator of a request gives way, as this node sees it.
    pub fn turn_deadline(&self, e3_id: U256) -> Option<u64> {
        self.operator.turn(e3_id).map(|turn| turn.deadline)
    }

    async fn feed(&mut self, scene: Scene<'_>, input: Input<'_>) -> Result<()> {
        let mut inputs = VecDeque::from([input]);
        while let Some(input) = inputs.pop_front() {
            let mut actions = self.operator.step(scene.now, input);
            actions.sort_by_key(|action| !matches!(action, Action::Store { .. }));
            for action in actions {
                inputs.extend(self.perform(scene, action).await?);
            }
        }
        Ok(())
    }

    async fn perform(&self, scene: Scene<'_>, action: Action) -> Result<Option<Input<'static>>> {
        let (us, DevInterfold { chain, deployment }) = (self.operator.address(), scene.contracts);
        let request = |e3_id| scene.requests.iter().find(|sortition| sortition.terms.e3_id == e3_id);
        match action {
            Action::Store { revision } => {
                block_in_place(|| write_json(&self.file, &self.operator))?;
                return Ok(Some(Input::Stored { revision }));
            }
            Action::Rank { e3_id } => {
                let shortlist = block_in_place(|| Shortlist::of(request(e3_id)?, Search::quiet(DEFAULT_BUDGET)));
                return Ok(Some(Input::Ranked { e3_id, place: shortlist.and_then(|list| list.place(us)) }));
            }
            Action::SubmitTicket { e3_id, ticket } => {
                let held = request(e3_id).and_then(|sortition| Some(sortition.pool.get(us)?.tickets));
                let ticket = match scene.script.tickets.get(&us) {
                    Some(TicketFault::Skip) => return Ok(None),
                    Some(TicketFault::Worse) => U256::from(ticket) % held.unwrap_or(U256::MAX) + U256::ONE,
                    None => U256::from(ticket),
                };
                tracing::info!(operator = %us, "sends ticket {ticket} for {e3_id:#x}");
                scene.contracts.submit(e3_id, us, ticket).await?;
            }
            Action::Preflight { e3_id } => {
                let succeeds = match chain.rpc().call(deployment.registry, &finalizeCommitteeCall { e3Id: e3_id }).await
                {
                    Err(ChainError::Refused { .. }) => false,
                    result => result.map(|_| true)?,
                };
                return Ok(Some(Input::Preflight { e3_id, succeeds }));
            }
            Action::Finalize { e3_id } => {
                tracing::info!(operator = %us, "finalizes {e3_id:#x}");
                chain.send_as(us, deployment.registry, &finalizeCommitteeCall { e3Id: e3_id }).await?;
            }
            Action::Aggregator { e3_id, turn, is_us: true } => {
                tracing::info!(operator = %us, ?turn, "is the aggregator of {e3_id:#x}");
            }
            Action::Aggregator { .. } => {}
        }
        Ok(None)
    }

    /// There is no cryptography here, so an aggregator has its result at once.
    async fn publish_if_our_turn(&mut self, scene: Scene<'_>, sortition: &Sortition) -> Result<()> {
        let (us, e3_id) = (self.operator.address(), sortition.terms.e3_id);
        let party = sortition.committee.as_ref().and_then(|committee| committee.party(us));
        let Some(turn) = self.operator.turn(e3_id).filter(|turn| Some(turn.party) == party) else { return Ok(()) };
        if scene.script.stalled_parties.contains(&turn.party) || self.published.contains(&(e3_id, turn.phase)) {
            return Ok(());
        }
        let DevInterfold { chain, deployment } = scene.contracts;
        if turn.phase == Phase::Plaintext {
            chain.send_as(us, deployment.interfold, &publishPlaintextCall { e3Id: e3_id }).await?;
        } else {
            chain.send_as(us, deployment.interfold, &publishPublicKeyCall { e3Id: e3_id }).await?;
        }
        self.published.insert((e3_id, turn.phase));
        Ok(())
    }
}
