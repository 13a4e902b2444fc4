//! `quorate interfold odds`: each owner's chance of a seat in the next committee.

use alloy_primitives::{Address, U256};
use anyhow::{Context, Result};
use quorate_rules::interfold::{
    Moment, Replay,
    odds::{ERROR_BOUND, Holding, chances, holdings},
};
use serde::Serialize;

use super::{
    Output,
    narrate::SUPERSET,
    source::Source,
    text::{Count, counted, table},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: Source,
    /// Interfold's committee size, which sets the number of seats [default: that of the last request]
    #[arg(long, value_name = "0|1|2")]
    size: Option<u8>,
    /// Show what this many more tickets would change
    #[arg(long, value_name = "TICKETS", default_value = "1")]
    buy: U256,
    /// Only this owner buys them, and may be new; without it, each owner in turn
    #[arg(long, value_name = "ADDRESS")]
    owner: Option<Address>,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    block: u64,
    size: u8,
    seats: u32,
    ticket_price: Count,
    error_bound: f64,
    pool_is_superset: bool,
    /// If not, the registry may not follow the rule that these odds assume.
    last_request_capped: Option<bool>,
    buy: Count,
    buyer: Option<Address>,
    /// The most tickets first.
    owners: Vec<Owner>,
}

#[derive(Serialize)]
struct Owner {
    owner: Address,
    operators: usize,
    tickets: Count,
    chance: f64,
    /// Once the buyer, or else this owner alone, has bought.
    chance_after: f64,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let synced = self.source.open().await?.0.confirm_pool().await?;
        self.output.show(&self.report(&synced.replay, synced.now())?, Report::lines)
    }

    fn report(&self, replay: &Replay, now: Moment) -> Result<Report> {
        let pool = replay.next_pool(now)?;
        let last = replay.requests().last().and_then(|&id| replay.sortition(id, now).ok()).map(|last| last.terms);
        let (size, seats) = size_and_seats(self.size.or(last.map(|terms| terms.size)), replay, now)?;
        let mut holdings = holdings(&pool.entrants);
        if let Some(owner) = self.owner.filter(|&owner| holdings.iter().all(|holding| holding.owner != owner)) {
            holdings.push(Holding { owner, operators: 0, tickets: U256::ZERO });
        }
        holdings.sort_by_key(|holding| std::cmp::Reverse(holding.tickets));
        let today = chances(&holdings, seats, self.buy)?;
        let after: Vec<_> = match self.owner {
            None => today.iter().map(|chance| chance.with_more).collect(),
            Some(buyer) => {
                let mut holdings = holdings.clone();
                let buyers = holdings.iter_mut().filter(|holding| holding.owner == buyer);
                buyers.for_each(|holding| holding.tickets = holding.tickets.saturating_add(self.buy));
                chances(&holdings, seats, U256::ZERO)?.iter().map(|chance| chance.now).collect()
            }
        };
        let owners = holdings.into_iter().zip(today).zip(after).map(|((holding, chance), chance_after)| {
            let Holding { owner, operators, tickets } = holding;
            Owner { owner, operators, tickets: Count(tickets), chance: chance.now, chance_after }
        });
        Ok(Report {
            block: now.block,
            size,
            seats,
            ticket_price: Count(replay.ticket_price(now)?),
            error_bound: ERROR_BOUND,
            pool_is_superset: pool.is_superset,
            last_request_capped: last.map(|terms| terms.capped),
            buy: Count(self.buy),
            buyer: self.owner,
            owners: owners.collect(),
        })
    }
}

fn size_and_seats(wanted: Option<u8>, replay: &Replay, now: Moment) -> Result<(u8, u32)> {
    let thresholds = replay.thresholds(now);
    let size = wanted.or(thresholds.keys().next().copied()).unwrap_or(0);
    let threshold = thresholds.get(&size).with_context(|| {
        let known = thresholds.iter().map(|(size, threshold)| format!("{size} ({} seats)", threshold.seats));
        let known = known.reduce(|list, next| format!("{list}, {next}")).unwrap_or_else(|| "none".into());
        format!("no log sets the thresholds of committee size {size}\nfix: give --size one of those set: {known}")
    })?;
    Ok((size, threshold.seats))
}

impl Report {
    fn lines(&self) -> Vec<String> {
        let Self { block, size, seats, ticket_price, buy, .. } = self;
        let percent = |chance: f64| format!("{:.4}%", 100.0 * chance);
        let after = if self.buyer.is_some() { ">after the purchase".into() } else { format!(">with {buy} more") };
        let rows = self.owners.iter().map(|row| {
            let note = if self.buyer == Some(row.owner) { format!("buys {buy}") } else { String::new() };
            let (owner, operators, tickets) =
                (row.owner.to_string(), row.operators.to_string(), row.tickets.to_string());
            [owner, operators, tickets, percent(row.chance), percent(row.chance_after), note]
        });
        let mut lines = vec![format!("Chance of a seat in a committee of {seats} (size {size}), as of block {block}")];
        lines.extend(table(["owner", ">operators", ">tickets", ">chance", &after, ""], rows));
        lines.push(String::new());
        let holders = self.owners.iter().filter(|row| !row.tickets.0.is_zero()).count();
        if holders < *seats as usize {
            lines.push(format!("With tickets held by {}, no committee can form.", counted(holders, "owner")));
        }
        lines.extend(self.pool_is_superset.then(|| SUPERSET.into()));
        lines.push("This assumes one seat at most for each owner, and that everyone sends its best ticket.".into());
        let uncapped = "The last request had no such cap, so these odds hold only once the registry applies it.";
        lines.extend((self.last_request_capped == Some(false)).then(|| uncapped.into()));
        lines.push(format!("A ticket costs {ticket_price} token units."));
        lines.push(format!("Before rounding, each chance is within {ERROR_BOUND:e} of the exact one."));
        lines
    }
}
