//! JSON Schemas of the types that are written as strings.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::necter::{amount::Amount, keys::Nonce, round_id::RoundId};

macro_rules! string_schema {
    ($name:ident, $pattern:literal) => {
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string", "pattern": $pattern})
            }
        }
    };
}

string_schema!(Amount, "^(0|[1-9][0-9]{0,77})$");
string_schema!(Nonce, "^[0-9a-f]{32}$");
string_schema!(RoundId, "^((task|exec):0x[0-9a-f]{64}|epoch:0x[0-9a-f]{64}:[0-9]+:[0-9]+)$");
