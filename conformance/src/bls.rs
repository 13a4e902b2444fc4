//! Ethereum's BLS vectors, and those of EIP-2333 (key derivation) and EIP-2335 (keystores). Each has its own layout.

use std::{fs, path::Path};

use alloy_primitives::{B256, Bytes, U256, hex};
use anyhow::{Context, Result};
use quorate_proto::bls::{PointError, PublicKey, SecretKey, Signature};
use quorate_storage::keystore::{Keystore, password_bytes};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    case::{Case, parse, take},
    input::{Input, unknown},
};

/// The file, beside the keystores, that holds their password and secret.
pub const KEYSTORE_ANSWERS: &str = "expected";

pub fn ethereum_case(text: &str) -> Result<Case> {
    let mut case = parse(text)?;
    Ok(Case { name: None, input: take(&mut case, "input")?, expected: take(&mut case, "output")? })
}

/// An operation that fails gives null.
pub fn ethereum(operation: &str, input: Input) -> Result<Value> {
    Ok(match operation {
        "sign" => {
            let (secret, message) = (SecretKey::from_bytes(&input.hex("privkey")?), input.hex("message")?);
            json!(secret.map(|secret| secret.sign(&message).to_bytes()))
        }
        "aggregate" => {
            let encoded = Vec::<Bytes>::deserialize(input.0)?;
            let signatures: Option<Vec<_>> = encoded.iter().map(|bytes| Signature::from_bytes(bytes).ok()).collect();
            json!(signatures.and_then(|signatures| Signature::sum(&signatures)).map(|sum| sum.to_bytes()))
        }
        "verify" => verify(input, &[input.get("pubkey")?])?,
        "fast_aggregate_verify" => verify(input, &input.get::<Vec<_>>("pubkeys")?)?,
        "deserialization_G1" => decodes(PublicKey::from_bytes(&input.hex("pubkey")?).map(drop)),
        "deserialization_G2" => decodes(Signature::from_bytes(&input.hex("signature")?).and_then(|s| s.validate())),
        other => return unknown("operation", other),
    })
}

fn verify(input: Input, keys: &[Bytes]) -> Result<Value> {
    let keys: Option<Vec<_>> = keys.iter().map(|key| PublicKey::from_bytes(key).ok()).collect();
    let (message, signature) = (input.hex("message")?, Signature::from_bytes(&input.hex("signature")?).ok());
    Ok(keys.zip(signature).is_some_and(|(keys, signature)| signature.verify(&message, &keys)).into())
}

/// These cases test decoding alone, and the point at infinity is refused only after it has been decoded.
fn decodes(checked: Result<(), PointError>) -> Value {
    (checked != Err(PointError::Invalid)).into()
}

pub fn derivation_case(text: &str) -> Result<Case> {
    let mut expected = parse(text)?;
    let input = json!({"seed": take(&mut expected, "seed")?, "child_index": take(&mut expected, "child_index")?});
    Ok(Case { name: None, input, expected })
}

pub fn derivation(input: Input) -> Result<Value> {
    let master = SecretKey::from_seed(&input.hex("seed")?).context("the seed is too short")?;
    let decimal = |secret: &SecretKey| U256::from_be_bytes(*secret.to_bytes()).to_string();
    Ok(json!({"master_SK": decimal(&master), "child_SK": decimal(&master.child(input.get("child_index")?))}))
}

pub fn keystore_case(text: &str, path: &Path) -> Result<Case> {
    let answers = path.with_file_name(KEYSTORE_ANSWERS).with_extension("json");
    let mut expected = parse(&fs::read_to_string(&answers).with_context(|| format!("reading {}", answers.display()))?)?;
    let input = json!({"keystore": parse(text)?, "password": take(&mut expected, "password")?});
    Ok(Case { name: None, input, expected })
}

pub fn keystore(input: Input) -> Result<Value> {
    let password = input.text("password")?;
    let secret = input.get::<Keystore>("keystore")?.decrypt(password)?;
    let encoded_password = hex::encode_prefixed(password_bytes(password));
    Ok(json!({"encoded_password": encoded_password, "secret": B256::from(*secret.to_bytes())}))
}
