//! `quorate interfold`, run as an auditor runs it, against the stand-in contracts on anvil.

mod endpoints;
mod odds;
mod proxy;
mod traces;
mod world;
