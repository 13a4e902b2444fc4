//! Turns what a bond's owner wants into a signed call that anyone may send to Staking.

use alloy_primitives::{Address, B256, U256};
use alloy_sol_types::{SolCall, SolStruct, eip712_domain};
use quorate_proto::wallet::Wallet;

use crate::contracts::Staking;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// A first bond or a top-up.
    Bond {
        project_id: B256,
        node_key: B256,
        amount: U256,
    },
    SetPayout {
        subscription_id: B256,
        payout: Address,
    },
    Unbond {
        subscription_id: B256,
    },
    Withdraw {
        subscription_id: B256,
    },
}

/// Where, when and how often a signed intent is valid.
#[derive(Debug, Clone, Copy)]
pub struct Scope {
    pub chain_id: u64,
    pub staking: Address,
    pub token: Address,
    /// The owner's nonce in Staking.
    pub nonce: U256,
    /// The owner's nonce in the token. Only a bond uses it.
    pub permit_nonce: U256,
    pub deadline: U256,
}

/// The EIP-712 types: Necter's four, and that of EIP-2612.
mod typed {
    alloy_sol_types::sol! {
        struct Bond { address owner; bytes32 projectId; bytes32 nodeKey; uint256 amount; uint256 nonce; uint256 deadline; }
        struct SetPayout { address owner; bytes32 subscriptionId; address payout; uint256 nonce; uint256 deadline; }
        struct Unbond { address owner; bytes32 subscriptionId; uint256 nonce; uint256 deadline; }
        struct Withdraw { address owner; bytes32 subscriptionId; uint256 nonce; uint256 deadline; }
        struct Permit { address owner; address spender; uint256 value; uint256 nonce; uint256 deadline; }
    }
}

impl Intent {
    /// The call data for Staking.
    pub fn sign(self, wallet: &Wallet, scope: &Scope) -> Vec<u8> {
        let (owner, Scope { nonce, deadline, .. }) = (wallet.address(), *scope);
        match self {
            Self::Bond { project_id, node_key, amount } => {
                let intent = typed::Bond { owner, projectId: project_id, nodeKey: node_key, amount, nonce, deadline };
                let (by, permit) = (scope.authorize(wallet, &intent), scope.permit(wallet, amount));
                Staking::bondBySigCall { projectId: project_id, nodeKey: node_key, amount, by, permit }.abi_encode()
            }
            Self::SetPayout { subscription_id: id, payout } => {
                let by =
                    scope.authorize(wallet, &typed::SetPayout { owner, subscriptionId: id, payout, nonce, deadline });
                Staking::setPayoutBySigCall { subscriptionId: id, payout, by }.abi_encode()
            }
            Self::Unbond { subscription_id: id } => {
                let by = scope.authorize(wallet, &typed::Unbond { owner, subscriptionId: id, nonce, deadline });
                Staking::unbondBySigCall { subscriptionId: id, by }.abi_encode()
            }
            Self::Withdraw { subscription_id: id } => {
                let by = scope.authorize(wallet, &typed::Withdraw { owner, subscriptionId: id, nonce, deadline });
                Staking::withdrawBySigCall { subscriptionId: id, by }.abi_encode()
            }
        }
    }
}

impl Scope {
    fn authorize(&self, wallet: &Wallet, intent: &impl SolStruct) -> Staking::Authorization {
        let domain = eip712_domain! {
            name: "Necter Staking", version: "1", chain_id: self.chain_id, verifying_contract: self.staking,
        };
        let signature = wallet.sign_digest(intent.eip712_signing_hash(&domain)).into();
        Staking::Authorization { owner: wallet.address(), deadline: self.deadline, signature }
    }

    fn permit(&self, wallet: &Wallet, value: U256) -> Staking::Permit {
        let domain = eip712_domain! {
            name: "NECTA (testnet)", version: "1", chain_id: self.chain_id, verifying_contract: self.token,
        };
        let Self { staking: spender, permit_nonce: nonce, deadline, .. } = *self;
        let permit = typed::Permit { owner: wallet.address(), spender, value, nonce, deadline };
        let signature = wallet.sign_digest(permit.eip712_signing_hash(&domain));
        let (r, s) = (B256::from_slice(&signature[..32]), B256::from_slice(&signature[32..64]));
        Staking::Permit { deadline, v: signature[64], r, s }
    }
}
