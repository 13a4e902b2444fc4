//! The Hub's routes for validators. Nothing that comes back is trusted: it is checked against a seal or a hash.

use std::time::Duration;

use alloy_primitives::{Address, B128, B256};
use bytes::Bytes;
use quorate_chain::http::{self, HttpError};
use quorate_proto::{
    Certificate, Malformed, Network,
    ed25519::NodeKey,
    evidence::DocumentKind,
    sealed::{Document, MAX_SEALED_BYTES, Proposal},
};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{
        Code,
        binding::Binding,
        canon::{self, Canonical},
        consensus::Consensus,
        evidence::Evidence,
        execution::ExecVote,
        finality::FinalityVote,
        keys::{Endorsement, Nonce},
        manifest::{MAX_MANIFEST_BYTES, SignedManifest},
        request::NodeRequest,
        rewards::RewardReceipt,
    },
};
use quorate_runtime::{MAX_HBC_BYTES, Module};
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::Semaphore;
use url::Url;

use crate::{process::unix_time, records::json};

pub const MAX_BINDINGS_PER_REQUEST: usize = 1024;
const MAX_BINDING_BYTES: usize = 2 << 10;
const LONG_POLL_SECS: u64 = 20;
const TIMEOUT: Duration = Duration::from_secs(LONG_POLL_SECS + 10);
/// Each takes a socket. Two are long polls.
const MAX_REQUESTS: usize = 12;
/// Tasks name these, so they must not take every turn.
const MAX_MODULE_DOWNLOADS: usize = 4;

#[derive(Debug, thiserror::Error)]
pub enum HubError {
    #[error("the Hub does not answer: {0}")]
    Http(#[from] HttpError),
    #[error("the Hub answered {0}")]
    Status(StatusCode),
    #[error("the Hub does not serve {0}")]
    Missing(String),
    #[error("the Hub sent a {0}")]
    Malformed(#[from] Malformed),
}

/// Validators' votes on certified rounds, in Necter's forms.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Votes {
    pub finality_votes: Vec<FinalityVote>,
    pub exec_votes: Vec<ExecVote>,
}

/// A reputation table, as its certificate's digest hashes it.
#[derive(Debug, Serialize, Deserialize, schemars::JsonSchema)]
pub struct CertifiedTable {
    /// `{reputation, subscription_id}` for each subscription that is not at 5000.
    #[schemars(with = "Vec<std::collections::BTreeMap<String, serde_json::Value>>")]
    pub table: Box<RawValue>,
    pub certificate: Certificate,
}

pub struct HubClient {
    client: reqwest::Client,
    url: Url,
    key: NodeKey,
    network_id: B256,
    sealer: Address,
    requests: Semaphore,
    module_downloads: Semaphore,
}

fn malformed(what: &str, cause: impl std::fmt::Display) -> HubError {
    Malformed(format!("{what}: {:.300}", cause.to_string().escape_debug().to_string())).into()
}

impl HubClient {
    pub fn new(url: Url, network: &Network, key: NodeKey) -> anyhow::Result<Self> {
        Ok(Self {
            client: http::client(&url, TIMEOUT).map_err(HubError::from)?,
            url,
            key,
            network_id: network.id(),
            sealer: network.hub()?.address,
            requests: Semaphore::new(MAX_REQUESTS),
            module_downloads: Semaphore::new(MAX_MODULE_DOWNLOADS),
        })
    }

    pub fn open<D: Document>(&self, sealed: &Bytes) -> Result<D, Malformed> {
        D::open(sealed, self.network_id, self.sealer)
    }

    /// As served, once it is seen to be the Hub's proposal for this epoch.
    pub async fn proposal(&self, epoch: ProjectEpoch) -> Result<Bytes, HubError> {
        let path = format!("/v1/nodes/proposals/{}/{}", epoch.project_id, epoch.epoch);
        let sealed = self.get(&path, MAX_SEALED_BYTES, "a proposal for the epoch").await?;
        let proposal: Proposal = self.open(&sealed)?;
        if (proposal.project_id.as_ref(), proposal.epoch) != (epoch.project_id.as_slice(), epoch.epoch) {
            return Err(malformed("a proposal", "it is for another epoch"));
        }
        Ok(sealed)
    }

    /// The Hub's own snapshot, needed only to explain a difference.
    pub async fn snapshot(&self, epoch: ProjectEpoch) -> Result<Bytes, HubError> {
        self.get(&committee_set_path(epoch), quorate_p2p::limits::RESPONSE_BYTES, "its snapshot").await
    }

    pub async fn sealed(&self, hash: B256) -> Result<Bytes, HubError> {
        self.get(&format!("/v1/nodes/sealed/{hash}"), MAX_SEALED_BYTES, &format!("the sealed document {hash}")).await
    }

