//! The contracts that stand in for Interfold, and its follower.

mod cache;
mod differential;
mod following;
mod long_history;
mod lost_logs;

use std::sync::Arc;

use alloy_primitives::{Address, U256};
use alloy_sol_types::SolEvent;
use quorate_chain::interfold::decode::abi::Registry::{CommitteeRandomnessRequested, CommitteeRequested};
use quorate_chain::interfold::dev::{DevInterfold, NewOperator, Settings};
use quorate_chain::interfold::{InterfoldFollower, Synced};
use quorate_chain::{ChainError, EventStore, MemoryEvents};
use quorate_rules::interfold::Sortition;
use serde_json::{Value, json};

use crate::anvil::Anvil;
use crate::proxy::Proxy;

const OPERATORS: u8 = 6;
const WINDOW: u64 = 60;
/// anvil finalizes a block once this many are on top of it.
const FINALITY: u64 = 64;

fn operator(number: u8) -> Address {
    Address::repeat_byte(0x10 + number)
}

fn owner(number: u8) -> Address {
    Address::repeat_byte(0xa0 + number)
}

fn is<E: SolEvent>(log: &Value) -> bool {
    log["topics"][0] == json!(E::SIGNATURE_HASH)
}

/// Six operators of five tickets each. The first two have one owner.
struct World {
    chain: Anvil,
    proxy: Proxy,
    interfold: DevInterfold,
}

impl World {
    async fn start() -> Self {
        let chain = Anvil::start().await;
        let interfold = DevInterfold::deploy(&chain.dev, Settings::default()).await.unwrap();
        let new = |n: u8| NewOperator { address: operator(n), owner: owner(n.max(1)), tickets: U256::from(5) };
        interfold.register(&(0..OPERATORS).map(new).collect::<Vec<_>>()).await.unwrap();
        Self { proxy: Proxy::start(&chain).await, chain, interfold }
    }

    /// A request with a seed, and ticket 1 of each operator, two to a block.
    async fn open_request(&self) -> U256 {
        let e3_id = self.interfold.request(0).await.unwrap();
        self.chain.settle(&[self.interfold.respond(e3_id, U256::from(7)).await.unwrap()]).await;
        for first in (0..OPERATORS).step_by(2) {
            let submit = async |n| self.interfold.submit(e3_id, operator(n), U256::ONE).await.unwrap();
            self.chain.settle(&[submit(first).await, submit(first + 1).await]).await;
        }
        e3_id
    }

    async fn finalize(&self, e3_id: U256) {
        self.interfold.settle(WINDOW + 1, &[self.interfold.finalize(e3_id).await.unwrap()]).await.unwrap();
    }

    async fn form_committee(&self) -> U256 {
        let e3_id = self.open_request().await;
        self.finalize(e3_id).await;
        e3_id
    }

    /// Makes the request in the head look like one of the generation that is seeded by a block hash.
    async fn seed_by_next_block(&self, e3_id: U256) {
        let requested = self.chain.head().await;
        let legacy = CommitteeRequested {
            e3Id: e3_id,
            entropyBlock: U256::from(requested.number + 1),
            threshold: [2, 3],
            requestBlock: U256::from(requested.timestamp),
            committeeDeadline: U256::from(requested.timestamp + WINDOW),
            ticketPrice: U256::ONE,
        }
        .encode_log_data();
        self.proxy.edit_logs(move |logs| {
            for log in logs.iter_mut().filter(|log| is::<CommitteeRandomnessRequested>(log)) {
                (log["topics"], log["data"]) = (json!(legacy.topics()), json!(legacy.data));
            }
        });
    }

    fn follower(&self) -> InterfoldFollower {
        self.follower_on(Arc::new(MemoryEvents::default()))
    }

    fn follower_on(&self, store: Arc<dyn EventStore>) -> InterfoldFollower {
        InterfoldFollower::new(std::slice::from_ref(&self.proxy.url), self.interfold.deployment, 10_000, store).unwrap()
    }

    /// As a new follower finds it through the proxy.
    async fn trace(&self, e3_id: U256) -> Result<Sortition, ChainError> {
        Ok(at_head(&self.follower().confirm_request(e3_id).await?, e3_id))
    }
}

fn at_head(synced: &Synced, e3_id: U256) -> Sortition {
    synced.replay.sortition(e3_id, synced.now()).unwrap()
}
