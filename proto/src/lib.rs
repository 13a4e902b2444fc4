//! What Quorate validators sign and send, and how to check it. A light client needs this crate alone:
//!
//! ```no_run
//! use quorate_proto::{Certificate, Network};
//!
//! let network: Network = serde_json::from_slice(&std::fs::read("network.json")?)?;
//! let certificate: Certificate = serde_json::from_slice(&std::fs::read("certificate.json")?)?;
//! certificate.verify(network.id(), &network.validators)?;
//! println!("certified: {}", certificate.claim.digest);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attestation;
mod batch;
pub mod bls;
mod certificate;
mod claim;
pub mod ed25519;
pub mod evidence;
mod field;
mod identity;
pub mod interfold;
mod lineage;
mod lists;
pub mod merkle;
mod network;
pub mod schema;
pub mod sealed;
mod set;
pub mod wallet;

pub use attestation::{Attestation, AttestationError};
pub use batch::{Batch, CertifiedBatch, MAX_BATCH_CLAIMS};
pub use certificate::{Certificate, Rejection, attest_message};
pub use claim::{Claim, ClaimKey, Kind, epoch_subject, round_subject};
pub use field::{Malformed, Version, field, hash_parts, to_bytes, word};
pub use identity::Identity;
pub use lineage::{BadHandover, Handover, Handovers, Lineage};
pub use lists::{MAX_DOCUMENT_ITEMS, MAX_RESPONSE_ITEMS};
pub use network::{Hub, Network, NoHub, network_id};
pub use set::{MAX_MEMBERS, Member, SetError, ValidatorSet, quorum};

/// Messages between validators.
pub mod wire {
    include!(concat!(env!("OUT_DIR"), "/quorate.wire.v1.rs"));
}