    /// Waits a while for the submission or close at `cursor` to be sealed.
    pub async fn numbered(&self, kind: DocumentKind, cursor: u64) -> Result<Option<Bytes>, HubError> {
        let documents = if kind == DocumentKind::Close { "closes" } else { "submissions" };
        let path = format!("/v1/nodes/{documents}/{cursor}?wait={LONG_POLL_SECS}");
        match self.get(&path, MAX_SEALED_BYTES, "").await {
            Err(HubError::Missing(_)) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Their signatures are not yet checked.
    pub async fn bindings(&self, hashes: &[B256]) -> Result<Vec<Binding>, HubError> {
        let body = self
            .send(Method::POST, "/v1/nodes/bindings", json(&hashes), (hashes.len() + 1) * MAX_BINDING_BYTES)
            .await?;
        let bindings: Vec<Binding> =
            canon::parse_exact(&body, Code::InvalidBinding).map_err(|e| malformed("bindings", e))?;
        if !bindings.iter().map(|binding| &binding.binding_hash).eq(hashes) {
            return Err(HubError::Missing("all the bindings that it named".into()));
        }
        Ok(bindings)
    }

    /// With the manifest around it, if that can be read. Its signature is not yet checked.
    pub async fn consensus(&self, hash: B256) -> Result<(Consensus, Option<SignedManifest>), HubError> {
        let body =
            self.get(&format!("/v1/nodes/manifests/{hash}"), 2 * MAX_MANIFEST_BYTES, "the project's manifest").await?;
        let read = canon::parse(&body).and_then(|signed| Consensus::from_json(&signed["manifest"]["consensus"]));
        let consensus = Some(read.map_err(|error| malformed("a manifest", error))?).filter(|read| read.hash() == hash);
        let consensus =
            consensus.ok_or_else(|| malformed("a manifest", "its consensus object is not the one on chain"))?;
        Ok((consensus, serde_json::from_slice(&body).ok()))
    }

    /// Not yet checked.
    pub async fn manifest(&self, project_id: B256, version: u32) -> Result<SignedManifest, HubError> {
        #[derive(Deserialize)]
        struct Version {
            signed_manifest: SignedManifest,
        }
        let body =
            self.get(&format!("/v1/projects/{project_id}/versions/{version}"), 2 * MAX_MANIFEST_BYTES, "it").await?;
        Ok(serde_json::from_slice::<Version>(&body).map_err(|error| malformed("a version", error))?.signed_manifest)
    }

    pub async fn module(&self, address: B256) -> Result<Module, HubError> {
        let _turn = self.module_downloads.acquire().await;
        let file =
            self.get(&format!("/v1/modules/{address}/hbc"), MAX_HBC_BYTES, &format!("the module {address}")).await?;
        let module = Some(Module::from_hbc(&file).map_err(|error| malformed("a module", error))?);
        module
            .filter(|module| module.address() == address)
            .ok_or_else(|| malformed("a module", "it has another address"))
    }

    /// Not yet checked.
    pub async fn slash_evidence(&self, hash: B256) -> Result<Evidence, HubError> {
        let slash = self.get(&format!("/v1/slashes/{hash}"), 8 << 20, "it").await?;
        canon::parse(&slash)
            .and_then(|slash| canon::exact(&slash["evidence"], Code::InvalidEvidence))
            .map_err(|e| malformed("a slash", e))
    }

    pub async fn endorse_snapshot(&self, epoch: ProjectEpoch, endorsement: &Endorsement) -> Result<(), HubError> {
        self.send(Method::POST, &committee_set_path(epoch), json(endorsement), 0).await.map(drop)
    }

    pub async fn send_votes(&self, votes: &Votes) -> Result<(), HubError> {
        self.send(Method::POST, "/v1/nodes/votes", json(votes), 0).await.map(drop)
    }

    pub async fn send_receipt(&self, receipt: &RewardReceipt) -> Result<(), HubError> {
        self.send(Method::POST, "/v1/nodes/epoch-receipts", json(receipt), 0).await.map(drop)
    }

    pub async fn send_table(&self, table: &CertifiedTable) -> Result<(), HubError> {
        self.send(Method::POST, "/v1/nodes/reputations", json(table), 0).await.map(drop)
    }

    pub async fn send_evidence(&self, file: Vec<u8>) -> Result<(), HubError> {
        self.send(Method::POST, "/v1/slashes", file, 0).await.map(drop)
    }

    async fn get(&self, path: &str, limit: usize, what: &str) -> Result<Bytes, HubError> {
        match self.send(Method::GET, path, Vec::new(), limit).await {
            Err(HubError::Status(StatusCode::NOT_FOUND)) => Err(HubError::Missing(what.into())),
            result => result,
        }
    }

    /// With a `limit` of 0 the reply's body is not read.
    async fn send(&self, method: Method, path: &str, body: Vec<u8>, limit: usize) -> Result<Bytes, HubError> {
        let _turn = self.requests.acquire().await;
        let path = format!("{}{path}", self.url.path().trim_end_matches('/'));
        let signed = NodeRequest { method: method.as_str(), path: &path, body: &body };
        let headers = signed.headers(&self.key, unix_time(), Nonce(B128::from(rand::random::<u128>())));
        let url = self.url.join(&path).map_err(|error| HttpError::Failed(error.to_string()))?;
        let request = self.client.request(method, url).header("content-type", "application/json").body(body);
        let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let response = request.send().await.map_err(HttpError::from)?;
        match response.status() {
            status if !status.is_success() => Err(HubError::Status(status)),
            _ if limit == 0 => Ok(Bytes::new()),
            _ => http::read_body(response, limit).await.map_err(|error| match error {
                HttpError::TooLarge { .. } => malformed("a reply", error),
                other => other.into(),
            }),
        }
    }
}

fn committee_set_path(epoch: ProjectEpoch) -> String {
    format!("/v1/nodes/committee-sets/{}/{}", epoch.project_id, epoch.epoch)
}
