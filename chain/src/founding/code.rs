//! The contracts' creation code, and whether an address runs it.

use alloy_primitives::{Address, B256, Bytes, hex};
use alloy_sol_types::SolConstructor;
use quorate_proto::ValidatorSet;

use crate::contracts::bytecode;
use crate::settlement::bindings::{self, CertificateVerifier, RewardVault, Terms};
use crate::settlement::members;
use crate::{ChainError, Rpc};

/// In solc's output the constructor ends with RETURN and INVALID, and the rest is the code that it deploys.
const CONSTRUCTOR_END: &str = "f3fe";
const RUNTIME_START: &str = "6080604052";
const PUSH32: u8 = 0x7f;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Contract {
    Token,
    ProjectRegistry,
    Staking,
    ValidatorRegistry,
    Verifier,
}

impl Contract {
    pub fn name(self) -> &'static str {
        match self {
            Self::Token => "NectaToken",
            Self::ProjectRegistry => "ProjectRegistry",
            Self::Staking => "Staking",
            Self::ValidatorRegistry => "ValidatorRegistry",
            Self::Verifier => "CertificateVerifier",
        }
    }

    pub(crate) fn bytecode(self) -> &'static str {
        match self {
            Self::Token => bytecode::NECTA_TOKEN,
            Self::ProjectRegistry => bytecode::PROJECT_REGISTRY,
            Self::Staking => bytecode::STAKING,
            Self::ValidatorRegistry => bytecode::VALIDATOR_REGISTRY,
            Self::Verifier => bindings::bytecode::CERTIFICATE_VERIFIER,
        }
    }

    pub async fn is_at(self, rpc: &Rpc, address: Address) -> Result<bool, ChainError> {
        Ok(self.matches(&code_at(rpc, address).await?))
    }

    /// Byte for byte, but for the immutables, which the constructor writes over each PUSH32 of zero.
    fn matches(self, code: &[u8]) -> bool {
        let mut expected = self.runtime();
        if code.len() != expected.len() {
            return false;
        }
        let is_immutable = |window: &[u8]| window[0] == PUSH32 && window[1..] == [0; 32];
        let starts: Vec<_> =
            (1..).zip(expected.windows(33)).filter(|(_, w)| is_immutable(w)).map(|(at, _)| at).collect();
        for start in starts {
            expected[start..start + 32].copy_from_slice(&code[start..start + 32]);
        }
        expected == code
    }

    fn runtime(self) -> Vec<u8> {
        let creation = self.bytecode();
        let end = creation.find(&[CONSTRUCTOR_END, RUNTIME_START].concat()).expect("solc wrote the committed code");
        decoded(&creation[end + CONSTRUCTOR_END.len()..])
    }
}

pub(super) async fn code_at(rpc: &Rpc, address: Address) -> Result<Bytes, ChainError> {
    rpc.request("eth_getCode", (address, "latest")).await
}

pub(crate) fn creation_code(bytecode: &str, arguments: &[u8]) -> Bytes {
    [&decoded(bytecode), arguments].concat().into()
}

pub(crate) fn verifier_code(network: B256, first: &ValidatorSet) -> Bytes {
    let (set_id, active_from, members) = (first.id(), first.active_from(), members(first));
    let arguments = CertificateVerifier::constructorCall { network, setId: set_id, activeFrom: active_from, members };
    creation_code(Contract::Verifier.bytecode(), &arguments.abi_encode())
}

pub fn vault_code(terms: Terms) -> Bytes {
    creation_code(bindings::bytecode::REWARD_VAULT, &RewardVault::constructorCall { terms }.abi_encode())
}

fn decoded(committed: &str) -> Vec<u8> {
    hex::decode(committed).expect("the committed code is hex")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_immutable_may_differ() {
        let code = Contract::Verifier.runtime();
        let changed = |at: &usize| {
            let mut code = code.clone();
            code[*at] ^= 1;
            Contract::Verifier.matches(&code)
        };
        let free: Vec<_> = (0..code.len()).filter(changed).collect();
        assert!(!free.is_empty() && free.iter().all(|&at| code[at] == 0));
        assert!(free.chunks(32).all(|word| word.len() == 32 && code[word[0] - 1] == PUSH32));
        assert!(!Contract::Verifier.matches(&code[..code.len() - 1]) && !Contract::Staking.matches(&code));
    }
}
