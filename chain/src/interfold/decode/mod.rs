//! The one place that maps Interfold's logs to the rules' events.

pub mod abi;

use abi::{Bonding::BondingEvents, Interfold::InterfoldEvents, Provider::ProviderEvents, Registry::RegistryEvents};
use alloy_primitives::{Address, B256, LogData};
use alloy_sol_types::{Error, SolEventInterface};
pub use quorate_proto::interfold::Deployment;
use quorate_rules::interfold::{AdmissionPolicy, Change, OperatorChange, RequestChange, Setting, Stage};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Contract {
    Interfold,
    Registry,
    Bonding,
    /// It has no fixed address: each request names its own.
    Provider,
}

impl Contract {
    pub const ALL: [Self; 4] = [Self::Interfold, Self::Registry, Self::Bonding, Self::Provider];

    /// The first topic of each of its events that the rules read.
    pub fn signatures(self) -> impl Iterator<Item = B256> {
        let selectors = match self {
            Self::Interfold => InterfoldEvents::SELECTORS,
            Self::Registry => RegistryEvents::SELECTORS,
            Self::Bonding => BondingEvents::SELECTORS,
            Self::Provider => ProviderEvents::SELECTORS,
        };
        selectors.iter().map(B256::from)
    }

    /// `None` for the provider.
    pub fn address(self, deployment: &Deployment) -> Option<Address> {
        match self {
            Self::Interfold => Some(deployment.interfold),
            Self::Registry => Some(deployment.registry),
            Self::Bonding => Some(deployment.bonding),
            Self::Provider => None,
        }
    }
}

/// Of all four contracts.
pub fn signatures() -> Vec<B256> {
    Contract::ALL.into_iter().flat_map(Contract::signatures).collect()
}

/// `None` for a log that the rules do not read, or that comes from another contract than the one that should emit it.
/// A response is passed on whoever emits it, since only the replay knows the request's provider.
pub fn change(deployment: &Deployment, emitter: Address, log: &LogData) -> Result<Option<Change>, Error> {
    let (topics, data) = (log.topics(), &log.data);
    let emits = |contract: &Contract| {
        contract.address(deployment).is_none_or(|address| address == emitter)
            && contract.signatures().any(|signature| topics.first() == Some(&signature))
    };
    Ok(match Contract::ALL.into_iter().find(emits) {
        Some(Contract::Interfold) => Some(interfold(InterfoldEvents::decode_raw_log(topics, data)?)),
        Some(Contract::Registry) => registry(RegistryEvents::decode_raw_log(topics, data)?),
        Some(Contract::Bonding) => Some(bonding(BondingEvents::decode_raw_log(topics, data)?)),
        // A stranger's garbled imitation must not stop a replay.
        Some(Contract::Provider) => ProviderEvents::decode_raw_log(topics, data).ok().map(provider),
        None => None,
    })
}

// Times, heights and counts saturate: no block reaches 2^64, so comparisons come out as they do in 256 bits.

fn interfold(event: InterfoldEvents) -> Change {
    match event {
        InterfoldEvents::E3Requested(e) => {
            Change::Request(e.e3Id, RequestChange::Requested { size: e.e3.committeeSize })
        }
        InterfoldEvents::CommitteeThresholdsUpdated(e) => {
            Change::Setting(Setting::Threshold { size: e.size, threshold: e.threshold.into() })
        }
        InterfoldEvents::TimeoutConfigUpdated(e) => {
            Change::Setting(Setting::DkgWindow(e.config.dkgWindow.saturating_to()))
        }
        InterfoldEvents::E3StageChanged(e) => Change::Request(e.e3Id, RequestChange::Stage(Stage(e.newStage))),
        InterfoldEvents::E3Failed(e) => Change::Request(e.e3Id, RequestChange::Failed { reason: e.reason }),
    }
}

