//! A trace as text, from the request to the verdict.

use std::collections::BTreeSet;

use alloy_primitives::U256;
use quorate_rules::interfold::Conduct;

use super::{
    report::{Effect, Holder, Summary, Trace},
    text::{Count, counted, grouped, or_dash, short, table, utc},
};

pub const SUPERSET: &str = "An identity policy also demands a verified owner, which logs do not show: some of these \
                            may be barred.";

pub fn narrate(trace: &Trace) -> Vec<String> {
    let sections = [request, pool, tickets, committee, best_tickets, verdict].map(|section| section(trace));
    sections.into_iter().filter(|lines| !lines.is_empty()).collect::<Vec<_>>().join(&String::new())
}

fn request(trace: &Trace) -> Vec<String> {
    let Summary { number, e3_id, block, time, seats, generation, .. } = trace.summary;
    let cap = if generation == "vrf-capped" { "at most one for each owner" } else { "any number for one owner" };
    vec![
        format!("Request {number} on chain {}, as of block {}", trace.chain_id, trace.as_of_block),
        format!("  id           {e3_id}"),
        format!("  requested    {} in block {block}", utc(time)),
        format!("  transaction  {}", trace.transaction),
        format!("  seats        {seats}, {cap}; viable with {}", trace.viable_with),
        format!("  seed         {}", trace.seed.map_or_else(|| "none".into(), |seed| seed.to_string())),
        format!("  seed source  {}", trace.seed_source),
        format!("  deadline     {}", utc(trace.deadline)),
    ]
}

fn pool(trace: &Trace) -> Vec<String> {
    let owners: BTreeSet<_> = trace.pool.iter().filter_map(|holder| holder.owner).collect();
    let tickets = trace.pool.iter().fold(U256::ZERO, |sum, holder| sum.saturating_add(holder.tickets.0));
    let mut lines = vec![format!(
        "Pool at {}: {} of {}, with {} at {} token units each",
        utc(trace.snapshot_time),
        counted(trace.pool.len(), "operator"),
        counted(owners.len(), "owner"),
        counted(Count(tickets), "ticket"),
        trace.ticket_price,
    )];
    let row = |holder: &Holder| {
        let best = or_dash(holder.best_ticket.map(grouped));
        [
            holder.operator.to_string(),
            or_dash(holder.owner),
            holder.tickets.to_string(),
            best,
            or_dash(holder.sent_ticket),
        ]
    };
    lines.extend(table(["operator", "owner", ">tickets", ">best", ">sent"], trace.pool.iter().map(row)));
    lines.extend(trace.pool_is_superset.then(|| format!("  {SUPERSET}")));
    lines
}

fn tickets(trace: &Trace) -> Vec<String> {
    if trace.tickets.is_empty() {
        return vec!["No ticket was submitted.".into()];
    }
    let rows = trace.tickets.iter().map(|sent| {
        let effect = match &sent.effect {
            Effect::Added => "took a free seat".into(),
            Effect::Displaced { displaced } => format!("displaced {displaced}"),
            Effect::Outscored => "lost to every seat".into(),
            Effect::OwnerSeated { sibling } => format!("lost to {sibling}, of the same owner"),
            Effect::Invalid { reason } => format!("INVALID: {reason}"),
        };
        [sent.block.to_string(), sent.operator.to_string(), sent.ticket.to_string(), short(sent.score), effect]
    });
    let heading = "Tickets, in the order submitted; the lowest scores win".into();
    [vec![heading], table([">block", "operator", ">ticket", "score", "effect"], rows)].concat()
}

fn committee(trace: &Trace) -> Vec<String> {
    let Summary { outcome, seats, agrees, .. } = trace.summary;
    let Some(hash) = trace.committee_hash else {
        let yet = if outcome == "open" { " yet" } else { "" };
        let heading = format!("No committee{yet}; candidates for {} of {seats} seats", trace.candidates.len());
        return [heading].into_iter().chain(trace.candidates.iter().map(|operator| format!("  {operator}"))).collect();
    };
    let heading = format!("Committee {hash}{}", if agrees { "" } else { ", as the chain logged it" });
    let rows = trace.committee.iter().map(|member| {
        let role = match member.expelled {
            true => "expelled",
            false if trace.aggregator == Some(member.operator) => "aggregator, unless it timed out",
            false => "",
        };
        [member.party.to_string(), member.operator.to_string(), or_dash(member.owner), role.into()]
    });
    let mut lines = [vec![heading], table([">party", "operator", "owner", ""], rows)].concat();
    lines.extend((trace.viable == Some(false)).then(|| "  Too few members remain for it to be viable.".into()));
    lines
}

fn best_tickets(trace: &Trace) -> Vec<String> {
    if trace.seed.is_none() {
        return Vec::new();
    }
    let finding = |holder: &Holder| {
        let (operator, sent) = (holder.operator, holder.sent_ticket);
        let sent = sent.map_or_else(|| "sent no ticket".into(), |ticket| format!("sent ticket {ticket}"));
        match holder.best_ticket {
            _ if matches!(holder.conduct, Conduct::SentBest | Conduct::NotShortlisted) => None,
            Some(best) => Some(format!("  {operator} {sent}; its best was {}", grouped(best))),
            None => Some(format!("  {operator} {sent}; its best ticket was not checked")),
        }
    };
    let findings: Vec<_> = trace.pool.iter().filter_map(finding).collect();
    let spared = trace.pool.iter().filter(|holder| holder.conduct == Conduct::NotShortlisted).count();
    let spared =
        (spared > 0).then(|| format!("{} off the shortlist sent nothing, as intended.", counted(spared, "operator")));
    if findings.is_empty() {
        return vec![spared.map_or_else(
            || "Every operator sent its best ticket.".into(),
            |spared| spared + " Every other sent its best ticket.",
        )];
    }
    let mut lines = [vec!["Best tickets; sending another, or none, breaks no rule".into()], findings].concat();
    lines.extend(spared.map(|spared| format!("  {spared}")));
    let Some(predicted) = &trace.predicted else {
        let budget = grouped(trace.hash_budget);
        lines.push(format!(
            "  The pool holds more tickets than the budget of {budget} hashes; --hash-budget raises it."
        ));
        return lines;
    };
    let missed = predicted.iter().filter(|operator| !trace.candidates.contains(operator));
    lines.extend(missed.map(|operator| format!("  Had everyone sent its best, {operator} would hold a seat.")));
    if *predicted == trace.candidates {
        lines.push("  Had everyone sent its best, the seats would be the same.".into());
    }
    lines
}

fn verdict(trace: &Trace) -> Vec<String> {
    let Summary { outcome, agrees, failure, differences, .. } = &trace.summary;
    let mut lines = vec![match (agrees, *outcome, failure) {
        (false, ..) => "The chain DIFFERS from the rules:".into(),
        (true, "finalized", _) => "The chain agrees: it finalized the committee that these tickets give.".into(),
        (true, _, Some(failure)) => format!("The chain agrees: the request failed ({failure}), as the rules have it."),
        (true, ..) => "The chain agrees so far; the request is still open.".into(),
    }];
    lines.extend(differences.iter().map(|difference| format!("  - {difference}")));
    if let (Some(failure), "finalized") = (failure, *outcome) {
        lines.push(format!("The E3 failed later ({failure}), which leaves the committee as it was."));
    }
    if *outcome != "open" && !trace.settled {
        lines.push("The outcome is not yet in a finalized block.".into());
    }
    lines
}
