//! Counts the items in a message's lists before it is decoded. An empty item takes two bytes on the wire and up to
//! some hundreds in memory, so a limit on bytes alone would let a message grow a hundredfold.

use bytes::Bytes;
use prost::{
    Message,
    encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field},
};

use crate::{Malformed, wire};

/// A submission of the greatest size holds about 200,000 rounds, or 90,000 rounds, offers and votes.
pub const MAX_DOCUMENT_ITEMS: usize = 1 << 18;
/// The fullest batch has 2,048 claims and bodies, and up to two bytes for each of 4,096 signers.
pub const MAX_RESPONSE_ITEMS: usize = 1 << 14;

/// The fields that are lists or lead to one, by their numbers in the schema.
type Fields = &'static [(u32, Field)];

pub(crate) enum Field {
    Items(Fields),
    /// Each of its bytes may be a number.
    Packed,
}

const ITEM: Field = Field::Items(&[]);
const ONE_LIST: Field = Field::Items(&[(1, ITEM)]);
const COMMITTEE: Field = Field::Items(&[(3, ITEM), (4, ITEM)]);
const SIGNED_BATCH: Field = Field::Items(&[(2, ITEM), (3, Field::Packed)]);
const BATCH_WITH_BODIES: Field = Field::Items(&[(1, SIGNED_BATCH), (2, ITEM)]);

pub(crate) const PROPOSAL: Fields = &[(5, ITEM)];
pub(crate) const SUBMISSION: Fields = &[(4, Field::Items(&[(7, COMMITTEE)]))];
const RESPONSE: Fields = &[(1, ONE_LIST), (2, BATCH_WITH_BODIES), (3, ONE_LIST), (4, ONE_LIST), (6, ONE_LIST)];

impl wire::Response {
    pub fn read(bytes: Bytes) -> Result<Self, Malformed> {
        check(&bytes, RESPONSE, MAX_RESPONSE_ITEMS)?;
        Ok(Self::decode(bytes)?)
    }
}

pub(crate) fn check(message: &[u8], fields: Fields, most: usize) -> Result<(), Malformed> {
    match count(message, fields)? {
        items if items > most => Err(Malformed(format!("a message with {items} items in its lists, over {most}"))),
        _ => Ok(()),
    }
}

fn count(mut message: &[u8], fields: Fields) -> Result<usize, Malformed> {
    let mut items = 0;
    while !message.is_empty() {
        let (number, wire_type) = decode_key(&mut message)?;
        let mut value = message;
        skip_field(wire_type, number, &mut message, DecodeContext::default())?;
        value = &value[..value.len() - message.len()];
        let Some((_, field)) = fields.iter().find(|(listed, _)| *listed == number) else { continue };
        if wire_type == WireType::LengthDelimited {
            decode_varint(&mut value)?;
        }
        items += match field {
            Field::Items([]) => 1,
            Field::Items(inner) => 1 + count(value, inner)?,
            Field::Packed => value.len(),
        };
    }
    Ok(items)
}
