//! Claims, sets, certificates and signatures. Random inputs come from fixed seeds, which a failure prints.

mod attestations;
mod certificates;
mod ed25519;
mod evidence;
mod golden;
mod lineage;
mod lists;
mod merkle;
mod sealed;
mod sets;
mod validators;
mod wallet;
