//! The Hub: it seals proposals, submissions and closes, honestly unless a test tells it otherwise.

use std::{collections::BTreeMap, sync::LazyLock};

use alloy_primitives::{Address, B256};
use bytes::Bytes;
use quorate_proto::{
    Claim, ClaimKey,
    sealed::{Document, Proposal, Submission},
    to_bytes,
    wallet::Wallet,
};
use quorate_rules::necter::{canon::Canonical, roster::Roster, snapshot::Snapshot};
use rand::RngExt;

use crate::{
    project::{CONSENSUS, MINER_COUNT, MINERS, NETWORK_ID, PROJECT_ID, beacon_time, of_epoch, start, true_snapshot},
    rounds::{Draft, Plot, Script, Truth},
    sim::{SETTINGS, Sim},
};

pub static WALLET: LazyLock<Wallet> = LazyLock::new(|| Wallet::from_secret(B256::repeat_byte(0x48)).unwrap());
static ADDRESS: LazyLock<Address> = LazyLock::new(|| WALLET.address());

/// Short of the validators' depth, so that it is their own rule that makes them wait.
const PROPOSAL_DEPTH: u64 = SETTINGS.confirmations - 4;

#[derive(Default)]
pub struct Hub {
    pub inflates_a_bond: bool,
    pub proposals: BTreeMap<u64, (Bytes, Snapshot)>,
    /// By cursor. Where there are several sealings, validators get them in turn.
    pub submissions: Vec<Vec<Bytes>>,
    /// For each slot, that of each task which some validator sees first.
    pub truths: BTreeMap<ClaimKey, (u64, Vec<Truth>)>,
    /// By each task's input.
    pub scripts: BTreeMap<Bytes, Script>,
    pub closes: Vec<Bytes>,
    pub close_truths: BTreeMap<ClaimKey, Claim>,
    /// Each miner's reputation at the close of an epoch.
    pub tables: BTreeMap<u64, [i64; MINER_COUNT]>,
    next_seq: u32,
}

pub fn open<D: Document>(sealed: &Bytes) -> D {
    D::open(sealed, NETWORK_ID, *ADDRESS).unwrap()
}

impl Hub {
    pub fn submission(&self, cursor: u64, validator: u32) -> Option<&Bytes> {
        self.submissions.get(cursor as usize).map(|sealings| &sealings[validator as usize % sealings.len()])
    }
}

impl Sim {
    /// Proposes the next epoch's snapshot once, when its beacon block is deep enough.
    pub fn propose_if_due(&mut self) {
        let epoch = self.epoch() + 1;
        let Some(beacon) = self.chain.locate(beacon_time(epoch)).map(|found| found.before) else { return };
        if self.hub.proposals.contains_key(&epoch) || self.chain.depth(beacon) < Some(PROPOSAL_DEPTH) {
            return;
        }
        let mut tokens = self.chain.tokens_at(beacon);
        tokens[0] += u64::from(self.hub.inflates_a_bond);
        let snapshot = true_snapshot(epoch, beacon, tokens);
        let proposal = Proposal {
            project_id: to_bytes(PROJECT_ID),
            epoch,
            set_hash: to_bytes(snapshot.hash()),
            bindings: MINERS.iter().flat_map(|miner| miner.binding.hash).collect(),
            pauses: vec![],
            reputation_epoch: None,
        };
        self.hub.proposals.insert(epoch, (proposal.seal(NETWORK_ID, &WALLET), snapshot));
    }

    /// Seals one submission of rounds issued now, and returns their keys.
    pub fn submit(&mut self, plots: &[Plot]) -> Vec<ClaimKey> {
        self.submit_as(plots, 1, |_| 0)
    }

    /// Seals it `sealings` times over, with other tasks each time. Round `i` is issued `ahead(i)` seconds from now.
    pub fn submit_as(&mut self, plots: &[Plot], sealings: usize, ahead: impl Fn(u64) -> u64) -> Vec<ClaimKey> {
        let (first, now) = (self.hub.next_seq, self.chain.clock);
        self.hub.next_seq += plots.len() as u32;
        let (epoch, cursor) = ((now + ahead(0)) / 3600, self.hub.submissions.len() as u64);
        let key = |seq| of_epoch(epoch).slot(seq).key();
        let roster =
            self.hub.proposals.get(&epoch).map(|(_, snapshot)| Roster::new(snapshot.clone(), CONSENSUS.shape()));
        let roster = roster.transpose().unwrap();
        let fresh: Vec<_> = (first..self.hub.next_seq).map(|seq| !self.hub.truths.contains_key(&key(seq))).collect();
        let mut seal = |_| {
            let mut rounds = Vec::new();
            for (index, &plot) in plots.iter().enumerate() {
                let (seq, issued_at) = (first + index as u32, now + ahead(index as u64));
                let (round, truth, script) =
                    Draft { plot, seq, issued_at, salt: self.rng.random() }.write(roster.as_ref());
                let (_, truths) = self.hub.truths.entry(key(seq)).or_insert((start(epoch), vec![]));
                truths.extend(fresh[index].then_some(truth));
                self.hub.scripts.insert(round.input.clone(), script);
                rounds.push(round);
            }
            Submission { cursor, project_id: to_bytes(PROJECT_ID), epoch, rounds }.seal(NETWORK_ID, &WALLET)
        };
        let sealed = (0..sealings).map(&mut seal).collect();
        self.hub.submissions.push(sealed);
        (first..self.hub.next_seq).map(key).collect()
    }

    /// The next submission starts with a new task for a slot that is taken.
    pub fn reuse_last_slot(&mut self) {
        self.hub.next_seq = self.hub.next_seq.saturating_sub(1);
    }
}
