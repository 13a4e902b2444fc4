//! Staking's whole history by subscription, for people's questions. No duty needs it, so it is built on first use.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;
use std::sync::Arc;

use alloy_primitives::{Address, B256, LogData};
use alloy_sol_types::SolEventInterface;
use quorate_rules::blocks::Block;
use quorate_rules::necter::staking::{Change, Ledger};
use serde_json::json;

use super::history::History;
use super::logs::LogReply;
use super::replay::State;
use crate::contracts::Staking::StakingEvents;
use crate::{ChainError, Rpc, decode};

/// A subscription that has ever been bonded.
#[derive(Debug, Clone)]
pub struct Career {
    pub project_id: B256,
    pub owner: Address,
    pub node_key: B256,
    /// The `seq` of each of its events.
    pub events: Vec<u64>,
}

#[derive(Debug, Clone, Default)]
pub struct Index {
    pub ledger: Ledger,
    pub careers: BTreeMap<B256, Career>,
    /// The `seq` of each `SlashProposed`, with its evidence hash.
    pub slashes: Vec<(u64, B256)>,
}

#[derive(Debug, Clone)]
pub struct Logged {
    pub seq: u64,
    pub block_number: u64,
    pub block_hash: B256,
    pub change: Change,
    pub event: StakingEvents,
}

pub struct Chronicle {
    pub head: Block,
    pub index: Arc<Index>,
    pub(super) history: History,
    pub(super) rpc: Rpc,
}

impl State for Index {
    fn apply_log(&mut self, log: &LogData) -> Result<(), Box<dyn Error>> {
        let event = decode::staking_event(log)?;
        self.ledger.apply(&event)?;
        match event.change {
            Change::Bonded { project_id, owner, node_key, .. } => {
                self.careers.entry(event.subscription_id).or_insert(Career {
                    project_id,
                    owner,
                    node_key,
                    events: vec![],
                });
            }
            Change::SlashProposed { evidence_hash } => self.slashes.push((event.seq, evidence_hash)),
            _ => {}
        }
        self.careers.entry(event.subscription_id).and_modify(|career| career.events.push(event.seq));
        Ok(())
    }
}

impl Chronicle {
    /// A reorg since this was made can give an error, or an event of the new chain.
    pub fn event(&self, seq: u64) -> io::Result<Logged> {
        let record = self.history.read(seq, 1)?.remove(0);
        let event = StakingEvents::decode_raw_log(record.log.topics(), &record.log.data).map_err(io::Error::other)?;
        let change = decode::staking_event(&record.log).map_err(io::Error::other)?.change;
        Ok(Logged { seq, change, block_number: record.block.number, block_hash: record.block.hash, event })
    }

    pub fn events_of(&self, subscription_id: &B256) -> impl DoubleEndedIterator<Item = io::Result<Logged>> {
        self.index
            .careers
            .get(subscription_id)
            .into_iter()
            .flat_map(|career| &career.events)
            .map(|&seq| self.event(seq))
    }

    /// Asks the endpoint, since transactions are not stored.
    pub async fn transaction(&self, logged: &Logged) -> Result<Option<B256>, ChainError> {
        let filter = json!({"address": self.history.address, "blockHash": logged.block_hash});
        let logs: Vec<LogReply> = self.rpc.request("eth_getLogs", [filter]).await?;
        let is_it = |log: &&LogReply| {
            StakingEvents::decode_raw_log(&log.topics, &log.data).is_ok_and(|event| event == logged.event)
        };
        Ok(logs.iter().find(is_it).and_then(|log| log.transaction_hash))
    }

    pub async fn time_of(&self, logged: &Logged) -> Result<u64, ChainError> {
        Ok(self.rpc.known_header(logged.block_number).await?.block.timestamp)
    }
}
