//! Wallet signatures have one valid form.

use alloy_primitives::{B256, U256, address, uint};
use quorate_proto::wallet::{Wallet, message_signer};

const ORDER: U256 = uint!(0xfffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141_U256);

#[test]
fn a_secret_is_a_non_zero_scalar_with_ethereums_address() {
    let one = Wallet::from_secret(B256::with_last_byte(1)).unwrap();
    assert_eq!(one.address(), address!("7e5f4552091a69125d5dfcb7b8c2659029395bdf"));
    assert!(Wallet::from_secret(B256::ZERO).is_none() && Wallet::from_secret(ORDER.into()).is_none());
}

#[test]
fn the_high_s_twin_and_any_other_v_are_refused() {
    for secret in 1..=40 {
        let wallet = Wallet::from_secret(B256::repeat_byte(secret)).unwrap();
        let signature = wallet.sign_message("hello");
        assert_eq!(message_signer("hello", &signature), Some(wallet.address()));
        assert_ne!(message_signer("hullo", &signature), Some(wallet.address()));

        let mut twin = signature;
        twin[32..64].copy_from_slice(&(ORDER - U256::from_be_slice(&signature[32..64])).to_be_bytes::<32>());
        twin[64] = 27 + 28 - signature[64];
        assert_eq!(message_signer("hello", &twin), None, "secret {secret}");
        for v in [0, 1, 26, 29, 37, 38] {
            let mut other = signature;
            other[64] = v;
            assert_eq!(message_signer("hello", &other), None, "v {v}");
        }
    }
}
