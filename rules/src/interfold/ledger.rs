//! Settings and operators through time, and so the pool at any snapshot.

use std::collections::BTreeMap;

use alloy_primitives::{Address, U256};

use super::{
    AdmissionPolicy, Moment, OperatorChange, Setting, Threshold,
    timeline::{Timeline, When},
};

/// An operator at the end of some second.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Status {
    pub registered: bool,
    pub active: bool,
    pub admitted: bool,
    pub balance: U256,
    pub owner: Option<Address>,
}

/// An operator that is active and admitted at a snapshot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entrant {
    pub operator: Address,
    pub owner: Option<Address>,
    pub balance: U256,
    /// Its ticket numbers are `1..=tickets`.
    pub tickets: U256,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pool {
    /// Those with at least one ticket, by ascending address.
    pub entrants: Vec<Entrant>,
    /// An identity policy also demands a verified owner, which logs do not show: some entrants may be barred.
    pub is_superset: bool,
}

#[derive(Debug, Clone, Default)]
struct Account {
    registered: Timeline<bool>,
    active: Timeline<bool>,
    balance: Timeline<U256>,
    owner: Timeline<Address>,
    waiting_since: Timeline<u64>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Ledger {
    pub thresholds: BTreeMap<u8, Timeline<Threshold>>,
    pub ticket_price: Timeline<U256>,
    pub submission_window: Timeline<u64>,
    pub dkg_window: Timeline<u64>,
    pub provider: Timeline<Address>,
    pub degraded: Timeline<bool>,
    admission: Timeline<AdmissionPolicy>,
    identity_required: Timeline<bool>,
    resets: Timeline<()>,
    accounts: BTreeMap<Address, Account>,
}

impl Ledger {
    pub fn set(&mut self, at: Moment, setting: Setting) {
        match setting {
            Setting::Threshold { size, threshold } => self.thresholds.entry(size).or_default().write(at, threshold),
            Setting::TicketPrice(price) => self.ticket_price.write(at, price),
            Setting::SubmissionWindow(seconds) => self.submission_window.write(at, seconds),
            Setting::DkgWindow(seconds) => self.dkg_window.write(at, seconds),
            Setting::Provider(provider) => {
                self.provider.write(at, provider);
                self.degraded.write(at, false);
            }
            Setting::Admission(policy) => self.admission.write(at, policy),
            Setting::IdentityRequired(required) => self.identity_required.write(at, required),
            Setting::EligibilityReset => self.resets.write(at, ()),
        }
    }

    pub fn update(&mut self, at: Moment, operator: Address, change: OperatorChange) {
        let account = self.accounts.entry(operator).or_default();
        match change {
            OperatorChange::Registered(registered) => account.registered.write(at, registered),
            OperatorChange::Active(active) => account.active.write(at, active),
            OperatorChange::Balance(balance) => account.balance.write(at, balance),
            OperatorChange::Owner(owner) => account.owner.write(at, owner),
            OperatorChange::AdmissionStarted(since) => account.waiting_since.write(at, since),
        }
    }

    pub fn threshold(&self, size: u8, when: When) -> Option<Threshold> {
        self.thresholds.get(&size)?.get(when)
    }

    /// Whether the operator is in the registry and active, as it must be at the moment that it submits.
    pub fn may_submit(&self, operator: Address, now: Moment) -> bool {
        let now = When::At(now);
        let account = self.accounts.get(&operator);
        account.is_some_and(|account| account.registered.get(now) == Some(true) && self.is_active(account, now))
    }

    pub fn active_count(&self, time: u64) -> usize {
        self.accounts.values().filter(|account| self.is_active(account, When::Time(time))).count()
    }

    pub fn operators(&self) -> impl Iterator<Item = Address> {
        self.accounts.keys().copied()
    }

    pub fn status(&self, operator: Address, time: u64) -> Status {
        let (Some(account), when) = (self.accounts.get(&operator), When::Time(time)) else { return Status::default() };
        let policy = self.admission.get(when).unwrap_or_default();
        let since = account.waiting_since.get(when).unwrap_or(0);
        Status {
            registered: account.registered.get(when) == Some(true),
            active: self.is_active(account, when),
            admitted: policy.admits(since, time, self.is_active(account, When::Time(policy.pause_time))),
            balance: account.balance.get(when).unwrap_or_default(),
            owner: account.owner.get(when).filter(|owner| !owner.is_zero()),
        }
    }

    pub fn identity_required(&self, time: u64) -> bool {
        self.identity_required.get(When::Time(time)) == Some(true)
    }

    /// `None` unless the operator is active and admitted at `time`. It may hold no ticket.
    pub fn entrant(&self, operator: Address, time: u64, price: U256) -> Option<Entrant> {
        let Status { active, admitted, balance, owner, .. } = self.status(operator, time);
        let tickets = balance.checked_div(price).unwrap_or_default();
        (active && admitted).then_some(Entrant { operator, owner, balance, tickets })
    }

    pub fn pool(&self, time: u64, price: U256) -> Pool {
        let entrants = self.operators().filter_map(|operator| self.entrant(operator, time, price));
        let entrants = entrants.filter(|entrant| !entrant.tickets.is_zero()).collect();
        Pool { entrants, is_superset: self.identity_required(time) }
    }

    fn is_active(&self, account: &Account, when: When) -> bool {
        let reset = self.resets.last_write(when).map(|(at, ())| at);
        account.active.last_write(when).is_some_and(|(at, active)| active && Some(at) > reset)
    }
}

impl Pool {
    pub fn get(&self, operator: Address) -> Option<&Entrant> {
        self.position(operator).map(|index| &self.entrants[index])
    }

    pub fn position(&self, operator: Address) -> Option<usize> {
        self.entrants.binary_search_by_key(&operator, |entrant| entrant.operator).ok()
    }
}
