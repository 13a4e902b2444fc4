use quorate_storage::{Refusal, SigningLog};

use super::*;

impl Folder {
    /// A validator alone in its network, and its card.
    pub fn validator() -> (Self, Value) {
        let folder = Self::new();
        let card = serde_json::from_str(&folder.succeeds(&format!("init --json --rpc-url {NOWHERE}"))).unwrap();
        folder.write("network.json", network(json!([card])));
        (folder, card)
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &str) -> String {
        let output = self.run(arguments, &[]);
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn mode(&self, name: &str) -> u32 {
        fs::metadata(self.0.path().join(name)).unwrap().permissions().mode() & 0o777
    }

    /// What the signing log says to this digest for one subject.
    fn offer(&self, card: &Value, digest: u8) -> Option<Refusal> {
        let key = serde_json::from_value(card["bls_public_key"].clone()).unwrap();
        let network: Network = serde_json::from_str(&self.read("network.json")).unwrap();
        let mut log = SigningLog::open(&self.0.path().join("data/signing-log"), key, network.id()).unwrap();
        let claim = ClaimKey::snapshot(B256::ZERO, 1).claim(3600, B256::repeat_byte(digest));
        log.record(&[claim]).unwrap().pop().map(|(_, refusal)| refusal)
    }

    /// Another machine with the same keystore and no data.
    fn twin(&self) -> Self {
        let twin = Self::new();
        for name in ["quorate.toml", "network.json", "keystore.json", "wallet.json", "password.txt"] {
            fs::copy(self.0.path().join(name), twin.0.path().join(name)).unwrap();
        }
        twin
    }
}

#[test]
fn the_mnemonic_is_never_printed_and_rebuilds_both_keystores_but_no_log() {
    let (old, new) = (Folder::new(), Folder::new());
    let init = old.run("init --json", &[]);
    let (card, words): (Value, _) = (serde_json::from_slice(&init.stdout).unwrap(), old.read("mnemonic.txt"));
    let start = words.split(' ').take(3).collect::<Vec<_>>().join(" ");
    assert!(!format!("{init:?}").contains(&start) && String::from_utf8_lossy(&init.stderr).contains("mnemonic.txt"));
    assert_eq!((old.mode("mnemonic.txt"), old.mode("password.txt")), (0o600, 0o600));

    new.write("words.txt", words.replacen(' ', " qqqq ", 1));
    assert!(!new.refuses("key recover --mnemonic-file words.txt", 1, "word 2 is not").contains("qqqq"));
    let pasted = format!("key recover --mnemonic-file {}", words.trim().replace(' ', "\t"));
    assert!(!new.refuses(&pasted, 1, "not the words").contains(&start.replace(' ', "\t")));
    new.write("words.txt", format!("\u{feff}{}", words.to_uppercase().replace(' ', "\r\n")));
    let recovered = new.run(&format!("key recover --json --mnemonic-file words.txt --rpc-url {NOWHERE}"), &[]);
    assert_eq!(serde_json::from_slice::<Value>(&recovered.stdout).unwrap(), card);
    assert!(String::from_utf8_lossy(&recovered.stderr).contains("quorate history init"), "{recovered:?}");
    assert_eq!(new.mode("words.txt"), 0o600);
    new.write("network.json", network(json!([card])));
    new.refuses("run", 1, "there is no signing log");
    new.refuses("key recover --mnemonic-file words.txt", 1, "overwrites nothing");

    // Only the keystores were lost.
    ["keystore.json", "wallet.json"].iter().for_each(|name| fs::remove_file(old.0.path().join(name)).unwrap());
    old.write("other.txt", format!("{}junk", "test ".repeat(11)));
    fs::set_permissions(old.0.path().join("other.txt"), fs::Permissions::from_mode(0o600)).unwrap();
    old.refuses("key recover --mnemonic-file other.txt", 1, "not the words of this folder's validator");
    let password = old.read("password.txt");
    assert!(old.succeeds("key recover --mnemonic-file mnemonic.txt").contains("signing log is in place"));
    assert_eq!(old.read("password.txt"), password);
}

#[test]
fn a_move_leaves_exactly_one_log_that_signs() {
    let (old, card) = Folder::validator();
    let (new, third) = (old.twin(), old.twin());
    assert_eq!(old.offer(&card, 1), None);

    old.succeeds("history export copy.json --keep-signing");
    new.write("copy.json", old.read("copy.json"));
    new.refuses("history import copy.json", 1, "may be out of date");
    assert!(!new.0.path().join("data").exists());
    old.refuses("history export copy.json", 1, "exists already");
    old.refuses("history export copy.json/below", 1, "cannot write");
    assert_eq!(old.offer(&card, 1), None, "it still signs");

    old.succeeds("history export move.json");
    old.refuses("run", 1, "signs no more");
    old.refuses("history import move.json", 1, "no newer than this log's own export");
    let file: Value = serde_json::from_str(&old.read("move.json")).unwrap();
    for (contents, cause) in [
        (changed(&file, "/move/at", json!(86_400)).to_string(), "over a day ago"),
        (changed(&file, "/network_id", json!(B256::ZERO)).to_string(), "it is of the network"),
        (changed(&file, "/bls_public_key", json!(identities()[0].member().bls_public_key)).to_string(), "of the key"),
        (changed(&file, "/v", json!(2)).to_string(), "format version 2"),
        (file.to_string().replace("\"floor\"", "\"flor\""), "write `floor`"),
        (old.read("move.json").replace("]}", ""), "EOF"),
    ] {
        new.write("bad.json", contents);
        new.refuses("history import bad.json", 1, cause);
        assert!(!new.0.path().join("data").exists());
    }
    new.write("move.json", format!("\u{feff}{file:#}").replace('\n', "\r\n"));
    new.succeeds("history import move.json");
    assert!(matches!(new.offer(&card, 2), Some(Refusal::Conflict(_))));
    third.write("move.json", new.read("move.json"));
    third.refuses("history import move.json", 1, "it was imported before");

    new.succeeds("history export back.json");
    old.write("back.json", new.read("back.json"));
    old.succeeds("history import back.json");
    assert!(matches!(old.offer(&card, 2), Some(Refusal::Conflict(_))));
    new.refuses("run", 1, "signs no more");

    third.refuses("history init", 1, "the floor needs the chain's time");
    third.refuses("history export none.json", 1, "there is no signing log");
    third.refuses("resync", 1, "there is no store");
}
