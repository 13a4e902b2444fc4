//! Necter's rules. Random inputs come from fixed seeds, which a failure prints.

mod bindings;
mod canon;
mod closes;
mod consensus;
mod eligibility;
mod evidence;
mod ledger;
mod requests;
mod rewards;
mod sortition;
mod tally;
mod world;
