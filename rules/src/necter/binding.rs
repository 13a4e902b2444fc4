//! Bindings, which tie a node key to an owner's wallet.

use std::{collections::BTreeMap, fmt, str::FromStr};

use alloy_primitives::{Address, B256, keccak256};
use quorate_proto::{
    Network,
    ed25519::{self, Check, NodeKey, PublicKey},
    wallet::{self, Wallet},
};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    Code, Invalid,
    keys::{Nonce, Purpose, node_id},
};

const FRESH_SECS: u64 = 600;
const MAX_DECIMAL: u64 = 9_999_999_999_999_999;

/// The network that a signed text must name.
#[derive(Debug, Clone, Copy)]
pub struct Scope<'a> {
    pub network: &'a str,
    pub chain_id: u64,
}

impl<'a> From<&'a Network> for Scope<'a> {
    fn from(network: &'a Network) -> Self {
        Self { network: &network.name, chain_id: network.chain_id }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BindingAction {
    Bind,
    Unbind,
}

/// The signed message: `Display` writes it and `FromStr` reads it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Statement {
    pub action: BindingAction,
    pub network: String,
    pub chain_id: u64,
    pub owner: Address,
    pub public_key: PublicKey,
    pub issued_at: u64,
    pub nonce: Nonce,
}

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { action, network, chain_id, owner, public_key, issued_at, nonce } = self;
        let verb = if *action == BindingAction::Bind { "bind" } else { "unbind" };
        write!(f, "Necter: {verb} mining device\nNetwork: {network}\nChain ID: {chain_id}\nOwner: {owner:#x}\n")?;
        write!(f, "Node ID: {}\nNode key: {public_key}\nIssued at: {issued_at}\nNonce: {nonce}", node_id(public_key))
    }
}

impl FromStr for Statement {
    type Err = Invalid;

    /// Reads loosely and writes back, so that only the one exact spelling passes.
    fn from_str(message: &str) -> Result<Self, Invalid> {
        let read = || {
            let mut values = message.split('\n').map(|line| line.split_once(": ").map(|(_, value)| value));
            let mut next = || values.next().flatten();
            Some(Self {
                action: if next()?.starts_with("bind") { BindingAction::Bind } else { BindingAction::Unbind },
                network: next().filter(|name| Network::is_valid_name(name))?.into(),
                chain_id: next()?.parse().ok().filter(|id| (1..=MAX_DECIMAL).contains(id))?,
                owner: next()?.parse().ok()?,
                public_key: next().and_then(|_node_id| next())?.parse().ok()?,
                issued_at: next()?.parse().ok().filter(|time| *time <= MAX_DECIMAL)?,
                nonce: next()?.parse().ok()?,
            })
        };
        let exact = read().filter(|statement| statement.to_string() == message);
        exact.ok_or_else(|| Code::InvalidBinding.because("the message is not the exact eight lines of a binding"))
    }
}

impl Statement {
    pub fn sign(&self, node: Option<&NodeKey>, owner: Option<&Wallet>) -> Binding {
        let unsigned = self.record();
        Binding {
            node_signature: node.map(|key| key.sign(Purpose::Binding.message(unsigned.binding_hash))),
            owner_signature: owner.map(|wallet| wallet.sign_message(&unsigned.message)),
            ..unsigned
        }
    }

