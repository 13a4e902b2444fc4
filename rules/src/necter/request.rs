//! HTTP requests signed by a node key.

use alloy_primitives::hex;
use quorate_proto::ed25519::{self, NodeKey, PublicKey};
use sha2::{Digest, Sha256};

use super::{
    Code, Invalid,
    keys::{Nonce, node_id},
    params::PARAMS,
};

const NODE: &str = "X-Ndsr-Node";
const PUBLIC_KEY: &str = "X-Ndsr-Public-Key";
const TIMESTAMP: &str = "X-Ndsr-Timestamp";
const NONCE: &str = "X-Ndsr-Nonce";
const SIGNATURE: &str = "X-Ndsr-Signature";

pub struct NodeRequest<'a> {
    pub method: &'a str,
    pub path: &'a str,
    pub body: &'a [u8],
}

impl NodeRequest<'_> {
    pub fn message(&self, timestamp: u64, nonce: Nonce) -> String {
        let body_hash = hex::encode(Sha256::digest(self.body));
        format!("necter-node-req-v1\n{}\n{}\n{timestamp}\n{nonce}\n{body_hash}", self.method, self.path)
    }

    pub fn headers(&self, key: &NodeKey, timestamp: u64, nonce: Nonce) -> [(&'static str, String); 5] {
        [
            (NODE, node_id(&key.public_key())),
            (PUBLIC_KEY, key.public_key().to_string()),
            (TIMESTAMP, timestamp.to_string()),
            (NONCE, nonce.to_string()),
            (SIGNATURE, key.sign(self.message(timestamp, nonce)).to_string()),
        ]
    }

    /// The key that signed this request, no further from `now` than the allowed skew.
    pub fn signer<'h>(&self, header: impl Fn(&str) -> Option<&'h str>, now: u64) -> Result<PublicKey, Invalid> {
        let signed = || {
            let (key, timestamp) = (header(PUBLIC_KEY)?.parse().ok()?, header(TIMESTAMP)?.parse().ok()?);
            let message = self.message(timestamp, header(NONCE)?.parse().ok()?);
            let holds =
                header(NODE)? == node_id(&key) && ed25519::verify(&key, message, &header(SIGNATURE)?.parse().ok()?);
            holds.then_some((key, timestamp))
        };
        let (key, timestamp) =
            signed().ok_or_else(|| Code::BadSignature.because("the request is not validly signed"))?;
        Code::BadSignature
            .unless(now.abs_diff(timestamp) <= PARAMS.max_skew, "the request's clock is over 300 s off")?;
        Ok(key)
    }
}
