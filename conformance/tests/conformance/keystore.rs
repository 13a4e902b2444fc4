//! EIP-2335 keystores.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use quorate_proto::bls::SecretKey;
use quorate_storage::keystore::{Keystore, KeystoreError};
use serde_json::{Value, json};

const PASSWORD: &str = " ma\u{f1}ana ";
const SECRET: [u8; 32] = [7; 32];

static WRITTEN: LazyLock<Value> = LazyLock::new(|| json!(encrypted()));

fn encrypted() -> Keystore {
    Keystore::encrypt(&SecretKey::from_bytes(&SECRET).unwrap(), PASSWORD, "m/12381/3600/0/0/0")
}

/// The same secret and password at a low cost, made with Python's hashlib and OpenSSL.
fn cheap() -> Value {
    json!({
        "crypto": {
            "kdf": {"function": "pbkdf2", "params": {"dklen": 32, "c": 2, "prf": "hmac-sha256", "salt": "00"}, "message": ""},
            "checksum": {"function": "sha256", "params": {}, "message": "708d45991feb36eaea772e41898079004f4e57de473f33c6732a924354f790c4"},
            "cipher": {"function": "aes-128-ctr", "params": {"iv": "ff".repeat(16)}, "message": "ee646e38931083364608550f075c6a5f076dbe6a2a925bc37449d33982f3be65"},
        },
        "pubkey": alloy_primitives::hex::encode(SecretKey::from_bytes(&SECRET).unwrap().public_key().to_bytes()),
        "path": "",
        "uuid": "00000000-0000-4000-8000-000000000000",
        "version": 4,
    })
}

fn open(keystore: &Value, password: &str) -> Result<[u8; 32], KeystoreError> {
    serde_json::from_value::<Keystore>(keystore.clone()).unwrap().decrypt(password).map(|secret| *secret.to_bytes())
}

fn with(mut keystore: Value, pointer: &str, value: Value) -> Value {
    *keystore.pointer_mut(pointer).unwrap() = value;
    keystore
}

#[test]
fn a_new_keystore_has_the_eips_cost_and_fresh_randomness() {
    assert_eq!(open(&WRITTEN, PASSWORD), Ok(SECRET));
    let params = &WRITTEN["crypto"]["kdf"]["params"];
    assert_eq!([&params["n"], &params["r"], &params["p"], &params["dklen"]], [262_144, 8, 1, 32]);
    assert_eq!(WRITTEN["crypto"]["checksum"]["params"], json!({}));
    let again = json!(encrypted());
    for random in ["/uuid", "/crypto/kdf/params/salt", "/crypto/cipher/params/iv"] {
        assert_ne!(again.pointer(random), WRITTEN.pointer(random));
    }
}

#[test]
fn line_ends_and_accent_forms_do_not_matter_but_spaces_do() {
    for same in [PASSWORD, " man\u{303}ana ", " ma\u{f1}ana \n", " ma\u{f1}ana \r\n", "\u{a0}ma\u{f1}\u{7f}ana\u{85} "]
    {
        assert_eq!(open(&cheap(), same), Ok(SECRET), "{same:?}");
    }
    for wrong in ["ma\u{f1}ana", " manana ", ""] {
        assert_eq!(open(&cheap(), wrong), Err(KeystoreError::WrongPassword), "{wrong:?}");
    }
}

#[test]
fn damage_never_yields_another_key() {
    let zeros = |bytes| json!("00".repeat(bytes));
    for (pointer, bytes) in
        [("/crypto/cipher/message", 32), ("/crypto/checksum/message", 32), ("/crypto/kdf/params/salt", 32)]
    {
        assert_eq!(open(&with(cheap(), pointer, zeros(bytes)), PASSWORD), Err(KeystoreError::WrongPassword));
    }
    for (pointer, bytes) in [
        ("/crypto/cipher/params/iv", 16),
        ("/crypto/cipher/params/iv", 15),
        ("/crypto/cipher/message", 31),
        ("/pubkey", 48),
    ] {
        assert!(matches!(open(&with(cheap(), pointer, zeros(bytes)), PASSWORD), Err(KeystoreError::Damaged(_))));
    }
    for (pointer, value) in [
        ("/version", json!(3)),
        ("/pubkey", json!("xy")),
        ("/crypto/kdf/function", json!("argon2")),
        ("/crypto/checksum/function", json!("md5")),
        ("/crypto/cipher/function", json!("aes-128-cbc")),
    ] {
        assert!(serde_json::from_value::<Keystore>(with(cheap(), pointer, value)).is_err(), "{pointer}");
    }
}

#[test]
fn a_hostile_cost_is_refused_without_being_paid() {
    let scrypt = |key, value: u64| with(WRITTEN.clone(), &format!("/crypto/kdf/params/{key}"), value.into());
    let pbkdf2 = |key, value| with(cheap(), &format!("/crypto/kdf/params/{key}"), value);
    let most = u32::MAX.into();
    let hostile = [
        [scrypt("n", 1 << 63), scrypt("n", 0), scrypt("n", 1000), scrypt("dklen", 31)],
        [scrypt("r", most), scrypt("p", most), scrypt("r", 0), scrypt("p", 0)],
        [pbkdf2("c", most.into()), pbkdf2("c", json!(0)), pbkdf2("dklen", json!(0)), pbkdf2("prf", json!("hmac-md5"))],
    ];
    let started = Instant::now();
    for keystore in hostile.as_flattened() {
        assert!(matches!(open(keystore, PASSWORD), Err(KeystoreError::Kdf(_))), "{keystore}");
    }
    assert_eq!(open(&pbkdf2("dklen", most.into()), PASSWORD), Ok(SECRET));
    assert!(started.elapsed() < Duration::from_secs(5));
}
