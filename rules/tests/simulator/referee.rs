//! Checks the promises of safety at the step that could break each, against what the simulator knows to be true.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{B256, keccak256};
use bytes::Bytes;
use quorate_proto::{Batch, CertifiedBatch, Claim, ClaimKey, Kind};
use quorate_rules::{
    Millis,
    blocks::Block,
    duties::{Report, Ruling, Watch},
    necter::canon::Canonical,
    quorum::Fault,
    sealed::body::is_body_of,
};

use crate::{
    liar::Lie,
    project::{NETWORK_ID, beacon_time, of_epoch, start, true_snapshot},
    rounds::Truth,
    sim::{SETTINGS, Sim},
};

/// Something that an honest validator did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Note {
    Signed(Batch),
    Stored(CertifiedBatch),
    Alarm(Watch),
    Report(Report),
    Ruled(Ruling),
    Fault(Fault),
    /// It holds evidence that this member signed two digests.
    Convicted(u32),
}

#[derive(Default)]
pub struct Referee {
    pub history: Vec<(Millis, u32, Note)>,
    pub certified: BTreeMap<ClaimKey, Claim>,
    pub signed: BTreeMap<(u32, ClaimKey), Claim>,
    /// Spares a pairing for each copy of a certificate.
    verified: Vec<CertifiedBatch>,
}

impl Sim {
    pub fn note(&mut self, me: u32, note: Note) {
        match &note {
            Note::Signed(batch) => {
                for claim in batch.claims() {
                    let first = self.referee.signed.entry((me, claim.key())).or_insert(*claim);
                    assert_eq!(first, claim, "honest validator {me} signed two digests");
                }
            }
            Note::Alarm(watch) => {
                // A reorg may also keep the block, and put another after it that is still before the beacon time.
                let beacon = self.chain.locate(watch.beacon_time).map(|found| found.before);
                assert_ne!(beacon, Some(watch.block), "an alarm with no reorg");
            }
            Note::Fault(Fault::BadSignature { peer, .. }) => {
                assert!(matches!(self.liars.get(peer), Some(Lie::BadSignature | Lie::Garbage)), "{peer} is blameless");
            }
            Note::Fault(Fault::Dissent { peer, theirs, .. }) => {
                assert!(self.liars.contains_key(peer) || self.is_split(theirs), "{peer} did not dissent");
            }
            Note::Fault(Fault::Outvoted { certified, .. }) => assert!(self.is_split(certified), "nobody differed"),
            Note::Convicted(peer) => assert!(self.liars.contains_key(peer), "evidence against the honest {peer}"),
            Note::Stored(_) | Note::Report(_) | Note::Ruled(_) => {}
        }
        self.referee.history.push((self.now, me, note));
    }

    /// Judges a validator's wish to sign, before its signing log has a say.
    pub fn judge_decision(&self, set_id: u64, batch: &Batch) {
        for claim in batch.claims() {
            assert_eq!(set_id, self.set_at(claim.at).id(), "{claim:?} is another set's to sign");
            self.require_true(claim);
            assert!(claim.kind != Kind::Round || claim.at <= self.chain.clock, "a round of an epoch yet to begin");
            let is_close = matches!(claim.kind, Kind::Rewards | Kind::Reputation);
            assert!(!is_close || claim.at + 3600 <= self.chain.clock, "the close of an epoch that is still running");
            if claim.kind == Kind::Snapshot {
                // The block has just been read again, so the validator sees the chain as it is now.
                let epoch = claim.at / 3600;
                assert!(self.chain.head().timestamp < start(epoch), "a snapshot signed after its epoch began");
                let beacon = self.chain.locate(beacon_time(epoch)).expect("a beacon block").before;
                assert!(self.chain.depth(beacon) >= Some(SETTINGS.confirmations), "a snapshot signed too early");
                assert_eq!(claim.digest, self.set_hash(epoch, beacon), "a snapshot of a replaced block");
            }
        }
    }

    pub fn judge_certificate(&mut self, certified: &CertifiedBatch, bodies: &[Bytes]) {
        let claims = certified.batch.claims();
        assert_eq!(claims.len(), bodies.len());
        assert!(claims.iter().zip(bodies).all(|(claim, body)| is_body_of(claim, body)), "a body unlike its digest");
        if self.referee.verified.contains(certified) {
            return;
        }
        let set = self.set_at(claims[0].at);
        for claim in claims {
            assert_eq!(set.id(), self.set_at(claim.at).id(), "one root holds the claims of two sets");
            self.require_true(claim);
            let first = self.referee.certified.entry(claim.key()).or_insert(*claim);
            assert_eq!(first, claim, "a subject has two certified digests");
        }
        assert!(3 * certified.signers.len() > 2 * set.members().len(), "{:?} are no quorum", certified.signers);
        certified.verify(NETWORK_ID, &set).unwrap();
        self.referee.verified.push(certified.clone());
    }

    /// Every digest that an honest validator could have derived so far. Only a reorg past the confirmation depth, or a
    /// Hub that seals twice, makes it more than one.
    pub fn true_digests(&self, key: ClaimKey, at: u64) -> BTreeSet<B256> {
        if key == of_epoch(at / 3600).snapshot_key() {
            let beacons = self.chain.boundaries_ever(beacon_time(at / 3600)).map(|found| found.before);
            let deep = beacons.filter(|&block| self.chain.greatest_depth(block) >= SETTINGS.confirmations);
            return deep.map(|block| self.set_hash(at / 3600, block)).collect();
        }
        if let Some(handover) =
            self.sets[1..].iter().map(|set| set.handover_claim()).find(|claim| (claim.key(), claim.at) == (key, at))
        {
            return [handover.digest].into();
        }
        if let Some(truth) =
            self.hub.close_truths.get(&key).or(self.interfold.truths.get(&key)).filter(|truth| truth.at == at)
        {
            return [truth.digest].into();
        }
        let truths = self.hub.truths.get(&key).filter(|(start, _)| *start == at).into_iter().flat_map(|(_, all)| all);
        truths.flat_map(|truth| self.digests_of(*truth)).collect()
    }

    fn digests_of(&self, truth: Truth) -> Vec<B256> {
        match truth {
            Truth::Never => vec![],
            Truth::Executed(digest) => vec![digest],
            Truth::Drawn { task_hash, audit_time, audited, spared } => {
                let blocks = self.chain.boundaries_ever(audit_time).map(|found| found.after);
                let deep = blocks.filter(|&block| self.chain.greatest_depth(block) >= SETTINGS.audit_confirmations);
                deep.map(|block| if is_drawn(task_hash, block) { audited } else { spared }).collect()
            }
        }
    }

    fn is_split(&self, claim: &Claim) -> bool {
        self.true_digests(claim.key(), claim.at).len() > 1
    }

    fn require_true(&self, claim: &Claim) {
        let truths = self.true_digests(claim.key(), claim.at);
        let is_well_timed = matches!(claim.kind, Kind::Interfold | Kind::Validators) || claim.at.is_multiple_of(3600);
        assert!(is_well_timed && truths.contains(&claim.digest), "{claim:?} is not among {truths:?}");
    }

    fn set_hash(&self, epoch: u64, beacon: Block) -> B256 {
        true_snapshot(epoch, beacon, self.chain.tokens_at(beacon)).hash()
    }
}

fn is_drawn(task_hash: B256, audit_block: Block) -> bool {
    let hash = keccak256([b"necter-audit-v1".as_slice(), &task_hash.0, &audit_block.hash.0].concat());
    u16::from_be_bytes([hash[0], hash[1]]) % 10_000 < 1000
}
