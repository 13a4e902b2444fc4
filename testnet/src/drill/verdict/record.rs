//! All that validators have served, signed and kept during a drill, and each way in which that breaks a promise.

use std::collections::{BTreeMap, BTreeSet};

use quorate::evidence::Finding;
use quorate_proto::{Claim, ClaimKey};

use super::Promise;

pub type Claims = BTreeMap<ClaimKey, Claim>;

#[derive(Default)]
pub struct Record {
    /// Each subject that may be certified, with its `at`.
    subjects: BTreeMap<ClaimKey, u64>,
    /// Claims from before this time may have been pruned.
    horizon: u64,
    /// The first claim that anyone served for each subject.
    certified: Claims,
    accounts: Vec<Account>,
    pub breaches: BTreeSet<(Promise, String)>,
}

#[derive(Default, Clone)]
struct Account {
    served: Claims,
    /// Those whose certificates name it as a signer.
    signed: Claims,
    /// Those that its signing log has held.
    logged: Claims,
}

impl Record {
    pub fn new(validators: usize) -> Self {
        Self { accounts: vec![Account::default(); validators], ..Self::default() }
    }

    pub fn expect(&mut self, key: ClaimKey, at: u64) {
        self.subjects.insert(key, at);
    }

    pub fn forget_before(&mut self, horizon: u64) {
        self.horizon = horizon;
        self.subjects.retain(|_, at| *at >= horizon);
        let accounts = self.accounts.iter_mut().flat_map(|of| [&mut of.served, &mut of.signed, &mut of.logged]);
        accounts.chain([&mut self.certified]).for_each(|claims| claims.retain(|_, claim| claim.at >= horizon));
    }

    pub fn subjects(&self) -> Vec<ClaimKey> {
        self.subjects.keys().copied().collect()
    }

    pub fn unserved(&self, validator: usize) -> Vec<ClaimKey> {
        self.subjects.keys().filter(|key| !self.accounts[validator].served.contains_key(key)).copied().collect()
    }

    pub fn is_certified(&self, key: &ClaimKey) -> bool {
        self.certified.contains_key(key)
    }

    pub fn certified(&self) -> usize {
        self.certified.len()
    }

    pub fn logged(&self) -> usize {
        self.accounts.iter().map(|account| account.logged.len()).sum()
    }

    /// How many certified subjects some validator has yet to serve, over all validators.
    pub fn lacking(&self) -> usize {
        self.accounts.iter().map(|account| self.certified.len() - account.served.len()).sum()
    }

    pub fn breach(&mut self, promise: Promise, text: impl Into<String>) {
        self.breaches.insert((promise, text.into()));
    }

    /// The validator has served a certificate that verifies.
    pub fn on_served(&mut self, validator: usize, claim: Claim, signers: &[u32]) {
        let key = claim.key();
        let first = *self.certified.entry(key).or_insert(claim);
        if first != claim {
            let digests = format!("{} and, at validator-{validator}, as {}", first.digest, claim.digest);
            self.breach(Promise::Agreement, format!("{key} is certified as {digests}"));
        }
        self.accounts[validator].served.entry(key).or_insert(claim);
        for signer in signers.iter().map(|&signer| signer as usize) {
            let before = *self.accounts[signer].signed.entry(key).or_insert(claim);
            self.compare_signed(signer, before, claim);
        }
    }

    /// `held` is all that the validator has in that `place`.
    pub fn on_held(&mut self, validator: usize, held: &Claims, place: &str) {
        let lost = self.accounts[validator].served.iter().filter(|(key, claim)| held.get(key) != Some(claim));
        let told = lost.map(|(key, _)| format!("validator-{validator} served {key}, which is gone from {place}"));
        self.breaches.extend(told.map(|text| (Promise::NothingLost, text)));
    }

    /// `held` is all that the validator serves once it has had time to catch up.
    pub fn on_settled(&mut self, validator: usize, held: &Claims) {
        self.on_held(validator, held, "its API");
        let lacked = self.certified.keys().filter(|key| !held.contains_key(key));
        self.breaches.extend(lacked.map(|key| (Promise::Agreement, format!("validator-{validator} lacks {key}"))));
    }

    /// The whole signing log of a validator that has stopped.
    pub fn on_signing_log(&mut self, validator: usize, log: &[Claim]) {
        let log: Claims =
            log.iter().filter(|claim| claim.at >= self.horizon).map(|&claim| (claim.key(), claim)).collect();
        let Account { signed, logged, .. } = self.accounts[validator].clone();
        for (key, &claim) in signed.iter().chain(&logged) {
            match log.get(key) {
                Some(&recorded) => self.compare_signed(validator, claim, recorded),
                None => {
                    self.breach(Promise::OneDigest, format!("validator-{validator} signed {key}, and its log lacks it"))
                }
            }
        }
        // No other check would see these.
        let strays = log.keys().filter(|key| !self.subjects.contains_key(key));
        let told = strays.map(|key| format!("validator-{validator} signed {key}, which was never due"));
        self.breaches.extend(told.map(|text| (Promise::OneDigest, text)));
        self.accounts[validator].logged.extend(log);
    }

    pub fn on_evidence(&mut self, validator: usize, Finding { kind, accused, deed }: &Finding) {
        if kind == "double_signing" {
            self.breach(Promise::OneDigest, format!("validator-{validator} has evidence that {accused} {deed}"));
        }
    }

    pub fn on_log_line(&mut self, file: &str, line: &str) {
        if line.contains("panicked") || line.contains("has overflowed its stack") {
            self.breach(Promise::NoPanic, format!("{file}: {line}"));
        }
    }

    fn compare_signed(&mut self, validator: usize, first: Claim, second: Claim) {
        if first != second {
            let digests = format!("{} and {}", first.digest, second.digest);
            self.breach(Promise::OneDigest, format!("validator-{validator} signed {digests} for {}", first.key()));
        }
    }
}
