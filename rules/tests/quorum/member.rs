//! Member 0 of a set of four, and what the others might send it.

use std::sync::{Arc, LazyLock};

use alloy_primitives::B256;
use bytes::Bytes;
use quorate_proto::{
    Attestation, Batch, CertifiedBatch, Claim, ClaimKey, Identity, Kind, ValidatorSet,
    bls::{SecretKey, SignatureBytes},
    word,
};
use quorate_rules::{
    Millis,
    quorum::{Action, Derived, Fault, Input, Quorum},
};

pub const NETWORK: B256 = B256::ZERO;
pub const ACTIVE_FROM: u64 = 100;
pub const JUNK: SignatureBytes = SignatureBytes::repeat_byte(0xff);

static IDENTITIES: LazyLock<Vec<Identity>> = LazyLock::new(|| {
    let mut all: Vec<_> = (1..=4).map(|key| Identity::new(SecretKey::from_bytes(&word(key).0).unwrap())).collect();
    all.sort_by_cached_key(|identity| identity.member().bls_public_key);
    all
});

pub static SET: LazyLock<Arc<ValidatorSet>> = LazyLock::new(|| {
    ValidatorSet::new(0, ACTIVE_FROM, IDENTITIES.iter().map(Identity::member).collect()).unwrap().into()
});

pub fn claim(subject: u64) -> Claim {
    ClaimKey { kind: Kind::Round, subject: word(subject) }.claim(ACTIVE_FROM, B256::ZERO)
}

/// For the same subject.
pub fn other_claim(subject: u64) -> Claim {
    Claim { digest: word(1), ..claim(subject) }
}

pub fn batch(subjects: impl IntoIterator<Item = u64>) -> Batch {
    Batch::new(subjects.into_iter().map(claim).collect()).unwrap()
}

pub fn signature(signer: u32, root: B256) -> SignatureBytes {
    IDENTITIES[signer as usize].sign_root(NETWORK, SET.hash(), root)
}

pub struct Member {
    pub quorum: Quorum,
    pub now: Millis,
    /// All that it has been asked to do, until a test takes it.
    pub actions: Vec<Action>,
}

impl Member {
    pub fn new() -> Self {
        Self { quorum: Quorum::new(NETWORK, SET.clone(), 0), now: 0, actions: Vec::new() }
    }

    pub fn step(&mut self, input: Input) -> &mut Self {
        self.actions.extend(self.quorum.step(self.now, input));
        self
    }

    pub fn attest(&mut self, claims: &[Claim]) -> &mut Self {
        let derived = claims.iter().map(|&claim| Derived { claim, body: Bytes::new() });
        self.actions.extend(self.quorum.attest(self.now, derived.collect()));
        self
    }

    pub fn sign(&mut self, batch: &Batch) -> &mut Self {
        self.attest(batch.claims()).step(Input::Signed { root: batch.root(), signature: signature(0, batch.root()) })
    }

    pub fn hear(&mut self, signer: u32, batch: &Batch) -> &mut Self {
        self.step(Input::Heard(Attestation { signer, root: batch.root(), signature: signature(signer, batch.root()) }))
    }

    pub fn hear_junk(&mut self, signer: u32, root: B256) -> &mut Self {
        self.step(Input::Heard(Attestation { signer, root, signature: JUNK }))
    }

    pub fn explain(&mut self, peer: u32, batch: &Batch) -> &mut Self {
        self.step(Input::PeerClaims { peer, batch: batch.clone() })
    }

    pub fn certify(&mut self, batch: &Batch) -> &mut Self {
        self.actions.extend(self.quorum.on_certified(batch));
        self
    }

    pub fn tick(&mut self, now: Millis) -> &mut Self {
        self.now = now;
        self.actions.extend(self.quorum.tick(now));
        self
    }

    /// Runs the checks that are asked for, and says how many there were.
    pub fn check(&mut self) -> usize {
        let checks = self.take(|action| if let Action::Check(check) = action { Some(check.run()) } else { None });
        checks.into_iter().map(|checked| _ = self.step(Input::Checked(checked))).count()
    }

    pub fn take<T>(&mut self, pick: impl Fn(&Action) -> Option<T>) -> Vec<T> {
        let mut taken = Vec::new();
        self.actions.retain(|action| pick(action).map(|picked| taken.push(picked)).is_none());
        taken
    }

    pub fn stored(&mut self) -> Vec<CertifiedBatch> {
        while self.check() > 0 {}
        self.take(|action| if let Action::Store { certified, .. } = action { Some(certified.clone()) } else { None })
    }

    pub fn wishes(&mut self) -> Vec<Batch> {
        self.take(|action| if let Action::Sign(batch) = action { Some(batch.clone()) } else { None })
    }

    pub fn sent(&mut self) -> Vec<B256> {
        self.take(|action| if let Action::Gossip(attestation) = action { Some(attestation.root) } else { None })
    }

    pub fn asked(&mut self) -> Vec<(u32, B256)> {
        self.take(|action| if let Action::AskClaims { peer, root } = action { Some((*peer, *root)) } else { None })
    }

    pub fn faults(&mut self) -> Vec<Fault> {
        self.take(|action| if let Action::Report(fault) = action { Some(fault.clone()) } else { None })
    }

    /// Those against whom it has evidence that holds.
    pub fn convicted(&mut self) -> Vec<u32> {
        self.take(|action| match action {
            Action::Accuse(signing) => signing.verify(NETWORK, &SET).ok().map(|()| signing.signer),
            _ => None,
        })
    }
}