fn registry(event: RegistryEvents) -> Option<Change> {
    use {Change::Request, RegistryEvents::*};
    Some(match event {
        CiphernodeAdded(e) => Change::Operator(e.node, OperatorChange::Registered(true)),
        CiphernodeRemoved(e) => Change::Operator(e.node, OperatorChange::Registered(false)),
        SortitionSubmissionWindowSet(e) => {
            Change::Setting(Setting::SubmissionWindow(e.sortitionSubmissionWindow.saturating_to()))
        }
        RandomnessProviderSet(e) => Change::Setting(Setting::Provider(e.randomnessProvider)),
        CommitteeRequested(e) => {
            let (entropy_block, deadline) = (e.entropyBlock.saturating_to(), e.committeeDeadline.saturating_to());
            let (threshold, ticket_price) = (e.threshold.into(), e.ticketPrice);
            Request(e.e3Id, RequestChange::BlockHashRequested { entropy_block, threshold, deadline, ticket_price })
        }
        CommitteeBondOwnerCapEnabled(e) => Request(e.e3Id, RequestChange::OwnerCapEnabled),
        CommitteeRandomnessRequested(e) => {
            let (request_id, provider, deadline) = (e.requestId, e.provider, e.randomnessDeadline.saturating_to());
            Request(e.e3Id, RequestChange::RandomnessRequested { request_id, provider, deadline })
        }
        RandomnessCircuitBreakerTripped(e) => Request(e.e3Id, RequestChange::BreakerTripped),
        TicketSubmitted(e) => {
            let (operator, ticket, score) = (e.node, e.ticketId, e.score.into());
            Request(e.e3Id, RequestChange::TicketSubmitted { operator, ticket, score })
        }
        SortitionCommitteeFinalized(e) => {
            let scores = e.scores.into_iter().map(B256::from).collect();
            Request(e.e3Id, RequestChange::Finalized { members: e.committee, scores })
        }
        CommitteeFormationFailed(e) => {
            let (candidates, required) = (e.nodesSubmitted.saturating_to(), e.thresholdRequired.saturating_to());
            Request(e.e3Id, RequestChange::FormationFailed { candidates, required })
        }
        // Activation only repeats the finalization.
        CommitteeActivationChanged(e) if e.active => return None,
        CommitteeActivationChanged(e) => Request(e.e3Id, RequestChange::Released),
        CommitteeMemberExpelled(e) => {
            let (operator, active_after) = (e.node, e.activeCountAfter.saturating_to());
            Request(e.e3Id, RequestChange::Expelled { operator, active_after })
        }
    })
}

fn bonding(event: BondingEvents) -> Change {
    use {BondingEvents::*, Change::Operator};
    match event {
        // Never the sum of `delta`, which for a slash also counts funds queued for exit.
        TicketBalanceUpdated(e) => Operator(e.operator, OperatorChange::Balance(e.newBalance)),
        OperatorActivationChanged(e) => Operator(e.operator, OperatorChange::Active(e.active)),
        BondOwnerSet(e) => Operator(e.operator, OperatorChange::Owner(e.bondOwner)),
        AdmissionStarted(e) => Operator(e.operator, OperatorChange::AdmissionStarted(e.timepoint.saturating_to())),
        EligibilityConfigurationVersionUpdated(_) => Change::Setting(Setting::EligibilityReset),
        BondingAssetConfigUpdated(e) => Change::Setting(Setting::TicketPrice(e.ticketPrice)),
        IdentityPolicyUpdated(e) => Change::Setting(Setting::IdentityRequired(e.required)),
        AdmissionPolicyUpdated(e) => Change::Setting(Setting::Admission(AdmissionPolicy {
            cooldown_enabled: e.policy.cooldownEnabled,
            cooldown: e.policy.cooldownDuration.saturating_to(),
            paused: e.policy.admissionsPaused,
            pause_time: e.policy.pauseTimepoint.saturating_to(),
            pause_cooldown_enabled: e.policy.pauseCooldownEnabled,
            pause_cooldown: e.policy.pauseCooldownDuration.saturating_to(),
        })),
    }
}

fn provider(ProviderEvents::RandomnessFulfilled(e): ProviderEvents) -> Change {
    let (request_id, word, fulfilled_at) = (e.requestId, e.randomWord, e.fulfilledAt.saturating_to());
    Change::Request(e.e3Id, RequestChange::RandomnessFulfilled { request_id, word, fulfilled_at })
}
