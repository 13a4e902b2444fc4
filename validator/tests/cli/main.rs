//! What the commands do with the files that people give them. No test here needs a chain.

mod keys;
mod saved_files;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::{Command, Output},
};

use alloy_primitives::{Address, B256};
use quorate_proto::{
    Batch, CertifiedBatch, ClaimKey, Identity, Network,
    bls::{SecretKey, Signature},
};
use serde_json::{Value, json};

/// Nothing can listen on port 0, so no test reaches anything.
const NOWHERE: &str = "http://127.0.0.1:0";

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, contents: impl ToString) {
        fs::write(self.0.path().join(name), contents.to_string()).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run(&self, arguments: &str, variables: &[(&str, &str)]) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_quorate"));
        command
            .args(arguments.split(' '))
            .env_clear()
            .envs(variables.iter().copied())
            .current_dir(&self.0)
            .output()
            .unwrap()
    }

    /// Requires exactly one error, with this exit code, that names `cause`.
    #[track_caller]
    fn refuses(&self, arguments: &str, code: i32, cause: &str) -> String {
        let output = self.run(arguments, &[]);
        let error = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(code), "{error}");
        assert!(
            error.starts_with("error: ") && error.matches("error: ").count() == 1 && error.contains(cause),
            "{error}"
        );
        error
    }
}

fn network(members: Value) -> Value {
    json!({
        "v": 1, "name": "example", "chain_id": 31337, "first_block": 0,
        "token": Address::repeat_byte(1), "staking": Address::repeat_byte(0xab),
        "project_registry": Address::repeat_byte(3), "validator_registry": Address::repeat_byte(4),
        "hub": {"url": NOWHERE, "address": Address::repeat_byte(5)},
        "validators": {"set_id": 0, "active_from": 0, "members": members},
    })
}

fn identities() -> Vec<Identity> {
    let mut identities: Vec<_> =
        (1..=4).map(|seed| Identity::new(SecretKey::from_seed(&[seed; 32]).unwrap())).collect();
    identities.sort_by_key(|identity| identity.member().bls_public_key);
    identities
}

fn changed(value: &Value, pointer: &str, to: Value) -> Value {
    let mut value = value.clone();
    *value.pointer_mut(pointer).unwrap() = to;
    value
}

#[test]
fn verify_exits_0_1_or_2() {
    let (folder, identities) = (Folder::new(), identities());
    let file = network(json!(identities.iter().map(Identity::member).collect::<Vec<_>>()));
    let parsed: Network = serde_json::from_value(file.clone()).unwrap();
    let claims: Vec<_> =
        (0..3).map(|seq| ClaimKey::round(B256::ZERO, 1, seq).claim(3600, B256::repeat_byte(0xcd))).collect();
    let (batch, validators_hash) = (Batch::new(claims.clone()).unwrap(), parsed.validators.hash());
    let sign = |identity: &Identity| {
        Signature::from_bytes(identity.sign_root(parsed.id(), validators_hash, batch.root()).as_slice())
    };
    let signature = Signature::sum(&identities[1..].iter().flat_map(sign).collect::<Vec<_>>()).unwrap().to_bytes();
    let certified = CertifiedBatch { batch, validators_hash, signers: vec![1, 2, 3], signature };
    let good = json!(certified.certificate(parsed.id(), &claims[1]));

    // As Windows saves them, with the hex in upper case.
    let saved = |value: &Value| {
        format!("\u{feff}{value:#}\n\n").replace('\n', "\r\n").replace("abab", "ABAB").replace("cdcd", "CDCD")
    };
    folder.write("network.json", saved(&file));
    folder.write("good.json", saved(&good));
    let output = folder.run("verify --network network.json good.json --json", &[]);
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["certificates"][0]["claim"], json!(claims[1]));

    for (pointer, value, cause) in [
        ("/claim/at", json!(3601), "signature does not match"),
        ("/signers", json!([1, 2]), "a quorum is 3"),
        ("/signers", json!([0, 2, 3]), "signature does not match"),
        ("/network_id", json!(B256::ZERO), "not this one"),
        ("/signature", json!(format!("0x{}", "11".repeat(96))), "signature does not match"),
    ] {
        folder.write("bad.json", changed(&good, pointer, value));
        let output = folder.run("verify --network network.json good.json bad.json", &[]);
        assert!(
            output.status.code() == Some(1) && String::from_utf8_lossy(&output.stdout).contains(cause),
            "{output:?}"
        );
    }
    for (contents, cause) in [
        (String::new(), "it is empty"),
        (good.to_string()[..90].into(), "it is cut short"),
        ("[".repeat(100_000), "bad.json is not valid"),
        (changed(&good, "/v", json!(2)).to_string(), "format version 2"),
        (changed(&good, "/signature", json!("0x12")).to_string(), "length"),
        (changed(&good, "/claim/kind", json!("other")).to_string(), "unknown variant"),
    ] {
        folder.write("bad.json", contents);
        folder.refuses("verify --network network.json bad.json", 2, cause);
    }
    folder.refuses("verify --network network.json missing.json", 2, "cannot read the certificate missing.json");
    let members = &file["validators"]["members"];
    for (pointer, value, cause) in [
        ("/validators/members/0/proof_of_possession", members[1]["proof_of_possession"].clone(), "proof of possession"),
        ("/validators/members/0", members[1].clone(), "repeats"),
        ("/validators/members", json!([]), "1 to 4096 members"),
        ("/name", json!("Example Net"), "network name"),
    ] {
        folder.write("other.json", changed(&file, pointer, value));
        folder.refuses("verify --network other.json good.json", 2, cause);
    }
}

