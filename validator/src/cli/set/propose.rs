//! `quorate set propose`. An announcement cannot be taken back, and the contract checks no key, so all is checked here.

use std::path::PathBuf;

use alloy_primitives::{Address, B256, Bytes};
use anyhow::{Result, ensure};
use quorate_chain::{
    announce::{self, MAX_VERIFIED_MEMBERS, NOTICE_SECS},
    sets::read_announcements,
};
use quorate_proto::{ValidatorSet, ed25519::PublicKey};
use serde::Serialize;

use crate::{
    cli::{print, print_json},
    founding::{Access, Card, Day, Payer, read_cards, set_of, tolerance},
};

/// The notice counts from the block that holds the announcement, so the default day leaves this much to get there.
const TIME_TO_MINE_SECS: u64 = 3600;
const TIME_TO_SIGN_SECS: u64 = 86_400;

#[derive(clap::Args)]
pub struct Propose {
    #[command(flatten)]
    access: Access,
    /// The UTC day on which the set takes over [default: the first that leaves a multisig a day to sign, or a
    /// wallet an hour, before the two days' notice]
    #[arg(long, value_name = "YYYY-MM-DD")]
    active_from: Option<Day>,
    #[command(flatten)]
    payer: Payer,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// The cards of the whole next set, those who stay included
    #[arg(required = true, value_name = "CARD.json")]
    cards: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Proposal {
    set_id: u64,
    active_from: u64,
    validators_hash: B256,
    stay: Vec<Card>,
    join: Vec<Card>,
    leave: Vec<PublicKey>,
    tolerated_faults: usize,
    from: Address,
    to: Address,
    data: Bytes,
    /// The last block time at which the registry takes it.
    send_by: u64,
    transaction: Option<B256>,
}

impl Propose {
    pub async fn run(self) -> Result<()> {
        let cards = read_cards(&self.cards)?;
        let (network, rpc) = self.access.connect().await?;
        ensure!(
            network.verifier.is_none() || cards.len() <= MAX_VERIFIED_MEMBERS,
            "the verifier holds at most {MAX_VERIFIED_MEMBERS} members, so no vault could settle for this set"
        );
        let registry = network.validator_registry;
        let announced = read_announcements(&rpc, registry, 0).await?;
        // A set that is not valid still uses up its id and its day.
        let (last_id, last_time) =
            announced.last().map_or((0, network.validators.active_from()), |last| (last.id, last.active_from));
        let outgoing = announced.iter().rev().find_map(|set| set.set.as_ref().ok()).unwrap_or(&network.validators);
        let day = self.day(rpc.head().await?.timestamp, last_time)?;
        let set = set_of(&cards, last_id.saturating_add(1), day.midnight())?;
        ensure!(set.members() != outgoing.members(), "set {} has these members already", outgoing.id());

        let (owner, call) = (announce::owner(&rpc, registry).await?, announce::call(&set));
        let data = announce::tried(&rpc, registry, owner, &call).await?;
        let (stay, join) = cards.into_iter().partition(|card| outgoing.seat_of(&card.member()).is_some());
        let leave = outgoing.members().iter().filter(|member| set.seat_of(member).is_none());
        let mut proposal = Proposal {
            set_id: set.id(),
            active_from: set.active_from(),
            validators_hash: set.hash(),
            stay,
            join,
            leave: leave.map(|member| member.public_key).collect(),
            tolerated_faults: set.members().len() - set.quorum(),
            from: owner,
            to: registry,
            data,
            send_by: set.active_from().saturating_sub(NOTICE_SECS),
            transaction: None,
        };
        if self.payer.wallet.is_some() {
            let mut account = self.payer.open(&rpc).await?;
            ensure!(
                account.address() == owner,
                "only {owner} announces sets, and the wallet is {}\nfix: leave out --wallet, and have the owner send it",
                account.address()
            );
            proposal.transaction = Some(account.call(registry, &call).await?);
        }
        if self.json {
            return print_json(&proposal);
        }
        proposal.print(&set);
        Ok(())
    }

    fn day(&self, now: u64, last_time: u64) -> Result<Day> {
        let first_with =
            |spare: u64| Day::starting_from(now.saturating_add(NOTICE_SECS + spare).max(last_time.saturating_add(1)));
        let spare = if self.payer.wallet.is_some() { TIME_TO_MINE_SECS } else { TIME_TO_SIGN_SECS };
        let (day, earliest) = (self.active_from.unwrap_or(first_with(spare)), first_with(1));
        ensure!(
            day >= earliest,
            "{day} is too soon: a set needs two days' notice, and a later day than the last set's\n\
             fix: give --active-from {earliest} or later"
        );
        Ok(day)
    }
}

impl Proposal {
    fn print(&self, set: &ValidatorSet) {
        let line = |label: &str, text: String| print(format!("{label:12} {text}"));
        line(
            &format!("set {}", set.id()),
            format!("from {}; {}", Day::of(set.active_from()), tolerance(set.members().len())),
        );
        self.stay.iter().for_each(|card| line("stays", format!("{}  {}", card.member().public_key, card.name)));
        self.join.iter().for_each(|card| line("joins", format!("{}  {}", card.member().public_key, card.name)));
        self.leave.iter().for_each(|key| line("leaves", key.to_string()));
        line("hash", self.validators_hash.to_string());
        match self.transaction {
            Some(hash) => line("announced", format!("in transaction {hash}")),
            None => {
                line("to", self.to.to_string());
                line("data", self.data.to_string());
                let (owner, deadline) = (self.from, Day::of(self.send_by));
                print(format!(
                    "Nothing was sent. {owner} must send this, with no ether, before {deadline} begins (UTC)."
                ));
            }
        }
    }
}
