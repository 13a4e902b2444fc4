use super::*;

/// It gets past every file, and then stops at the peer.
const RUN: &str = "run --api-listen 127.0.0.1:0 --p2p-listen 127.0.0.1:0 --peer nobody";

#[test]
fn a_misspelt_key_gets_a_suggestion() {
    let (folder, _) = Folder::validator();
    let file = folder.read("network.json");
    for (right, typed) in [
        ("chain_id", "chainId"),
        ("staking", "stakign"),
        ("address", "adress"),
        ("active_from", "activeFrom"),
        ("proof_of_possession", "proof_of_posession"),
        ("public_key", "publickey"),
    ] {
        folder.write("network.json", file.replace(&format!("\"{right}\""), &format!("\"{typed}\"")));
        folder.refuses("run", 1, &format!("\nfix: write `{right}` in place of `{typed}`"));
    }
    for (right, typed) in [("rpc_url", "rpc-urls"), ("rpc_url", "RPC_URL"), ("peer", "peers"), ("data_dir", "datadir")]
    {
        folder.write("quorate.toml", format!("{typed} = 'x'"));
        folder.refuses("run", 1, &format!("\nfix: write `{right}` in place of `{typed}`"));
    }
    folder.write("quorate.toml", "zebra = 1");
    assert!(!folder.refuses("run", 1, "unknown field `zebra`").contains("fix:"));
}

#[test]
fn utf_16_and_spaces_around_a_password_are_named() {
    let (folder, _) = Folder::validator();
    for (name, mark) in [("quorate.toml", "\u{feff}"), ("network.json", ""), ("password.txt", "\u{feff}")] {
        let text = folder.read(name);
        let wide: Vec<u8> = format!("{mark}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        fs::write(folder.0.path().join(name), wide).unwrap();
        assert!(folder.refuses(RUN, 1, "fix: save it as UTF-8").contains(name));
        folder.write(name, format!("\u{feff}\r\n{}\r\n\r\n", text.replace('\n', "\r\n")));
    }
    folder.refuses(RUN, 1, "peer address");
    folder
        .write("password.txt", format!("{} \r\n", folder.read("password.txt").trim_matches(['\u{feff}', '\r', '\n'])));
    folder.refuses(RUN, 1, "remove the spaces");
}

#[test]
fn loose_secrets_are_made_private_and_json_logs_hold_the_last_error() {
    let (folder, _) = Folder::validator();
    let secrets = ["keystore.json", "wallet.json", "password.txt"];
    for name in secrets.into_iter().chain(["network.json"]) {
        fs::set_permissions(folder.0.path().join(name), fs::Permissions::from_mode(0o644)).unwrap();
    }
    folder.refuses("run --password-file network.json", 1, "the password is wrong");
    assert_eq!(folder.mode("network.json"), 0o644, "it is no secret");

    let log = String::from_utf8(folder.run(RUN, &[("QUORATE_LOG_FORMAT", "json")]).stderr).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines.iter().map(|line| &line["level"]).collect::<Vec<_>>(), ["warn", "warn", "warn", "error"]);
    assert!(lines[3]["message"].as_str().unwrap().contains("peer address") && lines[3]["time"].is_string());
    assert_eq!(secrets.map(|name| folder.mode(name)), [0o600; 3]);
}
