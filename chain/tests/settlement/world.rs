//! Validators whose secrets the tests hold, and a funded vault that trusts them.

use alloy_primitives::{Address, B256, Bytes, U64, U256, keccak256};
use alloy_sol_types::SolCall;
use quorate_chain::settlement::bindings::{RewardVault::settleCall, Terms};
use quorate_chain::settlement::{Vault, settle_call};
use quorate_proto::{Batch, Certificate, CertifiedBatch, Claim, Identity, Kind, ValidatorSet, Version, bls};
use quorate_rules::necter::rewards::{Payment, Rewards, Totals, reward_tree};
use quorate_rules::necter::{amount::Amount, canon::Canonical, consensus::RewardModel, epoch::EpochLength};
use serde_json::{Value, json};

use crate::anvil::*;

pub const NETWORK: B256 = B256::repeat_byte(0x4e);
pub const ACTIVE_FROM: u64 = GENESIS - DAY;
/// It and the next nine are over when anvil starts.
pub const EPOCH: u64 = GENESIS / HOUR - 12;
pub const TREASURY: Address = Address::repeat_byte(0x7e);
pub const ARBITER: Address = Address::repeat_byte(0xa7);

pub struct Validators {
    pub set: ValidatorSet,
    /// By index in the set.
    identities: Vec<Identity>,
}

impl Validators {
    pub fn new(n: u32) -> Self {
        Self::numbered(0, ACTIVE_FROM, n)
    }

    pub fn numbered(set_id: u64, active_from: u64, n: u32) -> Self {
        let master = bls::SecretKey::from_seed(word(set_id).as_slice()).unwrap();
        Self::of(set_id, active_from, (0..n).map(|index| master.child(index)))
    }

    pub fn of(set_id: u64, active_from: u64, secrets: impl IntoIterator<Item = bls::SecretKey>) -> Self {
        let mut identities: Vec<_> = secrets.into_iter().map(Identity::new).collect();
        let set = ValidatorSet::new(set_id, active_from, identities.iter().map(Identity::member).collect()).unwrap();
        identities.sort_by_key(|identity| set.index_of(&identity.node_key().public_key()));
        Self { set, identities }
    }

    /// The certificate of the first claim. Each of `signers` really signs, whatever the rules say of the list.
    pub fn sign(&self, claims: &[Claim], signers: &[u32]) -> Certificate {
        let (batch, validators_hash) = (Batch::new(claims.to_vec()).unwrap(), self.set.hash());
        let sign = |&signer: &u32| self.identities[signer as usize].sign_root(NETWORK, validators_hash, batch.root());
        let signatures: Vec<_> = signers.iter().map(sign).map(|s| bls::Signature::from_bytes(&s.0).unwrap()).collect();
        let signature = bls::Signature::sum(&signatures).unwrap().to_bytes();
        let certified = CertifiedBatch { batch, validators_hash, signers: signers.into(), signature };
        certified.certificate(NETWORK, &claims[0]).unwrap()
    }

    /// As [`Self::sign`], by the smallest quorum.
    pub fn certify(&self, claims: &[Claim]) -> Certificate {
        self.sign(claims, &Vec::from_iter(0..self.set.quorum() as u32))
    }
}

pub fn claim(kind: Kind, at: u64, number: u64) -> Claim {
    Claim { kind, at, subject: word(number), digest: keccak256(word(number)) }
}

pub fn rewards_claim(rewards: &Rewards) -> Claim {
    let subject = quorate_proto::epoch_subject(rewards.project_id, rewards.round);
    Claim { kind: Kind::Rewards, at: rewards.epoch_secs.start(rewards.round), subject, digest: rewards.hash() }
}

pub fn miner(index: usize) -> Address {
    Address::from_word(keccak256(index.to_be_bytes()))
}

pub struct World {
    pub chain: Anvil,
    pub validators: Validators,
    pub terms: Terms,
    pub vault: Address,
}

