//! Why a subscription is in a snapshot or out of it, and its chance of a seat.

use anyhow::Result;
use quorate_chain::{Chronicle, Logged};
use quorate_rules::{
    duties::ProjectEpoch,
    necter::{
        amount::Amount,
        snapshot::{Reason, Snapshot},
        staking::{Change, Ledger, StakingEvent, Subscription},
    },
    odds::chances,
    sealed::examine::CertifiedEpoch,
};
use tokio::task::block_in_place;

use super::{Answer, Miner};
use crate::{node::Node, process::date};

/// The rule that a subscription fails, the kind of event that made it fail, and the remedy.
type Cause = (String, fn(&Change) -> bool, String);

/// `epochs` are the one that was asked about, if any, and the present one.
pub async fn explain(
    node: &Node,
    chronicle: &Chronicle,
    events: &[Logged],
    (asked, now): (Option<u64>, u64),
    miner: &mut Miner,
) -> Result<()> {
    let of = |epoch| ProjectEpoch { project_id: miner.project_id, epoch };
    let epoch = asked.unwrap_or(now + u64::from(node.certificates.claim(of(now + 1).snapshot_key())?.is_some()));
    let question = format!("Is it in the snapshot of epoch {epoch}?");
    let Some(certified) = node.certified_epoch(of(epoch)).await? else {
        let answer = "That epoch has no certified snapshot, so no miner sits on a committee in it.";
        miner.answers.push(Answer::new("snapshot", question, answer));
        return Ok(());
    };
    let snapshot = &certified.roster.snapshot;
    if let Some(index) = snapshot.entries.iter().position(|entry| entry.subscription_id == miner.subscription_id) {
        let entry = &snapshot.entries[index];
        let answer = format!("Yes, with {} and a reputation of {}.", entry.collateral.in_necta(), entry.reputation);
        let (chance, explained) = block_in_place(|| chance(&certified, index))?;
        miner.chance = Some(chance);
        miner.answers.extend([Answer::new("snapshot", question, answer), explained]);
        return Ok(());
    }
    let before = &events[..events.partition_point(|event| event.block_number <= snapshot.beacon.block_number)];
    let reason =
        snapshot.excluded.iter().find(|out| out.subscription_id == miner.subscription_id).map(|out| out.reason);
    let (rule, is_cause, mut remedy) =
        reason.map_or_else(|| on_chain(snapshot, before), |reason| Some(off_chain(reason))).unwrap_or((
            "its bond is in order on this validator's chain, so a reorg has replaced the beacon block".into(),
            |_| false,
            "wait for the next snapshot".into(),
        ));
    let cause = before.iter().rfind(|event| is_cause(&event.change)).or(events.first().filter(|_| before.is_empty()));
    if reason.is_none() && on_chain(snapshot, events).is_none() {
        remedy = "none is needed; the bond is in order now, and counts from the next beacon block".into();
    }
    let mut answer = Answer::new(
        "snapshot",
        question,
        format!("No: at the beacon block, {}, {rule}.", snapshot.beacon.block_number),
    );
    if let Some(event) = cause {
        answer.details.push(format!("Staking event {} in block {} decides this.", event.seq, event.block_number));
        answer.transaction = chronicle.transaction(event).await.ok().flatten();
    }
    miner.answers.push(Answer { remedy: Some(remedy), ..answer });
    Ok(())
}

fn off_chain(reason: Reason) -> Cause {
    let bind = "give the Hub a new binding, signed by the node and by this subscription's owner";
    let (rule, remedy) = match reason {
        Reason::Unbound => ("its node key had no binding in force (`unbound`)", bind),
        Reason::BindingMismatch => ("its node key's latest binding named another owner (`binding_mismatch`)", bind),
        Reason::Faulty => (
            "a slash against it was pending (`faulty`)",
            "wait until the slash is executed, or ask the arbiter to cancel it",
        ),
        Reason::Paused => {
            ("its node or its owner had paused it (`paused`)", "wait until the pause's last epoch has passed")
        }
    };
    let is_proposal = |change: &Change| matches!(change, Change::SlashProposed { .. });
    (rule.into(), if reason == Reason::Faulty { is_proposal } else { |_| false }, remedy.into())
}

/// `None` if the bond passes every test on chain after these events.
fn on_chain(snapshot: &Snapshot, events: &[Logged]) -> Option<Cause> {
    let (mut ledger, subscription_id) = (Ledger::default(), Default::default());
    for (event, seq) in events.iter().zip(0..) {
        ledger.apply(&StakingEvent { seq, subscription_id, change: event.change.clone() }).ok()?;
    }
    let minimum = snapshot.min_collateral;
    let bond_again = format!("bond at least {}", minimum.in_necta());
    let Some(&Subscription { collateral, release_at, jailed, .. }) = ledger.get(&subscription_id) else {
        let rule = if events.is_empty() { "it was not yet bonded" } else { "its bond was withdrawn" };
        return Some((rule.into(), |change| *change == Change::Withdrawn, bond_again));
    };
    let short = Amount(minimum.0.saturating_sub(collateral));
    let (held, top_up) =
        (Amount(collateral).in_necta(), format!("top up by at least {}", short.max(Amount::wei(1)).in_necta()));
    if let Some(release_at) = release_at {
        let remedy = format!("withdraw it after {}, and then {bond_again}", date(release_at));
        Some(("it was unbonding".into(), |change| matches!(change, Change::UnbondStarted { .. }), remedy))
    } else if jailed {
        Some((
            format!("it was jailed, since a slash had left it {held}"),
            |change| matches!(change, Change::Slashed { .. }),
            top_up,
        ))
    } else {
        let rule = format!("its bond of {held} was under the project's minimum of {}", minimum.in_necta());
        let is_cause = |change: &Change| matches!(change, Change::Bonded { .. } | Change::Slashed { .. });
        (short > Amount::ZERO).then_some((rule, is_cause, top_up))
    }
}

fn chance(CertifiedEpoch { roster, .. }: &CertifiedEpoch, index: usize) -> Result<(f64, Answer)> {
    let (question, draw, entry) = ("What is its chance of a seat?", roster.draw(0), &roster.snapshot.entries[index]);
    if draw.fallback {
        return Ok((0.0, Answer::new("chance", question, "None: there are too few miners for a committee.")));
    }
    let weights: Vec<_> = roster.weights().map(|weight| weight as f64).collect();
    let among = |seats: usize| chances(&weights, seats as u32, 0.0).map(|chances| chances[index].now);
    let (primary, any) = (among(draw.k_eff)?, among(draw.k_eff + draw.b_eff)?);
    let percent = |chance: f64| format!("{:.*}%", if chance < 0.01 { 5 } else { 2 }, 100.0 * chance);
    let answer = format!(
        "{} to be a primary in any one round, and {} to be a backup.",
        percent(primary),
        percent((any - primary).max(0.0))
    );
    let (cap, share) = (roster.snapshot.weight_cap, percent(weights[index] / weights.iter().sum::<f64>()));
    let details =
        vec![format!("Its weight, bond times reputation, is {share} of that of all {} miners.", weights.len())];
    let remedy = match entry.collateral < cap {
        true => format!("a larger bond adds weight, up to {}", cap.in_necta()),
        false => format!("a bond over {} adds no weight, so only reputation can", cap.in_necta()),
    };
    Ok((primary, Answer { details, remedy: Some(remedy), ..Answer::new("chance", question, answer) }))
}
