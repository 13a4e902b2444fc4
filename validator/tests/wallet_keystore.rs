//! The Web3 keystore of the wallet that pays for settlements.

use alloy_primitives::{Address, address};
use quorate_storage::keystore::{Cost, KeystoreError, WalletKeystore};
use serde_json::{Value, json};

fn open(keystore: &Value, password: &str) -> Result<Address, KeystoreError> {
    let keystore: WalletKeystore = serde_json::from_value(keystore.clone()).unwrap();
    keystore.decrypt(password).map(|wallet| wallet.address())
}

#[test]
fn the_two_test_vectors_of_web3_secret_storage_open() {
    let pbkdf2 = json!({"version": 3, "crypto": {
        "cipher": "aes-128-ctr", "cipherparams": {"iv": "6087dab2f9fdbbfaddc31a909735c1e6"},
        "ciphertext": "5318b4d5bcd28de64ee5559e671353e16f075ecae9f99c7a79a38af5f869aa46",
        "kdf": "pbkdf2", "kdfparams": {"c": 262_144, "dklen": 32, "prf": "hmac-sha256",
            "salt": "ae3cd4e7013836a3df6bd7241b12db061dbe2c6785853cce422d148a624ce0bd"},
        "mac": "517ead924a9d0dc3124507e3393d175ce3ff7c1e96529c6c555ce9e51205e9b2",
    }});
    let scrypt = json!({"version": 3, "Crypto": {
        "cipher": "aes-128-ctr", "cipherparams": {"iv": "83dbcc02d8ccb40e466191a123791e0e"},
        "ciphertext": "d172bf743a674da9cdad04534d56926ef8358534d458fffccd4e6ad2fbde479c",
        "kdf": "scrypt", "kdfparams": {"dklen": 32, "n": 262_144, "r": 1, "p": 8,
            "salt": "ab0c7876052600dd703518d6fc3fe8984592145b591fc8fb5c6d43190334ba19"},
        "mac": "2103ac29920d71da29f15d75b4a16dbe95cfd7ff8faea1056c33131d846e3097",
    }});
    for vector in [pbkdf2, scrypt] {
        assert_eq!(open(&vector, "testpassword\n"), Ok(address!("0x008aeeda4d805471df9b2a5b0f38a0c3bcba786b")));
    }
}

#[test]
fn a_new_wallet_opens_however_its_password_is_saved_and_damage_is_named() {
    let (keystore, address) = WalletKeystore::encrypt(&[7; 32], "mañana\r\n", Cost::Light).unwrap();
    let keystore = json!(keystore);
    for password in ["mañana", "man\u{303}ana\n", "\r\nmañana\r\n\r\n"] {
        assert_eq!(open(&keystore, password), Ok(address));
    }
    assert_eq!(open(&keystore, "manana"), Err(KeystoreError::WrongPassword));

    for (pointer, value, cause) in [
        ("/crypto/ciphertext", json!("00".repeat(32)), "checksum does not match"),
        ("/crypto/ciphertext", json!("00"), "not 32 bytes"),
        ("/crypto/cipherparams/iv", json!("00".repeat(16)), "not the secret of its `address`"),
        ("/crypto/kdfparams/n", json!(1_u64 << 40), "at most 2^23"),
    ] {
        let mut damaged = keystore.clone();
        *damaged.pointer_mut(pointer).unwrap() = value;
        let error = open(&damaged, "mañana").unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