impl World {
    pub async fn start(funds: U256) -> Self {
        let (chain, validators) = (Anvil::start().await, Validators::new(4));
        let terms = Terms {
            verifier: chain.dev.deploy_verifier(NETWORK, &validators.set).await.unwrap(),
            epochSecs: 3600,
            projectId: chain.project_id,
            token: chain.contracts.token,
            developer: DEVELOPER,
            treasury: TREASURY,
            arbiter: ARBITER,
        };
        let vault = chain.dev.deploy_vault(terms.clone()).await.unwrap();
        let world = Self { chain, validators, terms, vault };
        world.fund(funds).await;
        world
    }

    pub async fn fund(&self, amount: U256) {
        self.chain.settle(&[self.chain.dev.mint(&self.chain.contracts, self.vault, amount).await.unwrap()]).await;
    }

    pub fn views(&self) -> Vault<'_> {
        Vault::new(&self.chain.rpc, self.vault)
    }

    /// Pays 10 NECTA: 1, 2 and 4 to three miners, 2 to the developer and 1 to the treasury.
    pub fn rewards(&self, epoch: u64) -> Rewards {
        self.paying(epoch, &[necta(1), necta(2), necta(4)], necta(2), necta(1))
    }

    pub fn paying(&self, epoch: u64, amounts: &[U256], developer: U256, treasury: U256) -> Rewards {
        let row = |(index, &amount)| Payment { amount: Amount(amount), miner: miner(index), units: 1 };
        let rows: Vec<_> = amounts.iter().enumerate().map(row).collect();
        let miners: U256 = amounts.iter().sum();
        Rewards {
            chain_id: CHAIN_ID,
            consensus_hash: word(0xc1),
            epoch_secs: EpochLength::HOUR,
            merkle_root: reward_tree(self.terms.projectId, epoch, rows.iter().map(|row| (row.miner, row.amount)))
                .root(),
            project_id: self.terms.projectId,
            reward_model: RewardModel::PerUnit,
            reward_token: self.terms.token,
            round: epoch,
            totals: Totals {
                developer: Amount(developer),
                gross: Amount(miners + developer + treasury),
                miner: Amount(miners),
                treasury: Amount(treasury),
                units: rows.len() as u64,
            },
            compute_units: rows,
            v: Version,
            vault_address: self.vault,
        }
    }

    pub fn certify(&self, rewards: &Rewards) -> Certificate {
        self.validators.certify(&[rewards_claim(rewards), claim(Kind::Reputation, GENESIS, 0)])
    }

    pub fn settle_call(&self, rewards: &Rewards) -> settleCall {
        settle_call(&rewards.canonical(), &self.certify(rewards)).unwrap()
    }

    pub async fn run(&self, call: &impl SolCall) {
        self.chain.run(STRANGER, self.vault, call).await;
    }

    pub async fn refuses(&self, call: &impl SolCall, error: &str) {
        self.chain.refuses(STRANGER, self.vault, call, error).await;
    }
}

impl Anvil {
    pub async fn ask(&self, method: &'static str, params: Value) -> Value {
        self.rpc.request(method, params).await.unwrap()
    }

    /// The gas of the last block.
    pub async fn gas_used(&self) -> u64 {
        let block = self.ask("eth_getBlockByNumber", json!(["latest", false])).await;
        serde_json::from_value::<U64>(block["gasUsed"].clone()).unwrap().to()
    }

    /// Mines the call. Returns its gas without the 21,000 and the calldata's, then with them.
    pub async fn gas_of(&self, to: Address, call: &impl SolCall) -> (u64, u64) {
        self.run(STRANGER, to, call).await;
        let calldata: u64 = call.abi_encode().iter().map(|&byte| if byte == 0 { 4 } else { 16 }).sum();
        let total = self.gas_used().await;
        (total - 21_000 - calldata, total)
    }

    /// Returns the code that was there.
    pub async fn replace_code(&self, address: Address, code: Bytes) -> Bytes {
        let before = self.rpc.request("eth_getCode", (address, "latest")).await.unwrap();
        self.ask("anvil_setCode", json!([address, code])).await;
        before
    }
}
