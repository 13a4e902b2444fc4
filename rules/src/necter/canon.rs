//! Canonical JSON: no whitespace, keys ascending by code point, and only integers that every language reads alike.

use std::{cell::Cell, collections::BTreeMap, fmt};

use alloy_primitives::{B256, keccak256};
use serde::{
    Deserializer, Serialize,
    de::{DeserializeOwned, DeserializeSeed, Error, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;

use super::{Code, Invalid};

pub const MAX_INTEGER: u64 = (1 << 53) - 1;
/// The root is at depth 0.
pub const MAX_DEPTH: usize = 64;
/// In memory a value takes many times its text, and an array or object more still. The largest snapshot has 65,536
/// objects, of under 16 values each.
pub const MAX_VALUES: usize = 1 << 21;
pub const MAX_CONTAINERS: usize = 1 << 18;

/// A type whose plain JSON is canonical, so hashing it builds no tree: it declares its fields in ascending order.
pub trait Canonical: Serialize {
    fn canonical(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("these types have only string keys")
    }

    fn hash(&self) -> B256 {
        keccak256(self.canonical())
    }
}

impl Canonical for B256 {}
impl<T: Canonical> Canonical for [T] {}

/// Refuses floats, exponents, `-0`, large integers, lone surrogates, duplicate keys, deep nesting and too many values.
pub fn parse(text: &[u8]) -> Result<Value, Invalid> {
    let mut reader = serde_json::Deserializer::from_slice(text);
    let value = deserialize(&mut reader).and_then(|value| reader.end().map(|()| value));
    value.map_err(|error| Code::InvalidJson.because(error))
}

/// As [`parse`], for a free-form field of a struct.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    Strict { depth: 0, values: &Cell::new(0), containers: &Cell::new(0) }.deserialize(deserializer)
}

/// The canonical text of any value.
pub fn encode(value: &Value) -> Result<Vec<u8>, Invalid> {
    let sorted = deserialize(value).and_then(|sorted| serde_json::to_vec(&sorted));
    sorted.map_err(|error| Code::InvalidJson.because(error))
}

/// Reads a `T` only from its exact form. Serde alone would repair signed data: upper-case hex, a missing null, an
/// extra key.
pub fn exact<T: Serialize + DeserializeOwned>(value: &Value, code: Code) -> Result<T, Invalid> {
    let strict = deserialize(value).map_err(|error| code.because(error))?;
    let read = T::deserialize(&strict).map_err(|error| code.because(error))?;
    let written = serde_json::to_value(&read).map_err(|error| code.because(error))?;
    match differences(&written, &strict, 1).first() {
        None => Ok(read),
        Some(difference) => Err(code.because(format!("`{}` is not in its exact form", difference.path))),
    }
}

pub fn parse_exact<T: Serialize + DeserializeOwned>(text: &[u8], code: Code) -> Result<T, Invalid> {
    exact(&parse(text)?, code)
}

/// `None` stands for an absent value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Difference {
    pub path: String,
    pub left: Option<Value>,
    pub right: Option<Value>,
}

/// The first `limit` places where two values differ.
pub fn differences(left: &Value, right: &Value, limit: usize) -> Vec<Difference> {
    let mut found = Vec::new();
    compare("", Some(left), Some(right), limit, &mut found);
    found
}

fn compare(path: &str, left: Option<&Value>, right: Option<&Value>, limit: usize, found: &mut Vec<Difference>) {
    match (left, right) {
        _ if found.len() >= limit || left == right => {}
        (Some(Value::Object(left)), Some(Value::Object(right))) => {
            let dot = if path.is_empty() { "" } else { "." };
            for key in left.keys().chain(right.keys().filter(|key| !left.contains_key(*key))) {
                compare(&format!("{path}{dot}{}", key.escape_debug()), left.get(key), right.get(key), limit, found);
            }
        }
        (Some(Value::Array(left)), Some(Value::Array(right))) => {
            for index in 0..left.len().max(right.len()) {
                compare(&format!("{path}[{index}]"), left.get(index), right.get(index), limit, found);
            }
        }
        _ => found.push(Difference { path: path.into(), left: left.cloned(), right: right.cloned() }),
    }
}

#[derive(Clone, Copy)]
struct Strict<'a> {
    depth: usize,
    values: &'a Cell<usize>,
    containers: &'a Cell<usize>,
}

impl Strict<'_> {
    /// For the values inside an array or object.
    fn inside<E: Error>(self) -> Result<Self, E> {
        count(self.containers, MAX_CONTAINERS, "arrays and objects")?;
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

fn count<E: Error>(seen: &Cell<usize>, most: usize, what: &str) -> Result<(), E> {
    if seen.replace(seen.get() + 1) < most { Ok(()) } else { Err(E::custom(format!("more than {most} {what}"))) }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.depth > MAX_DEPTH {
            return Err(D::Error::custom(format!("nested more than {MAX_DEPTH} deep")));
        }
        count(self.values, MAX_VALUES, "values")?;
        deserializer.deserialize_any(self)
    }
}

fn integer<E: Error>(magnitude: u64, value: Value) -> Result<Value, E> {
    if magnitude > MAX_INTEGER { Err(E::custom(format!("the integer {value} is beyond 2^53-1"))) } else { Ok(value) }
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON whose numbers are plain integers")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Value, E> {
        integer(value, value.into())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Value, E> {
        integer(value.unsigned_abs(), value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let (inside, mut items) = (self.inside()?, Vec::new());
        while let Some(item) = seq.next_element_seed(inside)? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        // Sorted here, since any crate in a build can make serde_json keep insertion order.
        let (inside, mut entries) = (self.inside()?, BTreeMap::new());
        while let Some(key) = map.next_key::<String>()? {
            if entries.contains_key(&key) {
                return Err(A::Error::custom(format!("the key {key:?} appears twice")));
            }
            entries.insert(key, map.next_value_seed(inside)?);
        }
        Ok(Value::Object(entries.into_iter().collect()))
    }
}
