//! What a validator derives from the Hub's sealed documents. This is the costly work behind the duties' actions.

pub mod body;
pub mod close;
pub mod conduct;
mod counting;
pub mod examine;
pub mod lease;
pub mod proposal;
pub mod reputations;
pub mod round;
