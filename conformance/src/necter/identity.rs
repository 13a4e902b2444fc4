//! Keys, ids, bindings and signed requests.

use anyhow::{Context, Result};
use quorate_proto::wallet::Wallet;
use quorate_rules::necter::{
    Code,
    binding::{Binding, Scope, Statement},
    keys::node_id,
    project::{project_id, subscription_id},
    request::NodeRequest,
};
use serde_json::{Value, json};

use crate::input::{Input, unknown};

pub fn keys(input: Input) -> Result<Value> {
    let public_key = input.node_key("seed")?.public_key();
    Ok(json!({"node_id": node_id(&public_key), "public_key": public_key}))
}

pub fn project(input: Input) -> Result<Value> {
    Ok(json!({"project_id": project_id(input.get("developer")?, input.text("slug")?)?}))
}

pub fn subscription(input: Input) -> Result<Value> {
    let id = subscription_id(input.get("project_id")?, input.get("owner")?, input.get("node_key")?);
    Ok(json!({"subscription_id": id}))
}

pub fn binding(input: Input) -> Result<Value> {
    match input.op()? {
        "sign" => {
            let node = input.node_key("node_seed")?;
            let owner = Wallet::from_secret(input.get("owner_key")?).context("`owner_key` is not a secret key")?;
            let statement = Statement {
                action: input.get("action")?,
                network: input.get("network")?,
                chain_id: input.get("chain_id")?,
                owner: owner.address(),
                public_key: node.public_key(),
                issued_at: input.get("issued_at")?,
                nonce: input.get("nonce")?,
            };
            let signers: Vec<&str> = input.get("signers")?;
            let (by_node, by_owner) = (signers.contains(&"node"), signers.contains(&"owner"));
            Ok(json!({"record": statement.sign(by_node.then_some(&node), by_owner.then_some(&owner))}))
        }
        "parse" => {
            let statement: Statement = input.text("message")?.parse()?;
            let mut fields = json!(statement);
            fields["node_id"] = node_id(&statement.public_key).into();
            Ok(fields)
        }
        "verify" => {
            let scope = Scope { network: input.text("network")?, chain_id: input.get("chain_id")? };
            input.exact::<Binding>("record", Code::InvalidBinding)?.verify(scope, input.get("now")?)?;
            Ok(json!({"valid": true}))
        }
        other => unknown("op", other),
    }
}

type Headers = [(&'static str, String); 5];

/// The signed message, and the headers.
pub fn signed_request(input: Input, seed_key: &str) -> Result<(String, Headers)> {
    let body = input.text("body_utf8")?.as_bytes();
    let request = NodeRequest { method: input.text("method")?, path: input.text("path")?, body };
    let (timestamp, nonce) = (input.get("timestamp")?, input.get("nonce")?);
    Ok((request.message(timestamp, nonce), request.headers(&input.node_key(seed_key)?, timestamp, nonce)))
}

pub fn request(input: Input) -> Result<Value> {
    let (message, headers) = signed_request(input, "node_seed")?;
    let signature = headers.into_iter().find(|(name, _)| *name == "X-Ndsr-Signature").map(|(_, value)| value);
    Ok(json!({"message": message, "signature": signature}))
}
