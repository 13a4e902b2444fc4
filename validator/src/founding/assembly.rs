//! Builds a network file. The same inputs give the same bytes, so each founder can build it alone.

use alloy_primitives::Address;
use anyhow::{Context, Result, ensure};
use quorate_chain::founding::Record;
use quorate_proto::{Hub, Network, Version, interfold::Deployment, quorum};

use super::{Card, set_of};

pub fn assemble(record: &Record, hub: Hub, interfold: Option<Deployment>, cards: &[Card]) -> Result<Network> {
    let unfinished = "the deployment is unfinished\nfix: run `quorate network deploy` again";
    let contracts = record.contracts().context(unfinished)?;
    let network = Network {
        token: contracts.token,
        staking: contracts.staking,
        project_registry: contracts.project_registry,
        validator_registry: contracts.validator_registry,
        first_block: contracts.first_block,
        hub: Some(hub),
        interfold,
        verifier: record.verifier.map(|verifier| verifier.address),
        ..without_contracts(&record.charter.name, record.chain_id, record.active_from, cards)?
    };
    if let Some(verifier) = record.verifier {
        ensure!(verifier.is_complete, unfinished);
        ensure!(
            verifier.validators_hash == network.validators.hash(),
            "the deployment's verifier was built from other cards\n\
             fix: give those cards, or run `quorate network deploy` again with these"
        );
    }
    Ok(network)
}

/// A network that certifies Interfold's committees alone, and so needs no contract of its own.
pub fn assemble_for_interfold(name: &str, interfold: Deployment, active_from: u64, cards: &[Card]) -> Result<Network> {
    Ok(Network { interfold: Some(interfold), ..without_contracts(name, interfold.chain_id, active_from, cards)? })
}

fn without_contracts(name: &str, chain_id: u64, active_from: u64, cards: &[Card]) -> Result<Network> {
    ensure!(Network::is_valid_name(name), "the network name {name:?} is not 1 to 64 of a-z, 0-9 and -");
    let mut cards: Vec<_> = cards.into();
    cards.sort_by_key(|card| card.member().bls_public_key);
    Ok(Network {
        v: Version,
        name: name.into(),
        chain_id,
        token: Address::ZERO,
        staking: Address::ZERO,
        project_registry: Address::ZERO,
        validator_registry: Address::ZERO,
        first_block: 0,
        hub: None,
        interfold: None,
        verifier: None,
        validators: set_of(&cards, 0, active_from)?,
        peers: cards.into_iter().map(|card| card.address).collect(),
    })
}

/// How many faults a set of `size` tolerates, in words.
pub fn tolerance(size: usize) -> String {
    let (needed, faults) = (quorum(size), size.saturating_sub(quorum(size)));
    let (smallest, next) = (3 * faults + 1, 3 * faults + 4);
    let tolerated = match faults {
        0 => "no fault: one that is down stops the network".into(),
        1 => "1 fault".into(),
        _ => format!("{faults} faults"),
    };
    let advice = match faults {
        0 => format!("; it takes {next} to tolerate one"),
        _ if size > smallest => format!(", like {smallest}; it takes {next} to tolerate {}", faults + 1),
        _ => String::new(),
    };
    format!("{needed} of {size} must sign, so the set tolerates {tolerated}{advice}")
}

#[cfg(test)]
mod tests {
    use super::tolerance;

    #[test]
    fn a_set_that_is_larger_for_nothing_is_told_so() {
        assert!(tolerance(3).ends_with("no fault: one that is down stops the network; it takes 4 to tolerate one"));
        assert_eq!(tolerance(4), "3 of 4 must sign, so the set tolerates 1 fault");
        assert_eq!(tolerance(6), "5 of 6 must sign, so the set tolerates 1 fault, like 4; it takes 7 to tolerate 2");
        assert_eq!(tolerance(7), "5 of 7 must sign, so the set tolerates 2 faults");
    }
}
