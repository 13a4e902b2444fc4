//! An operator's card: all that the others need to know of a validator, and nothing secret.

use std::path::PathBuf;

use alloy_primitives::Address;
use anyhow::{Context, Result, bail, ensure};
use quorate_proto::{Member, Network, ValidatorSet, Version, bls, ed25519};
use serde::{Deserialize, Serialize};

use super::DialAddress;
use crate::files::read_json;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Card {
    v: Version<1>,
    pub name: String,
    bls_public_key: bls::PublicKeyBytes,
    proof_of_possession: bls::SignatureBytes,
    public_key: ed25519::PublicKey,
    peer_id: String,
    /// Pays for this validator's settlements.
    pub wallet: Option<Address>,
    /// A multiaddress that ends in the peer id.
    pub address: String,
}

impl Card {
    pub fn new(name: &str, member: &Member, wallet: Option<Address>, address: &DialAddress) -> Result<Self> {
        let Member { bls_public_key, proof_of_possession, public_key } = *member;
        let peer_id = quorate_p2p::peer_id(&public_key).context("`public_key` is not an Ed25519 key")?.to_string();
        ensure!(Network::is_valid_name(name), "the name {name:?} is not 1 to 64 of a-z, 0-9 and -");
        ValidatorSet::new(0, 0, vec![member.clone()])?;
        let (name, address) = (name.into(), format!("{address}/p2p/{peer_id}"));
        Ok(Self { v: Version, name, bls_public_key, proof_of_possession, public_key, peer_id, wallet, address })
    }

    pub fn member(&self) -> Member {
        let Self { bls_public_key, proof_of_possession, public_key, .. } = *self;
        Member { bls_public_key, proof_of_possession, public_key }
    }

    fn checked(self) -> Result<Self> {
        let (place, peer_id) =
            self.address.trim().split_once("/p2p/").context("`address` does not end in /p2p/<peer id>")?;
        let place = place.parse().map_err(anyhow::Error::msg).context("`address` is not valid")?;
        let card = Self::new(&self.name, &self.member(), self.wallet, &place)?;
        ensure!([peer_id, &self.peer_id] == [&card.peer_id; 2], "its peer id is not that of its `public_key`");
        Ok(card)
    }

    fn shares_with(&self, other: &Self) -> Option<&'static str> {
        let place = |card: &Self| card.address.split("/p2p/").next().map(str::to_owned);
        let shared = [
            ("key", self.bls_public_key == other.bls_public_key || self.public_key == other.public_key),
            ("name", self.name == other.name),
            ("address", place(self) == place(other)),
            // Each would replace the other's transactions.
            ("wallet", self.wallet.is_some() && self.wallet == other.wallet),
        ];
        shared.iter().find(|(_, is_shared)| *is_shared).map(|(what, _)| *what)
    }
}

/// Checks each card, and that no two are of one validator. They come back in the order of their set.
pub fn read_cards(paths: &[PathBuf]) -> Result<Vec<Card>> {
    let mut cards: Vec<Card> = Vec::new();
    for path in paths {
        let card = read_json::<Card>("the card", path)?
            .checked()
            .with_context(|| format!("the card {} is not as `quorate key export` wrote it", path.display()))?;
        if let Some((other, what)) =
            paths.iter().zip(&cards).find_map(|(at, other)| Some((at, card.shares_with(other)?)))
        {
            bail!(
                "the cards {} and {} have the same {what}\nfix: give one card for each validator",
                other.display(),
                path.display()
            );
        }
        cards.push(card);
    }
    cards.sort_by_key(|card| card.bls_public_key);
    Ok(cards)
}

pub fn set_of(cards: &[Card], set_id: u64, active_from: u64) -> Result<ValidatorSet> {
    Ok(ValidatorSet::new(set_id, active_from, cards.iter().map(Card::member).collect())?)
}
