//! What founding a network and changing its validators take: cards, dates, wallets, and the network file's assembly.

mod access;
mod address;
mod assembly;
mod card;
mod date;

pub use access::{Access, FeeCeiling, Payer, connect, parse_address};
pub use address::DialAddress;
pub use assembly::{assemble, assemble_for_interfold, tolerance};
pub use card::{Card, read_cards, set_of};
pub use date::Day;
