//! Holds what the logs say against what the contracts' views say, at the head.
//!
//! Only facts that a log states are compared, never what the rules derive from them. So a mismatch means that a log
//! is missing, and a contract that breaks the rules still shows as a difference. The views answer for past times
//! from today's state, so the endpoint need keep no old state.

use std::collections::BTreeSet;
use std::fmt::Debug;

use alloy_primitives::{Address, U256};
use alloy_sol_types::SolCall;
use futures::{StreamExt, TryStreamExt, stream};
use quorate_rules::interfold::{Entropy, Sortition, Stage, e3_id, e3_id_parts};

use super::Synced;
use super::history::History;
use crate::follower::logs::LOOKUPS_IN_FLIGHT;
use crate::interfold::calls::{Bonding, Interfold, RandomnessProvider, Registry, TicketToken};
use crate::interfold::decode::Deployment;
use crate::interfold::decode::abi::Bonding::BondingAssetConfigUpdated;
use crate::interfold::decode::abi::Interfold::TimeoutConfigUpdated;
use crate::interfold::decode::abi::Registry::{CiphernodeAdded, CiphernodeRemoved, SortitionSubmissionWindowSet};
use crate::{ChainError, Refusal, Rpc};

/// Asks each contract for a view that only its kind has.
pub(super) async fn check_kinds(rpc: &Rpc, deployment: Deployment) -> Result<(), ChainError> {
    let Deployment { interfold, registry, bonding, .. } = deployment;
    answers(rpc, "Interfold", interfold, Interfold::getE3StageCall { e3Id: e3_id(interfold, 0) }).await?;
    answers(rpc, "ciphernode registry", registry, Registry::isEnabledCall { node: registry }).await?;
    answers(rpc, "bonding", bonding, Bonding::ticketPriceCall {}).await
}

async fn answers<C: SolCall>(rpc: &Rpc, contract: &'static str, address: Address, call: C) -> Result<(), ChainError> {
    let wrong = ChainError::WrongContract { contract, address, view: C::SIGNATURE };
    match rpc.call_for_bytes(address, &call, "latest".into()).await {
        Ok(returned) => C::abi_decode_returns_validate(&returned).map(drop).map_err(|_| wrong),
        Err(ChainError::Refused { kind: Refusal::Other, message, .. }) if message.to_lowercase().contains("revert") => {
            Err(wrong)
        }
        Err(error) => Err(error),
    }
}

pub(super) struct Views<'a> {
    pub rpc: &'a Rpc,
    pub history: &'a History,
    pub synced: &'a Synced,
}

