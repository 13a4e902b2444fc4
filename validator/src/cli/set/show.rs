//! `quorate set show`.

use alloy_primitives::B256;
use anyhow::Result;
use quorate_chain::sets::{Announcement, read_announcements};
use quorate_proto::{Member, ValidatorSet};
use serde::Serialize;
use serde_json::json;

use crate::{
    cli::{print, print_json, printable},
    founding::{Access, Day, tolerance},
};

#[derive(clap::Args)]
pub struct Show {
    #[command(flatten)]
    access: Access,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Announced,
    Finalized,
    Active,
    Retired,
    Ignored,
}

#[derive(Serialize)]
struct Row<'a> {
    set_id: u64,
    active_from: u64,
    state: State,
    /// Why it is ignored.
    problem: Option<&'a str>,
    validators_hash: Option<B256>,
    members: &'a [Member],
}

impl Show {
    pub async fn run(self) -> Result<()> {
        let (network, rpc) = self.access.connect().await?;
        let active_from = network.validators.active_from();
        let mut sets = vec![Announcement { id: 0, active_from, set: Ok(network.validators), is_finalized: true }];
        sets.extend(read_announcements(&rpc, network.validator_registry, 0).await?);
        let rows = rows(&sets, rpc.head().await?.timestamp);
        if self.json {
            return print_json(&json!({"sets": rows}));
        }
        for row in rows {
            let state = match row.state {
                State::Announced => "announced and not yet finalized",
                State::Finalized => "finalized",
                State::Active => "active",
                State::Retired => "retired",
                State::Ignored => "ignored as invalid",
            };
            let detail = row.problem.map_or_else(|| tolerance(row.members.len()), printable);
            print(format!("set {}: {state}, from {}; {detail}", row.set_id, Day::of(row.active_from)));
            row.validators_hash.iter().for_each(|hash| print(format!("  hash         {hash}")));
            for (index, member) in row.members.iter().enumerate() {
                print(format!("  {:12} {}", format!("validator {index}"), member.public_key));
            }
        }
        Ok(())
    }
}

fn rows(sets: &[Announcement], now: u64) -> Vec<Row<'_>> {
    let has_begun = |set: &&Announcement| set.set.is_ok() && set.is_finalized && set.active_from <= now;
    let active = sets.iter().rfind(has_begun).map(|set| set.id);
    let state = |set: &Announcement| match set.set {
        Err(_) => State::Ignored,
        _ if !set.is_finalized => State::Announced,
        _ if Some(set.id) == active => State::Active,
        _ if Some(set.id) < active => State::Retired,
        _ => State::Finalized,
    };
    sets.iter()
        .map(|announced| Row {
            set_id: announced.id,
            active_from: announced.active_from,
            state: state(announced),
            problem: announced.set.as_ref().err().map(String::as_str),
            validators_hash: announced.set.as_ref().ok().map(ValidatorSet::hash),
            members: announced.set.as_ref().map_or(&[], ValidatorSet::members),
        })
        .collect()
}
