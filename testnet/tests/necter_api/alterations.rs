//! Alters one field of the Hub's replies at a time.
//!
//! Of the copies of a field, such as each vote's `signature`, the seed picks one. `SEED` repeats a run, and
//! `EVERY_COPY=1` alters them all.

use std::collections::{BTreeMap, BTreeSet};

use quorate::necter_check::Verdict;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::mock::{Mock, Recording};

/// By route, the fields that no hash, signature or rule covers. A name also stands for all below it.
const UNCOVERED: &[(&str, &str)] = &[
    // Descriptions, and addresses on a chain that is not read.
    ("/", "api protocol runtime status time endpoints features chain/name chain/contracts chain/registry chain/token"),
    // The Hub's own clock, and our Hub's own fields.
    ("/v1/explorer/rounds task", "created_at offers"),
    ("/v1/explorer/rounds exec", "created_at receipt epoch seq votes state"),
    // Counts that Necter does not define, and the chain's state.
    ("/v1/explorer/epochs", "rounds fallback_rounds miners status"),
    ("/v1/slashes", "status created_at amount executable_at"),
    ("/v1/explorer/slashes", "status created_at amount executable_at"),
    ("/v1/projects/versions", "status submitted_at published_at publish_tx effective_epoch tiers_changed"),
];

/// With another value these name an object that the Hub does not serve, which the report lists as not checked.
const POINTERS: &[(&str, &str)] = &[
    ("/v1/explorer/rounds task", "round_id"),
    ("/v1/explorer/rounds exec", "round_id"),
    ("/v1/explorer/epochs", "epoch"),
    ("/v1/explorer/slashes", "evidence_hash"),
    ("/v1/projects/versions", "version"),
];

/// The JSON pointer of each value that holds no other.
fn leaves(pointer: String, value: &Value, found: &mut Vec<String>) {
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| leaves(format!("{pointer}/{key}"), value, found))
        }
        Value::Array(items) => {
            items.iter().zip(0..).for_each(|(item, at)| leaves(format!("{pointer}/{at}"), item, found))
        }
        _ => found.push(pointer),
    }
}

/// As little as will do, so that the value mostly keeps its form.
fn altered(value: &Value, rng: &mut StdRng) -> Value {
    match value {
        Value::Bool(flag) => json!(!flag),
        Value::Number(number) => json!(number.as_u64().unwrap() + 1),
        Value::String(text) => {
            let (mut bytes, digits) =
                (text.clone().into_bytes(), text.bytes().rev().take_while(u8::is_ascii_hexdigit).count());
            let at = bytes.len() - rng.random_range(1..=digits.max(1));
            bytes[at] = if bytes[at] == b'7' { b'8' } else { b'7' };
            json!(String::from_utf8(bytes).unwrap())
        }
        _ => json!(7),
    }
}

/// The route without its ids, whether it is a list's, and the field without its indexes.
fn name(key: &str, reply: &Value, pointer: &str) -> (String, bool, String) {
    let is_word = |part: &&str| *part == "v1" || !part.contains(|c: char| c.is_ascii_digit());
    let words = |path: &str| path.split('/').filter(is_word).collect::<Vec<_>>().join("/");
    let item = pointer.strip_prefix("/items/").and_then(|rest| rest.split_once('/'));
    let (object, field) =
        item.map_or((reply, &pointer[1..]), |(at, field)| (&reply["items"][at.parse::<usize>().unwrap()], field));
    let route = words(key.split('?').next().unwrap());
    let kind = object["kind"].as_str().filter(|_| route.ends_with("rounds")).map(|kind| format!(" {kind}"));
    let field = field.split('/').filter(|part| part.parse::<usize>().is_err()).collect::<Vec<_>>().join("/");
    (route + &kind.unwrap_or_default(), item.is_some(), field)
}

fn listed(list: &[(&'static str, &'static str)], route: &str, field: &str) -> Option<(&'static str, &'static str)> {
    let mut names = list.iter().flat_map(|(of, names)| names.split(' ').map(move |name| (*of, name)));
    names.find(|(of, name)| *of == route && (field == *name || field.starts_with(&format!("{name}/"))))
}

pub async fn each_is_reported_or_known_to_be_uncovered(recording: &Recording) {
    let seed = std::env::var("SEED").map_or_else(|_| rand::random(), |seed| seed.parse().unwrap());
    let (mut rng, mock, mut fields) = (StdRng::seed_from_u64(seed), Mock::new().await, BTreeMap::<_, Vec<_>>::new());
    for (key, reply) in &recording.replies {
        let mut pointers = Vec::new();
        leaves(String::new(), reply, &mut pointers);
        pointers.into_iter().for_each(|at| fields.entry(name(key, reply, &at)).or_default().push((key, at)));
    }
    let honest = mock.check(recording, |_, _| None).await.unwrap();
    let (mut unnoticed, mut used, mut tried, mut reported) = (BTreeSet::new(), BTreeSet::new(), 0, 0);
    for ((route, is_list, field), copies) in &fields {
        let chosen = if std::env::var("EVERY_COPY").is_ok() {
            copies
        } else {
            std::slice::from_ref(copies.choose(&mut rng).unwrap())
        };
        for (key, pointer) in chosen {
            let value = altered(recording.replies[*key].pointer(pointer).unwrap(), &mut rng);
            let alter = |at: &str, reply: &mut Value| {
                reply.pointer_mut(pointer).filter(|_| at == *key).into_iter().for_each(|old| *old = value.clone())
            };
            tried += 1;
            let Some(report) =
                mock.check_edited(recording, alter).await.ok().filter(|report| report.verdict == Verdict::Holds)
            else {
                reported += 1;
                continue;
            };
            let is_said = *is_list && report.unchecked != honest.unchecked;
            match listed(UNCOVERED, route, field).or(listed(POINTERS, route, field).filter(|_| is_said)) {
                Some(entry) => drop(used.insert(entry)),
                None => drop(unnoticed.insert(format!("{route} {field} (in a list: {is_list})"))),
            }
        }
    }
    println!("SEED={seed}: {reported} of {tried} alterations of {} fields were reported", fields.len());
    assert!(unnoticed.is_empty() && reported > 300, "SEED={seed}: {unnoticed:#?}");
    for (route, field) in UNCOVERED.iter().flat_map(|(route, names)| names.split(' ').map(move |name| (*route, name))) {
        assert!(used.contains(&(route, field)), "SEED={seed}: {route} {field} is covered after all");
    }
}
