//! Documents that the Hub signs and never changes, so that all validators judge the same bytes.

use alloy_primitives::{Address, B256, keccak256};
use bytes::Bytes;
use prost::Message;

use crate::{Malformed, field, hash_parts, lists, to_bytes, wallet};

include!(concat!(env!("OUT_DIR"), "/quorate.sealed.v1.rs"));

/// The largest sealed document that a validator reads.
pub const MAX_SEALED_BYTES: usize = 16 << 20;

pub trait Document: Message + Default {
    const TAG: &[u8];

    /// Refuses a document that would take far more memory than bytes.
    fn check_lists(_document: &[u8]) -> Result<(), Malformed> {
        Ok(())
    }

    fn seal(&self, network_id: B256, hub: &wallet::Wallet) -> Bytes {
        let document = self.encode_to_vec();
        let signature = hub.sign_digest(hash_parts(&[Self::TAG, &network_id.0, &document]));
        Sealed { document: document.into(), signature: to_bytes(signature) }.encode_to_vec().into()
    }

    fn open(sealed: &Bytes, network_id: B256, hub: Address) -> Result<Self, Malformed> {
        let envelope = Sealed::decode(sealed.clone())?;
        // The envelope is not signed, so otherwise anyone could pass off one sealing as two.
        if envelope.encode_to_vec() != *sealed {
            return Err(Malformed("a sealed document that is not in its one encoding".into()));
        }
        let Sealed { document, signature } = envelope;
        let digest = hash_parts(&[Self::TAG, &network_id.0, &document]);
        if wallet::digest_signer(digest, &field("signature", &signature)?) != Some(hub) {
            return Err(Malformed(format!("a document that the Hub's key {hub} did not seal")));
        }
        Self::check_lists(&document)?;
        Ok(Self::decode(document)?)
    }

    /// For bytes that [`Document::open`] has accepted before.
    fn reopen(sealed: &Bytes) -> Result<Self, Malformed> {
        Ok(Self::decode(Sealed::decode(sealed.clone())?.document)?)
    }
}

impl Document for Proposal {
    const TAG: &[u8] = b"quorate-proposal-v1";

    fn check_lists(document: &[u8]) -> Result<(), Malformed> {
        lists::check(document, lists::PROPOSAL, lists::MAX_DOCUMENT_ITEMS)
    }
}

impl Document for Submission {
    const TAG: &[u8] = b"quorate-submission-v1";

    fn check_lists(document: &[u8]) -> Result<(), Malformed> {
        lists::check(document, lists::SUBMISSION, lists::MAX_DOCUMENT_ITEMS)
    }
}

impl Document for Close {
    const TAG: &[u8] = b"quorate-close-v1";
}

/// Names a sealed document. It leaves the signature out, since one document can be signed in many ways.
pub fn document_hash(sealed: &Bytes) -> Result<B256, Malformed> {
    Ok(keccak256(Sealed::decode(sealed.clone())?.document))
}

impl Proposal {
    pub fn binding_hashes(&self) -> Result<Vec<B256>, Malformed> {
        hashes("bindings", &self.bindings)
    }
}

impl Close {
    pub fn submission_hashes(&self) -> Result<Vec<B256>, Malformed> {
        hashes("submissions", &self.submissions)
    }
}

fn hashes(name: &str, concatenated: &[u8]) -> Result<Vec<B256>, Malformed> {
    concatenated.chunks(32).map(|hash| field(name, hash)).collect()
}