impl Views<'_> {
    /// The logs reach back to each contract's set-up, and hold every request and today's price.
    pub async fn check_deployment(&self) -> Result<(), ChainError> {
        let Deployment { interfold, registry, bonding, first_block, .. } = self.history.deployment;
        let logs = || self.history.logs().iter();
        let set_up = [
            ("bonding", logs().any(|log| log.is::<BondingAssetConfigUpdated>(bonding))),
            ("ciphernode registry", logs().any(|log| log.is::<SortitionSubmissionWindowSet>(registry))),
            ("Interfold", logs().any(|log| log.is::<TimeoutConfigUpdated>(interfold))),
        ];
        if let Some((contract, _)) = set_up.into_iter().find(|(_, found)| !found) {
            return Err(ChainError::NoEarlyLog { endpoint: self.rpc.origin(), contract, first_block });
        }

        let ids = self.synced.replay.requests().iter().map(|&id| e3_id_parts(id));
        let seen: BTreeSet<u64> = ids.filter(|id| id.0 == interfold).filter_map(|id| id.1.try_into().ok()).collect();
        let first_gap = (0..).find(|counter| !seen.contains(counter));
        for counter in BTreeSet::from_iter(first_gap.into_iter().chain(seen.last().map(|last| last.saturating_add(1))))
        {
            if self.ask(interfold, Interfold::getE3StageCall { e3Id: e3_id(interfold, counter) }).await? != 0 {
                return Err(self.missing(format!("the contract has a request number {counter}, and the logs do not")));
            }
        }
        let price = self.synced.replay.ticket_price(self.synced.now()).unwrap_or_default();
        self.same("the ticket price", self.ask(bonding, Bonding::ticketPriceCall {}).await?, price)
    }

    pub async fn check_stage(&self, sortition: &Sortition) -> Result<(), ChainError> {
        let (e3_id, stage) = (sortition.terms.e3_id, sortition.stage);
        let what = format!("the stage of request {e3_id:#x}");
        if stage < Stage::COMPLETE {
            let call = Interfold::getE3StageCall { e3Id: e3_id };
            self.same(&what, self.ask(self.history.deployment.interfold, call).await?, stage.0)?;
        }
        let is_explained = match stage {
            Stage::REQUESTED => true,
            Stage::FAILED => sortition.failure.is_some(),
            _ => sortition.committee.is_some(),
        };
        is_explained.then_some(()).ok_or_else(|| self.missing(format!("{what} is {}, and no log says why", stage.0)))
    }

    /// Everything that the request's verdict rests on, except its tickets.
    pub async fn check_request(&self, sortition: &Sortition) -> Result<(), ChainError> {
        let (terms, Deployment { registry, bonding, .. }) = (sortition.terms, self.history.deployment);
        let (e3_id, differs) = (terms.e3_id, !sortition.differences.is_empty());
        if differs && !sortition.submissions.is_empty() && !self.has_obligations(e3_id) {
            return Err(ChainError::ForeignBonding { bonding, registry });
        }
        if differs && let Some(operator) = self.removed_but_never_added() {
            return Err(self.missing(format!("{operator} was removed from the registry, and no log adds it")));
        }
        self.check_stage(sortition).await?;
        if let Entropy::Vrf(request) = terms.entropy {
            let frozen = self.ask(registry, Registry::getSortitionRequestCall { e3Id: e3_id }).await?;
            self.same("the request's threshold", frozen.threshold.into(), terms.threshold)?;
            self.same("the request's ticket price", frozen.ticketPrice, terms.ticket_price)?;
            self.same("the request's time", frozen.requestBlock, U256::from(terms.at.timestamp))?;
            if sortition.response.is_none() {
                let call = RandomnessProvider::getRandomnessCall { requestId: request.request_id };
                self.same("whether the provider answered", self.ask(request.provider, call).await?.fulfilled, false)?;
            }
        }
        if sortition.seed().is_some() {
            let deadline = self.ask(registry, Registry::getCommitteeDeadlineCall { e3Id: e3_id }).await?;
            self.same("the deadline for tickets", deadline, U256::from(sortition.deadline()))?;
        }
        if let Some(committee) = sortition.committee.as_ref().filter(|_| sortition.stage < Stage::COMPLETE && !differs)
        {
            let active = self.ask(registry, Registry::getActiveCommitteeNodesCall { e3Id: e3_id }).await?.nodes;
            self.same("the number of active members", active.len(), committee.active_count())?;
        }
        self.check_pool(terms.snapshot_time(), terms.at.block, terms.capped).await
    }

    /// The operators at the end of second `time`, with the ticket token of `block`. Only the generation that caps
    /// seats by owner can be asked for an owner.
    pub async fn check_pool(&self, time: u64, block: u64, with_owners: bool) -> Result<(), ChainError> {
        let (replay, bonding) = (&self.synced.replay, self.history.deployment.bonding);
        let configs = self.history.logs().iter().filter(|log| log.is::<BondingAssetConfigUpdated>(bonding));
        let token = configs.take_while(|log| log.position().0 <= block).last().and_then(|log| log.topic(1));
        let token =
            token.map(Address::from_word).ok_or_else(|| self.missing("no log names the ticket token".into()))?;

        let operators: Vec<Address> = replay.operators().collect();
        let logged = operators.iter().filter(|&&operator| replay.status(operator, time).active).count();
        let call = Bonding::eligibilityAtCall { operator: bonding, timepoint: U256::from(time) };
        let counted = self.ask(bonding, call).await?.activeOperatorCount;
        if counted > logged {
            return Err(
                self.missing(format!("{counted} operators were active at time {time}, and the logs show {logged}"))
            );
        }
        let checks = stream::iter(operators).map(|operator| self.check_operator(operator, time, token, with_owners));
        checks.buffered(LOOKUPS_IN_FLIGHT).try_collect().await
    }

    async fn check_operator(
        &self,
        operator: Address,
        time: u64,
        token: Address,
        owner: bool,
    ) -> Result<(), ChainError> {
        let (replay, Deployment { registry, bonding, .. }) = (&self.synced.replay, self.history.deployment);
        let (status, timepoint) = (replay.status(operator, time), U256::from(time));
        let about = |what: &str| format!("the {what} of {operator} at time {time}");
        let eligible = self.ask(bonding, Bonding::eligibilityAtCall { operator, timepoint }).await?.active;
        // An identity policy bars operators with no log.
        if eligible || !replay.identity_required(time) {
            self.same(&about("eligibility"), eligible, status.active && status.admitted)?;
        }
        if !eligible {
            return Ok(());
        }
        let balance = self.ask(token, TicketToken::getPastVotesCall { operator, timepoint }).await?;
        self.same(&about("balance"), balance, status.balance)?;
        if owner {
            let owner = self.ask(bonding, Bonding::bondOwnerAtCall { operator, timepoint }).await?;
            self.same(&about("owner"), owner, status.owner.unwrap_or_default())?;
        }
        let registered = self.ask(registry, Registry::isEnabledCall { node: operator }).await?;
        let logged = replay.status(operator, self.synced.head.timestamp).registered;
        self.same(&format!("the registration of {operator}"), registered, logged)
    }

    /// The first ticket of a request always puts its sender under an obligation in the registry's bonding contract.
    fn has_obligations(&self, e3_id: U256) -> bool {
        let bonding = self.history.deployment.bonding;
        let mut logs = self.history.logs().iter();
        logs.any(|log| log.is::<Bonding::CommitteeObligationUpdated>(bonding) && log.topic(1) == Some(e3_id.into()))
    }

    /// No view says who was in the registry at a past time.
    fn removed_but_never_added(&self) -> Option<Address> {
        let (registry, mut present) = (self.history.deployment.registry, BTreeSet::new());
        self.history.logs().iter().find_map(|log| {
            let operator = Address::from_word(log.topic(1)?);
            present.extend(log.is::<CiphernodeAdded>(registry).then_some(operator));
            (log.is::<CiphernodeRemoved>(registry) && !present.remove(&operator)).then_some(operator)
        })
    }

    async fn ask<C: SolCall>(&self, to: Address, call: C) -> Result<C::Return, ChainError> {
        self.rpc.view(to, call, self.synced.head).await
    }

    fn same<T: PartialEq + Debug>(&self, what: &str, viewed: T, logged: T) -> Result<(), ChainError> {
        if viewed == logged {
            return Ok(());
        }
        Err(self.missing(format!("{what} is {viewed:?} in the contract, and {logged:?} by the logs")))
    }

    fn missing(&self, evidence: String) -> ChainError {
        ChainError::LogsMissing { endpoint: self.rpc.origin(), evidence }
    }
}
