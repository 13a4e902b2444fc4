//! Writes a deployment's logs. It enforces nothing, so a test can make the contracts lie.

use alloy_primitives::{Address, B256, U256, keccak256};
use quorate_rules::interfold::{
    Change, Entrant, Event, HistoryError, Moment, OperatorChange, Replay, RequestChange, Setting, Sortition, e3_id,
};

pub const CHAIN_ID: u64 = 31337;
pub const INTERFOLD: Address = Address::repeat_byte(0xf1);
pub const REGISTRY: Address = Address::repeat_byte(0xf2);
pub const PROVIDER: Address = Address::repeat_byte(0xf3);
pub const PRICE: u64 = 10;
pub const WINDOW: u64 = 100;
pub const TIMEOUT: u64 = 1_000;
pub const DKG_WINDOW: u64 = 5_000;

pub fn operator(index: u8) -> Address {
    Address::with_last_byte(index + 1)
}

pub fn owner(index: u8) -> Address {
    Address::left_padding_from(&[1, index])
}

pub fn entrant(index: u8, owner_index: u8, tickets: U256) -> Entrant {
    Entrant { operator: operator(index), owner: Some(owner(owner_index)), balance: tickets, tickets }
}

#[derive(Clone)]
pub struct Chain {
    pub events: Vec<Event>,
    block: u64,
    pub time: u64,
    requests: u64,
}

impl Chain {
    /// Committees of three, and operators with these owners and tickets.
    pub fn new(operators: &[(u8, u64)]) -> Self {
        let mut chain = Self { events: Vec::new(), block: 1, time: 1_000, requests: 0 };
        chain.set(Setting::TicketPrice(U256::from(PRICE)));
        chain.set(Setting::Threshold { size: 0, threshold: [2, 3].into() });
        chain.set(Setting::SubmissionWindow(WINDOW));
        chain.set(Setting::DkgWindow(DKG_WINDOW));
        chain.set(Setting::Provider(PROVIDER));
        for (index, &(owner_index, tickets)) in (0..).zip(operators) {
            chain.update(index, OperatorChange::Owner(owner(owner_index)));
            chain.update(index, OperatorChange::Registered(true));
            chain.update(index, OperatorChange::Balance(U256::from(tickets * PRICE)));
            chain.update(index, OperatorChange::Active(true));
        }
        chain.wait(12);
        chain
    }

    /// Five operators of five owners, with five tickets each.
    pub fn five() -> Self {
        Self::new(&[(0, 5), (1, 5), (2, 5), (3, 5), (4, 5)])
    }

    /// Starts a new block. All logs of a block share one transaction.
    pub fn wait(&mut self, seconds: u64) {
        (self.block, self.time) = (self.block + 1, self.time + seconds);
    }

    pub fn now(&self) -> Moment {
        Moment { block: self.block, log_index: u64::MAX, timestamp: self.time }
    }

    pub fn emit(&mut self, emitter: Address, change: Change) {
        let at = Moment { log_index: self.events.len() as u64, ..self.now() };
        self.events.push(Event { at, transaction: keccak256(self.block.to_be_bytes()), emitter, change });
    }

    pub fn set(&mut self, setting: Setting) {
        self.emit(REGISTRY, Change::Setting(setting));
    }

    pub fn update(&mut self, index: u8, change: OperatorChange) {
        self.emit(REGISTRY, Change::Operator(operator(index), change));
    }

    pub fn log(&mut self, id: U256, change: RequestChange) {
        self.emit(REGISTRY, Change::Request(id, change));
    }

    pub fn open(&mut self, registry_logs: &[RequestChange]) -> U256 {
        let id = e3_id(INTERFOLD, self.requests);
        self.requests += 1;
        registry_logs.iter().for_each(|change| self.log(id, change.clone()));
        self.emit(INTERFOLD, Change::Request(id, RequestChange::Requested { size: 0 }));
        id
    }

    pub fn ask_provider(&self) -> RequestChange {
        RequestChange::RandomnessRequested { request_id: U256::ONE, provider: PROVIDER, deadline: self.time + TIMEOUT }
    }

    pub fn request(&mut self) -> U256 {
        self.open(&[RequestChange::OwnerCapEnabled, self.ask_provider()])
    }

    pub fn respond_as(&mut self, provider: Address, id: U256) {
        let response = RequestChange::RandomnessFulfilled { request_id: U256::ONE, word: id, fulfilled_at: self.time };
        self.emit(provider, Change::Request(id, response));
    }

    /// A request with its seed.
    pub fn seeded(&mut self) -> U256 {
        let id = self.request();
        self.wait(12);
        self.respond_as(PROVIDER, id);
        id
    }

    pub fn submit(&mut self, id: U256, index: u8, ticket: impl TryInto<U256, Error: std::fmt::Debug>) {
        let (operator, ticket) = (operator(index), ticket.try_into().unwrap());
        let score = self.sortition(id).draw().map_or(B256::ZERO, |draw| draw.score(operator, ticket));
        self.log(id, RequestChange::TicketSubmitted { operator, ticket, score });
    }

    /// The three lowest scores submitted, by address. That is right as long as their owners differ.
    pub fn winners(&self, id: U256) -> (Vec<Address>, Vec<B256>) {
        let mut sent: Vec<_> = self.sortition(id).submissions.iter().map(|sent| (sent.operator, sent.score)).collect();
        sent.sort_by_key(|&(_, score)| score);
        sent.truncate(3);
        sent.sort();
        sent.into_iter().unzip()
    }

    pub fn finalize(&mut self, id: U256) {
        let (members, scores) = self.winners(id);
        self.log(id, RequestChange::Finalized { members, scores });
    }

    /// A request to which these operators sent ticket 1, just past its deadline.
    pub fn ripe(&mut self, submitters: impl IntoIterator<Item = u8>) -> U256 {
        let id = self.seeded();
        submitters.into_iter().for_each(|index| self.submit(id, index, 1));
        self.wait(WINDOW + 1);
        id
    }

    pub fn replay(&self) -> Replay {
        let mut replay = Replay::new(CHAIN_ID);
        self.events.iter().for_each(|event| replay.apply(event.clone()).unwrap());
        replay
    }

    pub fn rebuild(&self, id: U256) -> Result<Sortition, HistoryError> {
        self.replay().sortition(id, self.now())
    }

    pub fn sortition(&self, id: U256) -> Sortition {
        self.rebuild(id).unwrap()
    }
}
