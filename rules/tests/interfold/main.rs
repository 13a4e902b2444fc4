//! Interfold's rules, on histories written here.

mod chain;
mod failover;
mod histories;
mod hostile;
mod odds;
mod operator;
mod search;
mod selection;
mod verdicts;
