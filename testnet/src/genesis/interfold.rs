//! Deploys the stand-ins for Interfold's contracts, and registers the ciphernodes.

use alloy_primitives::{Address, U256};
use anyhow::Result;
use quorate_chain::{
    dev::DevChain,
    interfold::dev::{DevInterfold, NewOperator, Settings},
};
use quorate_proto::interfold::Deployment;

use crate::layout::random_address;

/// The tickets of each owner's operators. Without the cap, the first owner would nearly always take every seat.
const OWNERS: [&[u64]; 6] = [&[1000, 1000, 1000, 1000], &[50], &[40], &[30], &[20], &[10]];

pub async fn deploy_interfold(chain: &DevChain) -> Result<(Deployment, Vec<Address>)> {
    let contracts = DevInterfold::deploy(chain, Settings::default()).await?;
    let operators = OWNERS.iter().flat_map(|holdings| {
        let owner = random_address();
        holdings.iter().map(move |&held| NewOperator { address: random_address(), owner, tickets: U256::from(held) })
    });
    let operators: Vec<_> = operators.collect();
    contracts.register(&operators).await?;
    Ok((contracts.deployment, operators.iter().map(|operator| operator.address).collect()))
}
