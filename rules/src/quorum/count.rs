//! The signatures gathered for one root. Each member has one place.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use quorate_proto::{Batch, bls::SignatureBytes};

use super::sum::{Checked, Share};
use crate::Millis;

const FIRST_RESEND: Millis = 1_000;
const SLOWEST_RESEND: Millis = 8_000;

pub(super) struct Count {
    pub batch: Batch,
    /// In the order of the batch's claims.
    pub bodies: Vec<Bytes>,
    pub open_claims: usize,
    shares: BTreeMap<u32, Share>,
    blamed: BTreeSet<u32>,
    /// Set while a check runs, and for good once one has passed.
    checking: bool,
    own: Option<Sent>,
}

struct Sent {
    signature: SignatureBytes,
    at: Millis,
    wait: Millis,
}

impl Count {
    pub fn new(batch: Batch, bodies: Vec<Bytes>) -> Self {
        Self {
            batch,
            bodies,
            open_claims: 0,
            shares: BTreeMap::new(),
            blamed: BTreeSet::new(),
            checking: false,
            own: None,
        }
    }

    pub fn add(&mut self, signer: u32, signature: SignatureBytes) {
        if !self.blamed.contains(&signer) {
            self.shares.entry(signer).or_insert(Share { signature, verified: false });
        }
    }

    pub fn add_own(&mut self, now: Millis, me: u32, signature: SignatureBytes) {
        self.shares.insert(me, Share { signature, verified: true });
        self.own = Some(Sent { signature, at: now, wait: FIRST_RESEND });
    }

    pub fn signers(&self) -> impl Iterator<Item = u32> {
        self.shares.keys().copied()
    }

    /// The shares to check, once they are a quorum and no check is running.
    pub fn start_check(&mut self, quorum: usize) -> Option<Vec<(u32, Share)>> {
        if self.checking || self.shares.len() < quorum {
            return None;
        }
        self.checking = true;
        Some(self.shares.iter().map(|(signer, share)| (*signer, *share)).collect())
    }

    /// Says whether the shares changed since the check began, so that another is worth its cost.
    pub fn check_failed(&mut self, checked: &Checked) -> bool {
        self.checking = false;
        self.blamed.extend(&checked.bad);
        self.shares.retain(|signer, _| !self.blamed.contains(signer));
        for (signer, share) in &mut self.shares {
            share.verified |= checked.good.binary_search(signer).is_ok();
        }
        self.shares.len() > checked.good.len()
    }

    /// Our signature, if it is time to send it again.
    pub fn resend(&mut self, now: Millis) -> Option<SignatureBytes> {
        let sent = self.own.as_mut().filter(|sent| sent.at + sent.wait <= now)?;
        (sent.at, sent.wait) = (now, SLOWEST_RESEND.min(sent.wait * 2));
        Some(sent.signature)
    }

    pub fn resend_soon(&mut self) {
        if let Some(sent) = &mut self.own {
            sent.wait = FIRST_RESEND;
        }
    }
}