#[test]
fn init_keeps_secrets_private_and_run_names_what_is_wrong_with_each_file() {
    let folder = Folder::new();
    folder.write("secret.txt", "mañana\r\n");
    let init = folder
        .run(&format!("init --json --password-file secret.txt --rpc-url {NOWHERE} --p2p-listen 127.0.0.1:0"), &[]);
    let card: Value = serde_json::from_slice(&init.stdout).unwrap();
    let keystore = folder.read("keystore.json");
    for secret in ["keystore.json", "wallet.json"] {
        assert_eq!(fs::metadata(folder.0.path().join(secret)).unwrap().permissions().mode() & 0o777, 0o600);
    }
    let wallet: Value = serde_json::from_str(&folder.read("wallet.json")).unwrap();
    assert_eq!(card["wallet"], format!("0x{}", wallet["address"].as_str().unwrap()));
    assert_eq!(wallet["crypto"]["kdfparams"]["n"], 1 << 18, "a person chose this password");
    folder.refuses("init --dir other --wallet-keystore wallet.json", 1, "wallet.json exists already");
    folder.refuses("init --dir other --wallet-keystore one --keystore one", 1, "a file of its own");
    folder.refuses("init", 1, "exists already");
    assert_eq!(folder.read("keystore.json"), keystore);

    folder.refuses("run", 1, "cannot read the network file");
    folder.write("network.json", network(json!([identities()[0].member()])));
    folder.refuses("run", 1, "is not a validator of the network");
    folder.write("network.json", network(json!([card])));
    folder.write("wrong.txt", "manana");
    folder.refuses("run --password-file wrong.txt", 1, "password");
    folder.write("cut.json", &keystore[..200]);
    folder.refuses("run --keystore cut.json", 1, "the keystore cut.json is not valid");
    folder.refuses("run --wallet-keystore keystore.json", 1, "the wallet keystore keystore.json is not valid");
    folder.refuses("run --max-fee-gwei 0", 1, "`max_fee_gwei` must be from 1");
    folder.refuses("run --data-dir elsewhere", 1, "there is no signing log");
    folder.refuses("alarm list --data-dir elsewhere", 1, "not a validator's data folder");
    folder.refuses("alarm clear nothing", 1, "there is no alarm");

    // The password opens the keystore however it was saved, so the run gets as far as its peers.
    folder.write("secret.txt", "man\u{303}ana\n");
    folder.refuses("run --api-listen 127.0.0.1:0 --peer /ip4/127.0.0.1/tcp/0", 1, "peer address");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    folder.refuses(&format!("run --api-listen {address}"), 1, "cannot serve the API");
    folder.refuses(&format!("run --api-listen 127.0.0.1:0 --p2p-listen {address}"), 1, "cannot listen for peers");
}

#[test]
fn a_bad_config_names_its_line_and_never_an_endpoints_key() {
    let folder = Folder::new();
    folder.refuses("run", 1, "`rpc_url` is not set");
    folder.refuses("run --config missing.toml", 1, "cannot read the config file");
    for (contents, cause) in [
        ("\n\nconfirmation = 3", "line 3: unknown field `confirmation`"),
        ("rpc_url = \"https://example.org/canary", "line 1"),
        ("rpc_url = \"wss://example.org/canary\"", "`rpc_url` is not an http:// or https:// URL"),
        ("rpc_url = [[\"https://example.org/canary\"]]", "a string or a list of strings"),
        ("api_listen = \"7070\"", "socket address"),
    ] {
        folder.write("quorate.toml", contents);
        assert!(!folder.refuses("run", 1, cause).contains("canary"));
    }
}

#[test]
fn a_flag_overrides_a_variable_which_overrides_the_file() {
    let folder = Folder::new();
    fs::create_dir(folder.0.path().join("etc")).unwrap();
    let settings =
        format!("rpc_url = '{NOWHERE}'\nnetwork = 'file.json'\nkeystore = 'k'\npassword_file = 'p'\ndata_dir = 'd'\n");
    folder.write("etc/node.toml", format!("\u{feff}\n  # a comment\n{settings}").replace('\n', "\r\n"));
    let variable = [("QUORATE_NETWORK", "variable.json")];
    for (flags, variables, network) in [
        ("", &[][..], "etc/file.json"),
        ("", &variable, "variable.json"),
        (" --network flag.json", &variable, "flag.json"),
    ] {
        let error =
            String::from_utf8(folder.run(&format!("run --config etc/node.toml{flags}"), variables).stderr).unwrap();
        assert!(error.contains(&format!("cannot read the network file {network}")), "{error}");
    }
}
