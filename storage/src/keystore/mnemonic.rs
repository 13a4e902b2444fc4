//! A BIP-39 mnemonic, from which both of a validator's secrets follow. No error here quotes a word.

use bip39::Language;
use hmac::{Hmac, KeyInit, Mac};
use k256::elliptic_curve::{PrimeField, sec1::ToSec1Point};
use quorate_proto::bls::SecretKey;
use sha2::Sha512;
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

/// Laid out as in EIP-2334, under a coin type apart from Ethereum's so that no key can serve both.
const KEY_PATH: [u32; 4] = [12381, 7071, 0, 0];
const HARDENED: u32 = 1 << 31;
/// BIP-44's first Ethereum account, which any wallet program finds from the same words.
const WALLET_PATH: [u32; 5] = [HARDENED + 44, HARDENED + 60, HARDENED, 0, 0];
/// No two words of the list start with the same four letters, so metal backups keep only those.
const UNIQUE_PREFIX: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum MnemonicError {
    #[error("it has {0} words, and a mnemonic has 12, 15, 18, 21 or 24\nfix: put only the words in the file")]
    WordCount(usize),
    #[error("word {0} is not in BIP-39's English list\nfix: check its spelling, and put only the words in the file")]
    UnknownWord(usize),
    #[error("its checksum does not match\nfix: compare each word, and their order, with the backup")]
    Checksum,
}

/// No `Debug`: it would print the words.
pub struct Mnemonic(bip39::Mnemonic);

impl Mnemonic {
    /// 24 words.
    pub fn generate() -> Self {
        let entropy = Zeroizing::new(rand::random::<[u8; 32]>());
        Self(bip39::Mnemonic::from_entropy(entropy.as_slice()).expect("BIP-39 takes 256 bits"))
    }

    /// Takes any case and separators, words cut to four letters, and numbered words, also in columns.
    pub fn parse(text: &str) -> Result<Self, MnemonicError> {
        let text = Zeroizing::new(text.nfkd().flat_map(char::to_lowercase).collect::<String>());
        let typed = words_in_order(&text).into_iter().zip(1..);
        let words = typed.map(|(word, place)| listed_word(word).ok_or(MnemonicError::UnknownWord(place)));
        let phrase = Zeroizing::new(words.collect::<Result<Vec<_>, _>>()?.join(" "));
        bip39::Mnemonic::parse_in_normalized(Language::English, &phrase).map(Self).map_err(|error| match error {
            bip39::Error::BadWordCount(count) => MnemonicError::WordCount(count),
            _ => MnemonicError::Checksum,
        })
    }

    pub fn phrase(&self) -> Zeroizing<String> {
        Zeroizing::new(self.0.words().collect::<Vec<_>>().join(" "))
    }

    /// The BLS secret by EIP-2333, and its path.
    pub fn validator_key(&self) -> (SecretKey, String) {
        let master = SecretKey::from_seed(self.seed().as_slice()).expect("a BIP-39 seed has 64 bytes");
        let path = KEY_PATH.iter().fold("m".to_string(), |path, index| format!("{path}/{index}"));
        (KEY_PATH.iter().fold(master, |key, &index| key.child(index)), path)
    }

    /// By BIP-32. `None` for about one mnemonic in 2^125, where a step leaves the curve's order.
    pub fn wallet_secret(&self) -> Option<Zeroizing<[u8; 32]>> {
        let (mut secret, mut chain_code) = split_hmac(b"Bitcoin seed", &[self.seed().as_slice()])?;
        for index in WALLET_PATH {
            let public = (k256::ProjectivePoint::GENERATOR * *secret).to_affine().to_sec1_point(true);
            let private = Zeroizing::new([&[0], secret.to_bytes().as_slice()].concat());
            let parent = if index >= HARDENED { &private } else { public.as_bytes() };
            let (tweak, next_code) = split_hmac(chain_code.as_slice(), &[parent, &index.to_be_bytes()])?;
            *secret += *tweak;
            chain_code = next_code;
        }
        Some(Zeroizing::new(secret.to_bytes().into()))
    }

    fn seed(&self) -> Zeroizing<[u8; 64]> {
        Zeroizing::new(self.0.to_seed_normalized(""))
    }
}

/// One step of BIP-32: a scalar and a chain code.
fn split_hmac(key: &[u8], parts: &[&[u8]]) -> Option<(Zeroizing<k256::Scalar>, Zeroizing<[u8; 32]>)> {
    let mut hmac = Hmac::<Sha512>::new_from_slice(key).ok()?;
    parts.iter().for_each(|part| hmac.update(part));
    let output = Zeroizing::new(<[u8; 64]>::from(hmac.finalize().into_bytes()));
    let scalar = k256::Scalar::from_repr((*output.first_chunk::<32>()?).into()).into_option()?;
    Some((Zeroizing::new(scalar), Zeroizing::new(*output.last_chunk()?)))
}

fn words_in_order(text: &str) -> Vec<&str> {
    let runs = |of: fn(char) -> bool| text.split(move |c| !of(c)).filter(|run| !run.is_empty());
    let words: Vec<_> = runs(char::is_alphabetic).collect();
    let numbers: Vec<usize> = runs(char::is_numeric).filter_map(|run| run.parse().ok()).collect();
    let mut numbered: Vec<_> = numbers.iter().copied().zip(words.iter().copied()).collect();
    numbered.sort_by_key(|&(number, _)| number);
    match numbered.iter().map(|&(number, _)| number).eq(1..=words.len()) {
        true => numbered.into_iter().map(|(_, word)| word).collect(),
        false => words,
    }
}

fn listed_word(typed: &str) -> Option<&'static str> {
    let fits = |word: &&str| *word == typed || (typed.len() >= UNIQUE_PREFIX && word.starts_with(typed));
    Language::English.word_list().iter().copied().find(fits)
}
