//! What every round of an epoch stands on: the validator sets, the snapshot and the consensus object.

use alloy_primitives::B256;
use anyhow::{Context, Result};
use quorate_proto::{ClaimKey, Handover, Lineage, Network, sealed::Document};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{
        canon::{self, Canonical},
        consensus::Consensus,
        params::PARAMS,
        roster::Roster,
        snapshot::Snapshot,
    },
    sealed::{body::is_body_of, examine::CertifiedEpoch},
};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{
    bundle::{Base64, Bundle, Certified, compact, within},
    report::{Failure, Report},
};

const MAX_HANDOVERS_KIB: usize = 8 << 10;
const MAX_CONSENSUS_KIB: usize = 64;

pub struct Basis {
    pub epoch: ProjectEpoch,
    pub lineage: Lineage,
    pub snapshot: Option<CertifiedEpoch>,
}

pub fn open<D: Document>(field: &str, sealed: &Base64, network: &Network) -> Result<D> {
    let hub = network.hub().context("the network file names no Hub")?.address;
    Ok(D::open(&sealed.0, network.id(), hub)
        .map_err(|malformed| Failure::of(field, format!("it is {}", malformed.0)))?)
}

/// The bundle's consensus object, which must have this hash.
pub fn consensus(bundle: &Bundle, hash: B256) -> Result<Consensus> {
    let field = "manifest.consensus";
    let manifest = bundle.manifest.as_ref().ok_or_else(|| Failure::of("manifest", "it is missing"))?;
    let read = canon::parse(within(field, &manifest.consensus, MAX_CONSENSUS_KIB)?.as_bytes());
    let consensus =
        read.and_then(|json| Consensus::from_json(&json)).map_err(|invalid| Failure::of(field, invalid.reason))?;
    Failure::unless(consensus.hash() == hash, field, format!("its hash is not the certified {hash}"))?;
    Ok(consensus)
}

impl Basis {
    pub fn check(bundle: &Bundle, network: &Network, epoch: ProjectEpoch, report: &mut Report) -> Result<Self> {
        let mut basis = Self { epoch, lineage: lineage(bundle, network)?, snapshot: None };
        let last = basis.lineage.last();
        report.step("sets", format!("the last known is set {}, of {} validators", last.id(), last.members().len()));
        report.validators_word.push(format!("that set {} had not handed over before this epoch", last.id()));
        let Some(certified) = &bundle.snapshot else { return Ok(basis) };
        let snapshot: Snapshot = basis.certified("snapshot", certified, epoch.snapshot_key())?;
        let is_of_network = (snapshot.network.as_str(), snapshot.params_hash) == (network.name.as_str(), PARAMS.hash());
        Failure::unless(is_of_network, "snapshot.body", "it is of another network, or has other parameters")?;
        let (entries, block, signers) =
            (snapshot.entries.len(), snapshot.beacon.block_number, &certified.certificate.signers);
        report.step("snapshot", format!("{entries} miners as of block {block}, certified by validators {signers:?}"));
        let consensus = consensus(bundle, snapshot.consensus_hash)?;
        report.step("manifest", "its consensus object is the one that the snapshot names");
        let roster =
            Roster::new(snapshot, consensus.shape()).map_err(|invalid| Failure::of("snapshot.body", invalid.reason))?;
        basis.snapshot = Some(CertifiedEpoch { roster, consensus });
        report.on_hubs_word(&["that it withheld no binding, and named the newest reputation table"]);
        Ok(basis)
    }

    /// Reads a body only once it is seen to be the one that is certified for `key`.
    pub fn certified<T: DeserializeOwned>(&mut self, field: &str, certified: &Certified, key: ClaimKey) -> Result<T> {
        let Certified { body, certificate } = certified;
        let (of_certificate, of_body) = (format!("{field}.certificate"), format!("{field}.body"));
        self.lineage.verify(certificate).map_err(|rejection| Failure::of(&of_certificate, rejection))?;
        Failure::unless(certificate.claim.key() == key, &of_certificate, format!("it is not for {key}"))?;
        let body = compact(&of_body, body)?;
        Failure::unless(is_body_of(&certificate.claim, &body), &of_body, "it does not hash to the certified digest")?;
        Ok(serde_json::from_slice(&body).map_err(|error| Failure::of(of_body, error))?)
    }
}

/// One at a time, since loading a set takes a pairing for each member.
fn lineage(bundle: &Bundle, network: &Network) -> Result<Lineage> {
    let listed = serde_json::from_str(within("handovers", &bundle.handovers, MAX_HANDOVERS_KIB)?);
    let (listed, mut lineage): (Vec<&RawValue>, _) =
        (listed.context("`handovers` is not a list")?, Lineage::from(network));
    for (index, handover) in listed.into_iter().enumerate() {
        let field = format!("handovers[{index}]");
        let handover: Handover = serde_json::from_str(handover.get()).map_err(|error| Failure::of(&field, error))?;
        lineage.follow(&handover).map_err(|bad| Failure::of(field, bad))?;
    }
    Ok(lineage)
}
