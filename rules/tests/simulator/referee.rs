//! Checks the promises of safety at each step that could break one: a wish to sign, a signature, a stored certificate,
//! an accusation, a power cut and a pruning.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use alloy_primitives::B256;
use bytes::Bytes;
use quorate_proto::{Batch, Claim, ClaimKey, Kind};
use quorate_rules::{
    Millis,
    duties::{Report, Ruling, Watch},
    quorum::Fault,
};

use crate::{
    hazards::Hazard,
    liar::Lie,
    project::{beacon_time, start},
    sim::{SETTINGS, Sim},
    store::Entry,
};

/// Something that an honest validator did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Note {
    Signed(Batch),
    Stored {
        batch: Batch,
        signers: Vec<u32>,
    },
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
    /// What some honest validator has held a certificate for.
    pub certified: BTreeMap<ClaimKey, Claim>,
    pub signed: BTreeMap<(u32, ClaimKey), Claim>,
    /// Each validator with an epoch.
    pub alarms: BTreeSet<(u32, u64)>,
    /// Those whose stores were taken from them.
    pub excused: BTreeSet<u32>,
    /// By epoch and beacon block.
    pub snapshots: RefCell<BTreeMap<(u64, B256), (B256, Bytes)>>,
    /// The claims that have been found true.
    proven: BTreeMap<ClaimKey, Vec<Proven>>,
    /// The certificates that each validator has stored, and may not have pruned.
    owed: BTreeMap<u32, Vec<Claim>>,
}

struct Proven {
    claim: Claim,
    body: Bytes,
    honest_signers: usize,
}

impl Referee {
    pub fn body(&self, claim: &Claim) -> Option<&Bytes> {
        self.proven.get(&claim.key())?.iter().find(|proven| proven.claim == *claim).map(|proven| &proven.body)
    }

    pub fn excuse(&mut self, member: u32) {
        self.owed.remove(&member);
        self.excused.insert(member);
    }
}

impl Sim {
    pub fn note(&mut self, me: u32, note: Note) {
        match &note {
            Note::Signed(batch) => batch.claims().iter().for_each(|claim| self.judge_signature(me, claim)),
            Note::Alarm(watch) => {
                // A reorg may also keep the block, and put another after it that is still before the beacon time.
                let beacon = self.chain.locate(watch.beacon_time).map(|found| found.before);
                assert_ne!(beacon, Some(watch.block), "an alarm with no reorg");
                self.referee.alarms.insert((me, watch.epoch.epoch));
                self.hazards.met(Hazard::ReorgUnderASignature);
            }
            Note::Fault(Fault::BadSignature { peer, .. }) => {
                assert!(matches!(self.liars.get(peer), Some(Lie::BadSignature | Lie::Garbage)), "{peer} is blameless");
            }
            Note::Fault(Fault::Dissent { peer, theirs, .. }) => {
                assert!(self.liars.contains_key(peer) || self.is_split(theirs), "{peer} did not dissent");
            }
            Note::Fault(Fault::Outvoted { certified, .. }) => assert!(self.is_split(certified), "nobody differed"),
            Note::Convicted(peer) => assert!(self.liars.contains_key(peer), "evidence against the honest {peer}"),
            Note::Ruled(ruling) => {
                let is_wrong = self.interfold.wrong.contains(&ruling.e3_id);
                assert_eq!(!ruling.differences.is_empty(), is_wrong, "{ruling:?}");
            }
            Note::Stored { .. } | Note::Report(_) => {}
        }
        self.referee.history.push((self.now, me, note));
    }

    /// Judges a validator's wish to sign, before its signing log has a say.
    pub fn judge_decision(&mut self, set_id: u64, batch: &Batch) {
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
                assert_eq!(claim.digest, self.snapshot_over(epoch, beacon).0, "a snapshot of a replaced block");
            }
        }
    }

    /// For a certificate that a validator is about to store.
    pub fn judge_certificate(&mut self, me: u32, Entry { certified, bodies, is_judged }: &Entry) {
        let (claims, signers) = (certified.batch.claims(), &certified.signers);
        self.referee.owed.entry(me).or_default().extend(claims);
        self.note(me, Note::Stored { batch: certified.batch.clone(), signers: signers.clone() });
        if is_judged.replace(true) {
            return;
        }
        let set = self.set_at(claims[0].at);
        assert_eq!(certified.validators_hash, set.hash(), "a certificate of another set");
        assert!(3 * signers.len() > 2 * set.members().len(), "{signers:?} are no quorum");
        assert!(self.signatures.is_certified(&self.seatings.last().unwrap().lineage, certified), "it does not verify");
        assert_eq!(claims.len(), bodies.len());
        let set_id = set.id();
        for (claim, body) in claims.iter().zip(bodies) {
            assert_eq!(set_id, self.set_at(claim.at).id(), "one root holds the claims of two sets");
            assert_eq!(self.referee.body(claim), Some(body), "{claim:?} is not true, or has another body");
            let first = self.referee.certified.entry(claim.key()).or_insert(*claim);
            assert_eq!(first, claim, "a subject has two certified digests");
            self.hazards.met(match claim.kind {
                _ if set_id > 0 => Hazard::CertifiedByALaterSet,
                Kind::Snapshot => Hazard::CertifiedASnapshot,
                Kind::Round => Hazard::CertifiedARound,
                Kind::Rewards => Hazard::CertifiedRewards,
                Kind::Reputation => Hazard::CertifiedATable,
                Kind::Validators => Hazard::CertifiedAHandover,
                Kind::Interfold => Hazard::CertifiedACommittee,
            });
        }
    }

    pub fn require_certificates(&mut self, me: u32) {
        let (node, owed) = (&self.nodes[me as usize], self.referee.owed.entry(me).or_default());
        owed.retain(|claim| claim.at >= node.pruned_to || claim.kind > Kind::Rewards);
        let lost = owed.iter().find(|claim| !node.disk.holds(claim.key()));
        assert_eq!(lost, None, "validator {me} has lost a certificate");
    }

    /// A digest counts as certified as soon as the liars could complete its quorum, whether or not they do.
    fn judge_signature(&mut self, me: u32, claim: &Claim) {
        if let Some(first) = self.referee.signed.insert((me, claim.key()), *claim) {
            return assert_eq!(first, *claim, "honest validator {me} signed two digests");
        }
        let digests = self.referee.proven.get_mut(&claim.key()).unwrap();
        digests.iter_mut().find(|proven| proven.claim == *claim).unwrap().honest_signers += 1;
        let signers: Vec<_> = digests.iter().map(|proven| proven.honest_signers).filter(|&count| count > 0).collect();
        if signers.len() > 1 {
            let set = self.set_at(claim.at);
            let needed = set.quorum().saturating_sub(self.liars_in(set.id()).count());
            let certifiable = signers.iter().filter(|&&count| count >= needed).count();
            assert!(certifiable <= 1, "a subject has two certified digests, if the liars sign both");
            self.hazards.met(Hazard::HonestValidatorsSplit);
        }
    }

    fn is_split(&self, claim: &Claim) -> bool {
        self.truths(claim.key(), claim.at).len() > 1
    }

    fn require_true(&mut self, claim: &Claim) {
        if self.referee.body(claim).is_none() {
            let truth = self.truths(claim.key(), claim.at).into_iter().find(|(digest, _)| *digest == claim.digest);
            let (_, body) = truth.unwrap_or_else(|| panic!("{claim:?} is not true"));
            self.referee.proven.entry(claim.key()).or_default().push(Proven { claim: *claim, body, honest_signers: 0 });
        }
    }
}
