use alloy_primitives::{address, hex};
use quorate_proto::wallet::Wallet;
use quorate_storage::keystore::{Mnemonic, MnemonicError};

/// One of BIP-39's test vectors.
const WORDS: &str = "legal winner thank year wave sausage worth useful legal winner thank yellow";

fn read(text: &str) -> Result<String, MnemonicError> {
    Mnemonic::parse(text).map(|mnemonic| mnemonic.phrase().to_string())
}

#[test]
fn both_secrets_follow_the_standards() {
    let mnemonic = Mnemonic::parse(&format!("{}junk", "test ".repeat(11))).unwrap();
    let wallet = Wallet::from_secret((*mnemonic.wallet_secret().unwrap()).into()).unwrap();
    assert_eq!(wallet.address(), address!("0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266"), "anvil's first account");
    // From a second implementation of EIP-2333. A change here makes every backup recover another key.
    let (secret, path) = mnemonic.validator_key();
    assert_eq!(*secret.to_bytes(), hex!("0846f20000d35809fe54689845056e3c4484b6ca7e6717effea18067c30bccdb"));
    assert_eq!(path, "m/12381/7071/0/0");
}

#[test]
fn words_are_read_as_people_type_them() {
    let words: Vec<_> = WORDS.split(' ').collect();
    let each = |form: &dyn Fn(usize) -> String, count| (0..count).map(form).collect::<String>();
    for typed in [
        format!("\r\n  {}  \r\n\r\n", WORDS.to_uppercase()),
        format!("“{}.”", WORDS.replace(' ', ",\u{a0}")),
        each(&|at| format!("{}. {}\r\n", at + 1, words[at]), 12),
        each(&|at| format!("{:02}) {}\t{}) {}\n", at + 1, words[at], at + 7, words[at + 6]), 6),
        each(&|at| format!("{:.4} ", words[at]), 12),
    ] {
        assert_eq!(read(&typed).as_deref(), Ok(WORDS), "{typed}");
    }
    assert_eq!(read(&WORDS.replace("sausage", "sossage")), Err(MnemonicError::UnknownWord(6)));
    assert_eq!(read(&WORDS.replace("sausage", "sau")), Err(MnemonicError::UnknownWord(6)));
    assert_eq!(read(&WORDS.replace("year wave", "wave year")), Err(MnemonicError::Checksum));
    assert_eq!(read(&WORDS.replace("wave ", "")), Err(MnemonicError::WordCount(11)));
    assert_eq!(read(""), Err(MnemonicError::WordCount(0)));
}

#[test]
fn every_listed_word_stands_for_itself_and_not_a_longer_one() {
    // 200 mnemonics hold nine tenths of the list, with words such as "act" and "action".
    for _ in 0..200 {
        let phrase = Mnemonic::generate().phrase();
        assert_eq!((read(&phrase).as_ref(), phrase.split(' ').count()), (Ok(&*phrase), 24));
    }
}
