//! What a failing sum costs, and a sum that must not pass.

use std::{cell::Cell, sync::Arc};

use alloy_primitives::{B256, b256};
use quorate_proto::{
    Attestation, Identity, ValidatorSet,
    bls::{SecretKey, Signature, SignatureBytes},
    word,
};
use quorate_rules::quorum::{Action, Input, Quorum, Summable};

use crate::member::{Member, NETWORK, batch, signature};

thread_local! {
    static PAIRINGS: Cell<u32> = const { Cell::new(0) };
}

#[derive(Clone, Copy)]
struct Counted(Signature);

impl Summable for Counted {
    fn decode(bytes: &SignatureBytes) -> Option<Self> {
        Signature::decode(bytes).map(Self)
    }

    fn encode(&self) -> SignatureBytes {
        self.0.encode()
    }

    fn sum<'a>(parts: impl Iterator<Item = &'a Self>) -> Option<Self> {
        Signature::sum(parts.map(|part| &part.0)).map(Self)
    }

    fn is_usable(&self) -> bool {
        self.0.is_usable()
    }

    fn holds(&self, message: B256, set: &ValidatorSet, signers: &[u32]) -> bool {
        PAIRINGS.set(PAIRINGS.get() + 1);
        self.0.holds(message, set, signers)
    }
}

#[test]
fn a_good_sum_takes_one_pairing_and_no_signature_is_checked_singly_twice() {
    let (ours, wrong) = (batch([1]), batch([2]).root());
    let bad = |signer| Input::Heard(Attestation { signer, root: ours.root(), signature: signature(signer, wrong) });
    let pairings = |member: &mut Member| {
        let run =
            |action: &Action| if let Action::Check(check) = action { Some(check.run_as::<Counted>()) } else { None };
        member.take(run).into_iter().for_each(|checked| _ = member.step(Input::Checked(checked)));
        PAIRINGS.take()
    };
    assert_eq!(pairings(Member::new().sign(&ours).hear(1, &ours).hear(2, &ours)), 1);
    let mut member = Member::new();
    assert_eq!(pairings(member.sign(&ours).step(bad(1)).hear(2, &ours)), 1 + 2);
    assert_eq!(pairings(member.step(bad(3))), 1 + 1);
}

/// Member 0 of the set with these secrets, the set, and its identities in order.
fn member_of<const N: usize>(secrets: [B256; N]) -> (Member, Arc<ValidatorSet>, [Identity; N]) {
    let mut all = secrets.map(|secret| Identity::new(SecretKey::from_bytes(&secret.0).unwrap()));
    all.sort_by_cached_key(|identity| identity.member().bls_public_key);
    let set = Arc::new(ValidatorSet::new(0, 0, all.iter().map(Identity::member).collect()).unwrap());
    (Member { quorum: Quorum::new(NETWORK, set.clone(), 0), ..Member::new() }, set, all)
}

#[test]
fn a_quorum_that_is_left_after_a_bad_signature_certifies_in_the_same_check() {
    let ((mut member, set, all), ours) = (member_of([1, 2, 3, 4, 5, 6, 7].map(word)), batch([1]));
    for signer in 1..7 {
        let signature = all[signer.max(2)].sign_root(NETWORK, set.hash(), ours.root());
        member.step(Input::Heard(Attestation { signer: signer as u32, root: ours.root(), signature }));
    }
    assert_eq!([member.attest(ours.claims()).check(), member.check()], [1, 0]);
    let [certified] = member.stored().try_into().unwrap();
    assert_eq!((certified.verify(NETWORK, &set), certified.signers), (Ok(()), vec![2, 3, 4, 5, 6]));
}

#[test]
fn members_whose_keys_cancel_out_make_no_certificate_and_no_endless_check() {
    let minus_one = b256!("73eda753299d7d483339d80809a1d80553bda402fffe5bfeffffffff00000000");
    let (mut member, set, pair) = member_of([word(1), minus_one]);
    let ours = batch([1]);
    let (root, [own, signature]) = (ours.root(), pair.map(|of| of.sign_root(NETWORK, set.hash(), ours.root())));
    member.attest(ours.claims()).step(Input::Signed { root, signature: own });
    member.step(Input::Heard(Attestation { signer: 1, root, signature }));
    assert_eq!([member.check(), member.check()], [1, 0]);
    assert_eq!(member.stored(), []);
}
