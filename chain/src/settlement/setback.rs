//! Why a receipt is not settled.

use alloy_primitives::{Address, B256, U256};
use quorate_proto::bls::PointError;

use super::MAX_CALLDATA;
use crate::ChainError;

#[derive(Debug, thiserror::Error)]
pub enum Setback {
    /// Another endpoint might do better.
    #[error(transparent)]
    Endpoint(#[from] ChainError),
    #[error(transparent)]
    Wallet(#[from] WalletProblem),
    #[error(transparent)]
    Vault(#[from] VaultProblem),
    #[error(transparent)]
    Hopeless(#[from] Hopeless),
}

/// Holds up every receipt, until the operator acts or fees fall. Amounts are in wei.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum WalletProblem {
    #[error(
        "the wallet {address} holds {balance} wei, and the transaction needs {needed}\n\
         fix: send ether to that address"
    )]
    Empty { address: Address, balance: U256, needed: U256 },
    #[error(
        "the transaction needs a fee of {needed} wei per gas, above the ceiling of {ceiling}\n\
         fix: wait for fees to fall, or raise `max_fee_gwei`"
    )]
    FeeCeiling { needed: u128, ceiling: u128 },
    #[error(
        "a transaction of {address} is stuck at nonce {nonce}, and no fee up to {ceiling} wei per gas replaces it\n\
         fix: wait for it to be mined, or raise `max_fee_gwei`"
    )]
    StuckNonce { address: Address, nonce: u64, ceiling: u128 },
}

/// Holds up one receipt, until someone else acts.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum VaultProblem {
    #[error("the vault {0} has no code\nfix: its developer must deploy a RewardVault there")]
    NoCode(Address),
    #[error(
        "the vault {vault} has {unreserved} unreserved, and the receipt pays {gross}\n\
         fix: its developer must fund it"
    )]
    Underfunded { vault: Address, unreserved: U256, gross: U256 },
    #[error("the vault {vault} would not take the receipt: {reason}")]
    Refuses { vault: Address, reason: String },
}

/// No further attempt can help.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Hopeless {
    #[error("the certificate's signature is {0}")]
    Signature(PointError),
    #[error(
        "with {recipients} recipients the call takes {bytes} bytes, and a transaction holds {MAX_CALLDATA}\n\
         fix: the project must lower `max_recipients_per_epoch`"
    )]
    TooLarge { recipients: usize, bytes: usize },
    #[error("the contract at {0} is not a RewardVault")]
    NotAVault(Address),
    #[error("the vault {0} still has no code, a day after the receipt fell due")]
    NeverDeployed(Address),
    #[error("the vault {vault} is for another {term}")]
    OtherTerms { vault: Address, term: &'static str },
    #[error("the vault {vault} has settled the epoch with another root, {root}")]
    OtherRoot { vault: Address, root: B256 },
    #[error("{paid} transactions to the vault {vault} passed their trial call and then failed, so no more are sent")]
    KeepsReverting { vault: Address, paid: usize },
}
