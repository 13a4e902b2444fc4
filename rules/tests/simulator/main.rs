//! Runs the real `Duties::step` against a modelled chain, Hub, disk and network. `docs/simulator.md` is its manual.
//!
//! One seed decides everything. `QUORATE_SIM_SEEDS=17` replays one run, and `QUORATE_SIM_SEEDS=0..5000` makes a long
//! batch of any test.

mod ageing;
mod batches;
mod catch_up;
mod chain;
mod closes;
mod costs;
mod disk;
mod events;
mod hazards;
mod hub;
mod interfold;
mod liar;
mod liveness;
mod network;
mod node;
mod perform;
mod project;
mod recoveries;
mod referee;
mod rounds;
mod seeds;
mod sets;
mod signatures;
mod signing_log;
mod sim;
mod store;
mod stories;
mod storms;
mod truths;
