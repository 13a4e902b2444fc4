//! Compares what an endpoint shows with a network file.

use alloy_primitives::Address;
use quorate_proto::Network;
use serde::Serialize;

use super::{Contract, code::code_at};
use crate::contracts::{Staking, ValidatorRegistry, VerifiedSets};
use crate::settlement::bindings::CertificateVerifier;
use crate::{ChainError, Rpc};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub holds: bool,
    pub text: String,
}

pub async fn require_chain(rpc: &Rpc, expected: u64) -> Result<(), ChainError> {
    match rpc.chain_id().await? {
        served if served == expected => Ok(()),
        served => Err(ChainError::WrongChain { endpoint: rpc.origin(), expected, served }),
    }
}

/// It reads code and views, so it cannot see storage that another constructor may have left under the same code.
pub async fn inspect(rpc: &Rpc, network: &Network) -> Result<Vec<Finding>, ChainError> {
    let (served, expected) = (rpc.chain_id().await?, network.chain_id);
    let mut inspection = Inspection { rpc, network, findings: Vec::new() };
    let wrong_chain = format!("the endpoint serves chain {served}, and the network is on chain {expected}");
    if inspection.note(served == expected, format!("the endpoint serves chain {served}"), wrong_chain) {
        if network.hub.is_some() {
            inspection.necter().await?;
        }
        if let Some(verifier) = network.verifier {
            inspection.verifier(verifier).await?;
        }
        if let Some(of) = network.interfold.filter(|interfold| interfold.chain_id == served) {
            inspection.has_code("Interfold", of.interfold).await?;
            inspection.has_code("Interfold's registry", of.registry).await?;
            inspection.has_code("Interfold's bonding contract", of.bonding).await?;
        }
    }
    Ok(inspection.findings)
}

struct Inspection<'a> {
    rpc: &'a Rpc,
    network: &'a Network,
    findings: Vec<Finding>,
}

impl Inspection<'_> {
    async fn necter(&mut self) -> Result<(), ChainError> {
        let Network { token, staking, project_registry, validator_registry, .. } = *self.network;
        self.has_code("the token", token).await?;
        self.runs(Contract::ProjectRegistry, project_registry).await?;
        if self.runs(Contract::Staking, staking).await? {
            let its_token = self.rpc.call(staking, &Staking::tokenCall {}).await?;
            let its_registry = self.rpc.call(staking, &Staking::registryCall {}).await?;
            let treasury = self.rpc.call(staking, &Staking::treasuryCall {}).await?;
            self.note(
                (its_token, its_registry) == (token, project_registry),
                format!("Staking uses that token and registry, and its treasury is {treasury}"),
                format!("Staking uses the token {its_token} and the registry {its_registry}, not the file's"),
            );
        }
        if self.runs(Contract::ValidatorRegistry, validator_registry).await? {
            let owner = self.rpc.call(validator_registry, &ValidatorRegistry::ownerCall {}).await?;
            self.findings.push(Finding { holds: true, text: format!("later sets are announced by {owner}") });
        }
        Ok(())
    }

    async fn verifier(&mut self, address: Address) -> Result<(), ChainError> {
        if self.runs(Contract::Verifier, address).await? {
            let id = self.rpc.call(address, &CertificateVerifier::networkIdCall {}).await?;
            let view = VerifiedSets::setsCall { validatorsHash: self.network.validators.hash() };
            let size = self.rpc.call(address, &view).await?.size as usize;
            self.note(
                id == self.network.id() && size == self.network.validators.members().len(),
                "the verifier is for this network and its set 0".into(),
                "the verifier is for another network or another set 0".into(),
            );
        }
        Ok(())
    }

    async fn runs(&mut self, contract: Contract, address: Address) -> Result<bool, ChainError> {
        let (holds, name) = (contract.is_at(self.rpc, address).await?, contract.name());
        Ok(self.note(
            holds,
            format!("{address} runs this build's {name}"),
            format!("{address} is not this build's {name}"),
        ))
    }

    async fn has_code(&mut self, name: &str, address: Address) -> Result<bool, ChainError> {
        let holds = !code_at(self.rpc, address).await?.is_empty();
        Ok(self.note(holds, format!("{address}, {name}, has code"), format!("{address}, {name}, has no code")))
    }

    fn note(&mut self, holds: bool, if_so: String, if_not: String) -> bool {
        self.findings.push(Finding { holds, text: if holds { if_so } else { if_not } });
        holds
    }
}
