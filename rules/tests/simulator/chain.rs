//! A chain whose bonds change from block to block. It remembers every fork, so that a past decision can be judged.

use std::collections::BTreeMap;

use alloy_primitives::B256;
use quorate_rules::{
    blocks::{Block, Boundary},
    necter::{
        amount::Amount,
        staking::{Change, Ledger, StakingEvent},
    },
};
use rand::{RngExt, rngs::StdRng};

use crate::project::{MIN_TOKENS, MINER_COUNT, MINERS, PROJECT_ID};

pub const BLOCK_SECS: u64 = 12;
/// So many miners are bonded from the first block, which fills a committee and its backups.
const FOUNDERS: usize = 6;

pub struct Chain {
    canonical: Vec<Block>,
    mined: BTreeMap<B256, Mined>,
    /// The time of the latest slot. A reorg may leave the head behind it.
    pub clock: u64,
}

struct Mined {
    block: Block,
    parent: Block,
    /// Each miner's bond after this block.
    tokens: [u64; MINER_COUNT],
    changed: Vec<usize>,
    /// The most blocks that lay on top of it before any reorg.
    depth_reached: u64,
}

impl Chain {
    pub fn new(clock: u64) -> Self {
        let block = Block { number: 0, hash: B256::repeat_byte(1), timestamp: clock };
        let tokens = std::array::from_fn(|miner| if miner < FOUNDERS { MIN_TOKENS } else { 0 });
        let genesis = Mined { block, parent: block, tokens, changed: (0..FOUNDERS).collect(), depth_reached: 0 };
        Self { canonical: vec![block], mined: [(block.hash, genesis)].into(), clock }
    }

    pub fn head(&self) -> Block {
        self.canonical[self.canonical.len() - 1]
    }

    pub fn mine(&mut self, rng: &mut StdRng) {
        self.clock += BLOCK_SECS;
        self.append(rng, self.clock);
    }

    /// Replaces the newest `depth` blocks with about as many, at other times.
    pub fn reorg(&mut self, rng: &mut StdRng, depth: u64) {
        for block in self.canonical.clone() {
            self.mined.get_mut(&block.hash).unwrap().depth_reached = self.greatest_depth(block);
        }
        self.canonical.truncate(self.canonical.len().saturating_sub(depth as usize).max(1));
        let (from, count) = (self.head().timestamp, rng.random_range(depth - 1..=depth + 1));
        let slots = count + rng.random_range(0..=1);
        for slot in 1..=count {
            let time = from + (self.clock - from) * slot / slots;
            if time > self.head().timestamp {
                self.append(rng, time);
            }
        }
    }

    pub fn locate(&self, time: u64) -> Option<Boundary> {
        Boundary::find(&self.canonical, time)
    }

    /// The blocks around `time` on every fork there has been.
    pub fn boundaries_ever(&self, time: u64) -> impl Iterator<Item = Boundary> {
        let around = self.mined.values().filter(move |m| m.parent.timestamp < time && time <= m.block.timestamp);
        around.map(|mined| Boundary { before: mined.parent, after: mined.block })
    }

    /// The blocks on top of this one now; `None` if it has been replaced.
    pub fn depth(&self, block: Block) -> Option<u64> {
        (self.canonical.get(block.number as usize) == Some(&block)).then(|| self.head().number - block.number)
    }

    pub fn greatest_depth(&self, block: Block) -> u64 {
        self.mined[&block.hash].depth_reached.max(self.depth(block).unwrap_or(0))
    }

    pub fn tokens_at(&self, block: Block) -> [u64; MINER_COUNT] {
        self.mined[&block.hash].tokens
    }

    /// As a validator gets it, by replaying events. `None` if the block has been replaced.
    pub fn ledger_at(&self, block: Block) -> Option<Ledger> {
        self.depth(block)?;
        let mut ledger = Ledger::default();
        for mined in self.canonical[..=block.number as usize].iter().map(|block| &self.mined[&block.hash]) {
            for &index in &mined.changed {
                let (miner, collateral) = (&MINERS[index], Amount::tokens(mined.tokens[index]).0);
                let (owner, node_key) = (miner.binding.owner, miner.binding.node_key);
                let change = Change::Bonded { project_id: PROJECT_ID, owner, node_key, collateral };
                let event = StakingEvent { seq: ledger.applied(), subscription_id: miner.subscription_id, change };
                ledger.apply(&event).unwrap();
            }
        }
        Some(ledger)
    }

    fn append(&mut self, rng: &mut StdRng, timestamp: u64) {
        let parent = self.head();
        let block = Block { number: parent.number + 1, hash: B256::new(rng.random()), timestamp };
        let (mut tokens, miner) = (self.tokens_at(parent), rng.random_range(0..MINER_COUNT));
        tokens[miner] += rng.random_range(1..=5);
        self.mined.insert(block.hash, Mined { block, parent, tokens, changed: vec![miner], depth_reached: 0 });
        self.canonical.push(block);
    }
}
