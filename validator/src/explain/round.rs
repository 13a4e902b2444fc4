//! Why a round was contested, audited or neither.

use anyhow::{Context, Result};
use quorate_rules::{
    necter::round_id::RoundId,
    sealed::{
        body::RoundBody,
        examine::{Hearing, Verdict, examine},
        round::{Form, RoundState, SealedRound},
    },
};
use tokio::task::block_in_place;

use super::Answer;
use crate::{
    api::explorer::{Explorer, Progress},
    audit::seats::{SeatReport, describe, seats},
    node::Node,
};

pub async fn explain(node: &Node, round_id: RoundId) -> Result<Option<Answer>> {
    let Some(entry) = node.archive.by_id(&round_id)? else { return Ok(None) };
    let (epoch, submission) = block_in_place(|| node.archive.submission(entry.cursor))?;
    let sealed = submission.rounds.get(entry.index as usize).context("a round is missing from its submission")?;
    let (round, progress) = (SealedRound::read(epoch.project_id, epoch.epoch, sealed)?, node.progress(&entry)?);
    let mut answer = Answer::new("round", format!("Was round {} of {epoch} contested?", entry.slot.seq), "");
    let outcome = match &progress {
        Progress::Final(RoundBody::Committee(record)) if record.audited => {
            "The validators executed it, and certified their own result."
        }
        Progress::Final(RoundBody::Committee(_)) => {
            "It was not drawn for audit, so its certificate proves only that the committee agreed."
        }
        Progress::Final(RoundBody::Fallback { .. }) => "The validators executed it, and no miner earned from it.",
        Progress::Open(RoundState::Failed) => "It has failed: it has no certificate, and earns nothing.",
        Progress::Open(_) => "It has no certificate yet.",
    };
    answer.check = matches!(progress, Progress::Final(_)).then(|| format!("quorate export round {round_id}"));
    let snapshot = node.certified_epoch(epoch).await?;
    let cause = match (&round.form, snapshot.as_deref()) {
        (Form::Fallback(_), None) => "It had no committee, since its epoch has no certified snapshot.".into(),
        (Form::Fallback(_), Some(snapshot)) if snapshot.roster.draw(0).fallback => {
            "It had no committee, since there were too few miners.".into()
        }
        (Form::Fallback(_), Some(_)) => "It had no committee, by the Hub's word; an empty vault does that.".into(),
        (Form::Committee { .. }, None) => "Its votes cannot be counted without the snapshot's certificate.".into(),
        (Form::Committee { task, transcript }, Some(snapshot)) => {
            match examine(std::slice::from_ref(&round), snapshot.roster.snapshot.epoch_secs, Some(snapshot)).pop() {
                Some(Verdict::Valid(case)) => {
                    let Hearing::Committee { tally, .. } = &case.hearing else { return Ok(None) };
                    if let Progress::Final(RoundBody::Committee(record)) = &progress {
                        let seats = seats((task, transcript, tally), record, record.receipt_hash, snapshot)?;
                        let line =
                            |seat: &SeatReport| format!("{:>2} {} {}", seat.position, seat.node_id, seat.mark.words());
                        answer.details = seats.iter().map(line).collect();
                    }
                    format!("It was {}.", describe(tally, snapshot.roster.draw(task.seq).quorum))
                }
                Some(Verdict::Invalid(reason)) => format!("It is not valid: {reason}."),
                _ => return Ok(None),
            }
        }
    };
    Ok(Some(Answer { answer: format!("{cause} {outcome}"), ..answer }))
}
