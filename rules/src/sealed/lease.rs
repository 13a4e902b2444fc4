//! A miner's signed answer to an offer. The signed form is ours: Necter publishes none.

use quorate_proto::sealed::offer::Answer;

use crate::necter::round_id::RoundId;

pub fn answer_message(round_id: &RoundId, answer: Answer) -> String {
    let word = if answer == Answer::Accepted { "accept" } else { "decline" };
    format!("quorate-offer-v1\n{word}\n{round_id}")
}
