//! Each folder in `samples/` is what one version of the formats left on disk. None may ever be edited or removed.

use std::{
    collections::BTreeMap,
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use quorate::{files::read_json, founding::Card};
use quorate_chain::founding::Record;
use quorate_testnet::client::{Api, eventually};
use serde_json::Value;

use crate::{
    harness::{Running, SOON, TESTNET, text},
    run, succeeds,
};

pub fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/aging/samples")
}

pub fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-RT").args([from, to]).status().unwrap().success());
}

/// Runs the sample's validator with no chain and no Hub, so that all it says comes from its disk.
pub async fn answers(dir: &Path, paths: impl IntoIterator<Item = &String>) -> BTreeMap<String, Value> {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent_url = format!("http://{}", silent.local_addr().unwrap());
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut node = Command::new(Path::new(TESTNET).with_file_name("quorate"));
    node.args(["run", "--rpc-url", &silent_url, "--hub-url", &silent_url, "--api-listen", &address]);
    node.args(["--p2p-listen", "127.0.0.1:0"]).current_dir(dir.join("validator")).stdout(Stdio::null());
    let (_node, api) = (Running(node.spawn().unwrap()), Api::new(&format!("http://{address}")).unwrap());
    eventually(SOON, async || api.get::<Value>("/livez").await).await.unwrap();
    let mut answers = BTreeMap::new();
    for path in paths {
        answers.insert(path.clone(), api.get(path).await.unwrap());
    }
    answers
}

/// A later release may add fields.
fn holds_all_of(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| holds_all_of(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds_all_of(now, then))
        }
        _ => now == then,
    }
}

async fn opens_whole(sample: &Path) {
    let temporary = tempfile::tempdir().unwrap();
    let dir = temporary.path();
    copy(sample, dir);
    let stored = |name: &str| read_json::<Value>(name, &dir.join(name)).unwrap();
    let then: BTreeMap<String, Value> = serde_json::from_value(stored("answers.json")).unwrap();
    for (path, now) in answers(dir, then.keys()).await {
        assert!(holds_all_of(&now, &then[&path]), "{path} gives {now}");
    }
    succeeds(dir, "history export --config @validator/quorate.toml --keep-signing @exported.json");
    assert!(holds_all_of(&stored("exported.json"), &stored("history.json")));
    assert!(succeeds(dir, "history import --config @validator/quorate.toml @history.json").contains("0 are new"));
    assert!(text(&run(dir, "alarm list --config @validator/quorate.toml")).contains("sample"));
    succeeds(dir, "key recover --dir @recovered --mnemonic-file @validator/mnemonic.txt");
    assert_eq!(stored("recovered/keystore.json")["pubkey"], stored("validator/keystore.json")["pubkey"]);
    succeeds(dir, "verify --network @network.json --sets @sets.json @certificate.json");
    succeeds(dir, "audit --network @network.json @round.json");
    succeeds(dir, "audit --network @network.json @epoch.json");
    succeeds(dir, "evidence verify --network @network.json @evidence.json");
    read_json::<Card>("the card", &dir.join("card.json")).unwrap();
    read_json::<Record>("the deployment", &dir.join("deployment.json")).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn every_stored_sample_opens_whole() {
    let samples: Vec<_> = fs::read_dir(samples()).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(!samples.is_empty());
    for sample in samples {
        opens_whole(&sample).await;
    }
}

fn as_version_97(file: &str) -> String {
    let mut values = serde_json::Deserializer::from_str(file).into_iter::<Value>();
    let Some(Ok(mut first)) = values.next() else { return file.replace("version 1", "version 97") };
    let stamp = if first.get("v").is_some() { "v" } else { "version" };
    first[stamp] = 97.into();
    format!("{first}{}", &file[values.byte_offset()..])
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let start = "run --config @validator/quorate.toml --rpc-url http://127.0.0.1:0";
    let files = [
        ("validator/data/store/FORMAT", start),
        ("validator/data/signing-log/FORMAT", start),
        ("validator/keystore.json", start),
        ("validator/wallet.json", start),
        ("validator/data/alarms/sample.json", "alarm list --config @validator/quorate.toml"),
        ("history.json", "history import --config @validator/quorate.toml @history.json"),
        ("network.json", "verify --network @network.json @certificate.json"),
        ("certificate.json", "verify --network @network.json @certificate.json"),
        ("sets.json", "verify --network @network.json --sets @sets.json @certificate.json"),
        ("round.json", "audit --network @network.json @round.json"),
        ("epoch.json", "audit --network @network.json @epoch.json"),
        ("evidence.json", "evidence verify --network @network.json @evidence.json"),
    ];
    for (file, line) in files {
        let dir = tempfile::tempdir().unwrap();
        copy(&samples().join("1"), dir.path());
        let path = dir.path().join(file);
        fs::write(&path, as_version_97(&fs::read_to_string(&path).unwrap())).unwrap();
        let beside = || {
            let entries = fs::read_dir(path.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
            BTreeMap::from_iter(entries.map(|path| (path.clone(), fs::read(path).ok())))
        };
        let (before, output) = (beside(), run(dir.path(), line));
        assert!(!output.status.success() && text(&output).contains("version 97"), "{file}: {}", text(&output));
        let after = beside();
        assert!(before.iter().all(|(path, bytes)| after.get(path) == Some(bytes)), "{file} or a neighbour changed");
    }
}
