//! Canonical JSON, and the documents that are read from it.
#![no_main]

use libfuzzer_sys::fuzz_target;
use quorate_fuzz::{SAMPLE, seed};
use quorate_rules::necter::{
    Code,
    canon::{self, Canonical},
    consensus::Consensus,
    finality::Finality,
    roster::Roster,
    snapshot::Snapshot,
};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

fuzz_target!(init: seed("json", seeds()), |text: &[u8]| {
    let Ok(value) = canon::parse(text) else { return };
    serde_json::from_slice::<IgnoredAny>(text).expect("what is accepted is JSON");
    let canonical = canon::encode(&value).expect("what is accepted has a canonical form");
    assert_eq!(String::from_utf8(canonical.clone()).unwrap(), reference(&value));
    assert_eq!(canon::parse(&canonical).as_ref(), Ok(&value));
    assert!(canonical.len() <= text.len());

    assert!(Consensus::from_json(&value).ok().is_none_or(|consensus| consensus.canonical() == canonical));
    exact::<Finality>(&value, &canonical);
    if let Some(snapshot) = exact::<Snapshot>(&value, &canonical)
        && let Ok(roster) = Roster::new(snapshot, SAMPLE.epoch.consensus.shape())
    {
        let mut seats: Vec<_> = roster.committee(0).draw.iter().map(|seat| seat.node_key).collect();
        seats.sort();
        assert!(seats.is_sorted_by(|first, second| first < second), "a miner is drawn once");
    }
});

/// A document has one text, so that its hash is that of what was read.
fn exact<T: Canonical + DeserializeOwned>(value: &Value, canonical: &[u8]) -> Option<T> {
    canon::exact(value, Code::InvalidJson).ok().inspect(|read: &T| assert_eq!(read.canonical(), canonical))
}

/// The rules, written without serde.
fn reference(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Number(number) => number.as_i64().filter(|n| n.unsigned_abs() < 1 << 53).unwrap().to_string(),
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", items.iter().map(reference).collect::<Vec<_>>().join(",")),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by(|(left, _), (right, _)| left.chars().cmp(right.chars()));
            let written: Vec<_> = fields.iter().map(|(key, of)| format!("{}:{}", quoted(key), reference(of))).collect();
            format!("{{{}}}", written.join(","))
        }
    }
}

fn quoted(text: &str) -> String {
    let escape = |letter: char| match "\"\\\u{8}\u{c}\n\r\t".find(letter) {
        Some(index) => format!("\\{}", &"\"\\bfnrt"[index..=index]),
        None if letter < ' ' => format!("\\u{:04x}", letter as u32),
        None => letter.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn seeds() -> [Vec<u8>; 5] {
    [
        SAMPLE.snapshot.body.get().into(),
        SAMPLE.round.result.body.get().into(),
        SAMPLE.epoch.consensus.canonical(),
        SAMPLE.module.manifest().to_string().into(),
        r#" {"\ud83d\ude00": [-9007199254740991, null, true], "\uffff": "é\n\u0000\/", "": {}}"#.into(),
    ]
}
