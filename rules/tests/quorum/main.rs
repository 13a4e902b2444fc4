//! One validator's count, stepped by hand.

mod counting;
mod floods;
mod member;
mod seats;
mod sums;
mod witnesses;
