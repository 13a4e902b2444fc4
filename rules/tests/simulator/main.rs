//! Runs the real `Duties::step`, with real signatures, against a modelled chain, Hub, disk and network.
//!
//! One seed decides everything. `QUORATE_SIM_SEEDS=17` replays one run, and `QUORATE_SIM_SEEDS=0..5000` makes a long
//! batch of any test.

mod chain;
mod closes;
mod disk;
mod hub;
mod interfold;
mod liar;
mod network;
mod node;
mod project;
mod referee;
mod rounds;
mod seeds;
mod sets;
mod sim;
mod stories;
mod storms;