    fn record(&self) -> Binding {
        let message = self.to_string();
        Binding {
            binding_hash: keccak256(&message),
            issued_at: self.issued_at,
            message,
            node_id: node_id(&self.public_key),
            node_signature: None,
            nonce: self.nonce,
            owner: self.owner,
            owner_signature: None,
            public_key: self.public_key,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Binding {
    pub binding_hash: B256,
    pub issued_at: u64,
    pub message: String,
    pub node_id: String,
    #[schemars(with = "Option<quorate_proto::schema::Hex<64>>")]
    pub node_signature: Option<ed25519::Signature>,
    pub nonce: Nonce,
    pub owner: Address,
    #[schemars(with = "Option<quorate_proto::schema::Hex<65>>")]
    pub owner_signature: Option<wallet::Signature>,
    pub public_key: PublicKey,
}

/// What a snapshot needs of a binding whose signatures hold.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct VerifiedBinding {
    pub hash: B256,
    pub action: BindingAction,
    pub node_key: PublicKey,
    pub owner: Address,
    pub issued_at: u64,
    pub signed_by_node: bool,
}

impl Binding {
    /// `now` is given on submission only: a stored binding never expires.
    pub fn verify(&self, scope: Scope, now: Option<u64>) -> Result<VerifiedBinding, Invalid> {
        let verified = self.verify_given(scope, self.node_check().is_none_or(|check| check.passes()))?;
        let fresh = now.is_none_or(|now| now.abs_diff(self.issued_at) <= FRESH_SECS);
        Code::StaleBinding.unless(fresh, "the binding was issued more than 600 s from now")?;
        Ok(verified)
    }

    /// As [`Binding::verify`] on each stored binding, in batches and on all cores.
    pub fn verify_all(bindings: &[Self], scope: Scope) -> Vec<Result<VerifiedBinding, Invalid>> {
        let verify_chunk = |chunk: &[Self]| {
            let checks: Vec<_> = chunk.iter().filter_map(Self::node_check).collect();
            let mut results = ed25519::verify_each(&checks).into_iter();
            let mut holds = |binding: &Self| binding.node_signature.is_none() || results.next() == Some(true);
            chunk.iter().map(|binding| binding.verify_given(scope, holds(binding))).collect::<Vec<_>>()
        };
        bindings.par_chunks(128).flat_map_iter(verify_chunk).collect()
    }

    fn node_check(&self) -> Option<Check> {
        let message = Purpose::Binding.message(self.binding_hash);
        self.node_signature.map(|signature| Check::new(&self.public_key, message, &signature))
    }

    fn verify_given(&self, scope: Scope, node_signature_holds: bool) -> Result<VerifiedBinding, Invalid> {
        let refuse = Code::InvalidBinding;
        let statement: Statement = self.message.parse()?;
        let in_scope = statement.network == scope.network && statement.chain_id == scope.chain_id;
        refuse.unless(in_scope, "the binding is for another network or chain")?;
        let Self { node_signature, owner_signature, .. } = *self;
        let expected = Self { node_signature, owner_signature, ..statement.record() };
        refuse.unless(expected == *self, "the binding's hash or fields are unlike its message")?;
        let (by_node, by_owner) = (node_signature.is_some(), owner_signature.is_some());
        let enough = if statement.action == BindingAction::Bind { by_node && by_owner } else { by_node || by_owner };
        refuse.unless(enough, "binding takes both signatures, and unbinding takes one")?;
        refuse.unless(node_signature_holds, "the node's signature on the binding does not verify")?;
        let owner_holds = owner_signature.is_none_or(|s| wallet::message_signer(&self.message, &s) == Some(self.owner));
        refuse.unless(owner_holds, "the owner's signature on the binding does not verify")?;
        Ok(VerifiedBinding {
            hash: self.binding_hash,
            action: statement.action,
            node_key: self.public_key,
            owner: self.owner,
            issued_at: self.issued_at,
            signed_by_node: by_node,
        })
    }
}

/// The binding in force for each node key: its highest `(issued_at, hash)`, unless a higher unbinding ends it.
pub fn in_force(bindings: &[VerifiedBinding]) -> BTreeMap<PublicKey, &VerifiedBinding> {
    let mut ordered: Vec<_> = bindings.iter().collect();
    ordered.sort_unstable_by_key(|binding| (binding.node_key, binding.issued_at, binding.hash));
    let histories = ordered.chunk_by(|a, b| a.node_key == b.node_key);
    let standing = histories.filter_map(|history| {
        let last_bind = history.iter().rposition(|binding| binding.action == BindingAction::Bind)?;
        let bound = history[last_bind];
        // Any wallet can sign an unbinding that names any key, so a stranger's ends nothing.
        let ended = history[last_bind + 1..].iter().any(|unbind| unbind.signed_by_node || unbind.owner == bound.owner);
        (!ended).then_some((bound.node_key, bound))
    });
    standing.collect()
}
