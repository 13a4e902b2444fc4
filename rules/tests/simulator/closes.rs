//! The Hub's closes, what a simulated validator does with them, and what their certificates must say.

use std::collections::BTreeMap;

use alloy_primitives::{B256, keccak256};
use quorate_proto::{
    Claim, ClaimKey,
    sealed::{Close, Document, Submission, document_hash},
    to_bytes,
};
use quorate_rules::{
    necter::{canon::Canonical, rewards::Rewards, units::MinerUnits},
    sealed::{
        body::RoundBody,
        close::{Closed, Closing, Obstacle},
    },
};
use serde_json::json;

use crate::{
    hub::{self, WALLET},
    project::{CONSENSUS, MINER_COUNT, MINERS, NETWORK_ID, PROJECT_ID, of_epoch, start},
    rounds::Mark,
    sim::Sim,
};

impl Sim {
    /// Pays the rounds that are certified by now. Where it sealed twice, it names the task that was certified.
    pub fn close(&mut self, epoch: u64) -> [ClaimKey; 2] {
        let (mut hashes, mut slots) = (Vec::new(), BTreeMap::new());
        for sealings in &self.hub.submissions {
            let opened = sealings.iter().map(|sealed| (sealed, hub::open::<Submission>(sealed)));
            let paid = |submission: &Submission| {
                submission.rounds.iter().filter(|round| self.is_certified(epoch, round)).count()
            };
            if let Some((sealed, submission)) = opened.max_by_key(|(_, s)| paid(s)).filter(|(_, s)| s.epoch == epoch) {
                hashes.push(document_hash(sealed).unwrap());
                for round in submission.rounds {
                    slots.entry(round.seq).or_insert(self.is_certified(epoch, &round).then_some(round.input));
                }
            }
        }
        let base = self
            .hub
            .tables
            .keys()
            .copied()
            .rfind(|&of| self.referee.certified.contains_key(&of_epoch(of).reputation_key()));
        let close = Close {
            cursor: self.hub.closes.len() as u64,
            project_id: to_bytes(PROJECT_ID),
            epoch,
            submissions: hashes.concat().into(),
            next_submission: self.hub.submissions.len() as u64,
            unpaid: slots.iter().filter(|(_, input)| input.is_none()).map(|(&seq, _)| seq).collect(),
            reputation_epoch: base,
        };
        self.hub.closes.push(close.seal(NETWORK_ID, &WALLET));

        // Worked out from how each round was made, with none of the validators' closing code.
        let mut table = base.map_or([5000; MINER_COUNT], |base| self.hub.tables[&base]);
        let mut marks = [[0_i64; 3]; MINER_COUNT];
        for (seq, input) in slots.into_iter().filter_map(|(seq, input)| Some((seq, input?))) {
            let digest = self.referee.certified[&of_epoch(epoch).slot(seq).key()].digest;
            for &(miner, mark) in &self.hub.scripts[&input].marks[&digest] {
                marks[miner][mark as usize] += 1;
            }
        }
        for (reputation, marks) in table.iter_mut().zip(marks) {
            let count = |mark: Mark| marks[mark as usize];
            let change = 25 * count(Mark::Agreed).min(40) - 150 * count(Mark::Missed) - 2500 * count(Mark::Invalid);
            *reputation = (*reputation + change).clamp(1000, 10_000);
        }
        self.hub.tables.insert(epoch, table);
        let changed: BTreeMap<_, _> =
            MINERS.iter().map(|miner| miner.subscription_id).zip(table).filter(|row| row.1 != 5000).collect();
        let rows: Vec<_> =
            changed.iter().map(|(id, reputation)| json!({"reputation": reputation, "subscription_id": id})).collect();
        let earned = MINERS
            .iter()
            .zip(marks)
            .map(|(miner, marks)| MinerUnits { miner: miner.binding.owner, units: marks[0] as u64 });
        let mut earned: Vec<_> = earned.filter(|row| row.units > 0).collect();
        earned.sort_by_key(|row| row.miner);
        let digests =
            [Rewards::new(1, PROJECT_ID, epoch, &CONSENSUS, &earned).hash(), keccak256(json!(rows).to_string())];
        let keys = [of_epoch(epoch).rewards_key(), of_epoch(epoch).reputation_key()];
        self.hub
            .close_truths
            .extend(keys.into_iter().zip(digests).map(|(key, digest)| (key, key.claim(start(epoch), digest))));
        keys
    }

    fn is_certified(&self, epoch: u64, round: &quorate_proto::sealed::Round) -> bool {
        let certified = self.referee.certified.get(&of_epoch(epoch).slot(round.seq).key());
        certified.is_some_and(|claim| self.hub.scripts[&round.input].marks.contains_key(&claim.digest))
    }

    pub fn derive_close(&self, me: u32, cursor: u64) -> Result<Closed, Obstacle> {
        let disk = &self.node(me).disk;
        let close = Close::reopen(&disk.closes[cursor as usize])?;
        let (epoch, body) = (of_epoch(close.epoch), |key| disk.certified.get(&key).map(|(_, body)| body));
        let table = close
            .reputation_epoch
            .map(|of| body(of_epoch(of).reputation_key()).ok_or(Obstacle::Lacking("no table".into())));
        let table = table.transpose()?.map(|table| serde_json::from_slice(table).unwrap()).unwrap_or_default();
        let (mut closing, snapshot) = (Closing::new(&close)?, disk.certified_epoch(close.epoch));
        let certified =
            |key| Ok::<_, Obstacle>(body(key).map(|body| serde_json::from_slice::<RoundBody>(body).unwrap()));
        for hash in close.submission_hashes()? {
            closing.add(&self.hub.by_hash(hash), snapshot.as_ref(), certified)?;
        }
        let held =
            [epoch.rewards_key(), epoch.reputation_key()].map(|key| disk.certified.get(&key).map(|(claim, _)| *claim));
        closing.finish(1, &CONSENSUS, table).without(&held.into_iter().flatten().collect::<Vec<Claim>>())
    }
}

impl hub::Hub {
    fn by_hash(&self, hash: B256) -> Submission {
        hub::open(self.submissions.iter().flatten().find(|sealed| document_hash(sealed) == Ok(hash)).unwrap())
    }
}
