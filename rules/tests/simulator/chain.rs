//! A chain whose bonds change from block to block. It remembers every fork, so that a past decision can be judged.

use alloy_primitives::B256;
use quorate_rules::{
    blocks::{Block, Boundary},
    necter::{
        amount::Amount,
        staking::{Change, Ledger, StakingEvent},
    },
};
use rand::RngExt;

use crate::{
    project::{MIN_TOKENS, MINER_COUNT, MINERS, PROJECT_ID},
    sim::Rng,
};

pub const BLOCK_SECS: u64 = 12;
/// So many miners are bonded from the first block, which fills a committee and its backups.
const FOUNDERS: usize = 6;
/// Of a longer stretch that is skipped, the earlier slots stay empty.
const MAX_SKIPPED_BLOCKS: u64 = 48;

pub struct Chain {
    canonical: Vec<Block>,
    /// In the order of mining. A block's hash ends in its place here.
    mined: Vec<Mined>,
    /// The time of the latest slot. A reorg may leave the head behind it.
    pub clock: u64,
}

struct Mined {
    block: Block,
    parent: usize,
    clock: u64,
    /// Each miner's bond after this block.
    tokens: [u32; MINER_COUNT],
    /// The most blocks that lay on top of it before any reorg.
    depth_reached: u64,
}

impl Chain {
    pub fn new(clock: u64) -> Self {
        let block = Block { number: 0, hash: B256::right_padding_from(&[1]), timestamp: clock };
        let tokens = std::array::from_fn(|miner| if miner < FOUNDERS { MIN_TOKENS as u32 } else { 0 });
        Self { canonical: vec![block], mined: vec![Mined { block, parent: 0, clock, tokens, depth_reached: 0 }], clock }
    }

    pub fn head(&self) -> Block {
        self.canonical[self.canonical.len() - 1]
    }

    pub fn mine(&mut self, rng: &mut Rng) {
        self.clock += BLOCK_SECS;
        self.append(rng, self.clock);
    }

    pub fn mine_to(&mut self, rng: &mut Rng, time: u64) {
        self.clock += (time.saturating_sub(self.clock) / BLOCK_SECS).saturating_sub(MAX_SKIPPED_BLOCKS) * BLOCK_SECS;
        while self.clock < time {
            self.mine(rng);
        }
    }

    /// Replaces the newest `depth` blocks with about as many, at other times.
    pub fn reorg(&mut self, rng: &mut Rng, depth: u64) {
        for (depth, block) in (0..).zip(self.canonical.iter().rev()) {
            let reached = &mut self.mined[place(*block)].depth_reached;
            *reached = depth.max(*reached);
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
        let since = &self.mined[self.mined.partition_point(|mined| mined.clock < time)..];
        let pairs = since.iter().map(|mined| Boundary { before: self.mined[mined.parent].block, after: mined.block });
        pairs.filter(move |pair| pair.before.timestamp < time && time <= pair.after.timestamp)
    }

    /// The blocks on top of this one now; `None` if it has been replaced.
    pub fn depth(&self, block: Block) -> Option<u64> {
        (self.canonical.get(block.number as usize) == Some(&block)).then(|| self.head().number - block.number)
    }

    pub fn greatest_depth(&self, block: Block) -> u64 {
        self.mined[place(block)].depth_reached.max(self.depth(block).unwrap_or(0))
    }

    pub fn tokens_at(&self, block: Block) -> [u64; MINER_COUNT] {
        self.mined[place(block)].tokens.map(u64::from)
    }

    /// As a validator gets it, from events.
    pub fn ledger_at(&self, block: Block) -> Ledger {
        let mut ledger = Ledger::default();
        for (miner, tokens) in MINERS.iter().zip(self.tokens_at(block)).filter(|(_, tokens)| *tokens > 0) {
            let (owner, node_key, collateral) = (miner.binding.owner, miner.binding.node_key, Amount::tokens(tokens).0);
            let change = Change::Bonded { project_id: PROJECT_ID, owner, node_key, collateral };
            let event = StakingEvent { seq: ledger.applied(), subscription_id: miner.subscription_id, change };
            ledger.apply(&event).unwrap();
        }
        ledger
    }

    fn append(&mut self, rng: &mut Rng, timestamp: u64) {
        let (parent, mut hash) = (self.head(), B256::ZERO);
        hash[..8].copy_from_slice(&rng.random::<u64>().to_be_bytes());
        hash[28..].copy_from_slice(&(self.mined.len() as u32).to_be_bytes());
        let (block, parent) = (Block { number: parent.number + 1, hash, timestamp }, place(parent));
        let mut tokens = self.mined[parent].tokens;
        tokens[rng.random_range(0..MINER_COUNT)] += rng.random_range(1..=5);
        self.mined.push(Mined { block, parent, clock: self.clock, tokens, depth_reached: 0 });
        self.canonical.push(block);
    }
}

fn place(block: Block) -> usize {
    u32::from_be_bytes(*block.hash.last_chunk().unwrap()) as usize
}
