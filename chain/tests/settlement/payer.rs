//! A validator's wallet and settler, stepped by hand.

use alloy_primitives::{Bytes, U64, U256};
use quorate_chain::settlement::{Call, Fees, Payout, Progress, Sender, Setback, Settler};
use quorate_proto::wallet::Wallet;
use quorate_rules::necter::rewards::Rewards;
use serde_json::json;

use crate::{anvil::*, world::*};

pub const GWEI: u128 = 1_000_000_000;
pub const CEILING: u128 = 100 * GWEI;
pub const CONFIRMATIONS: u64 = 4;

pub struct Payer<'a> {
    world: &'a World,
    pub wallet: Wallet,
    settler: Settler,
}

impl<'a> Payer<'a> {
    /// Its wallet holds one ether.
    pub async fn new(world: &'a World, secret: u64) -> Self {
        let wallet = Wallet::from_secret(word(secret)).unwrap();
        world.chain.dev.set_ether(wallet.address(), necta(1)).await.unwrap();
        Self { world, settler: Settler::new(Sender::new(wallet.clone(), CHAIN_ID, CEILING), CONFIRMATIONS), wallet }
    }

    pub async fn look(&mut self, rewards: &Rewards, is_our_turn: bool) -> Result<Progress, Setback> {
        let payout = Payout::new(rewards.clone(), &self.world.certify(rewards))?;
        self.settler.advance(&self.world.chain.rpc, self.world.chain.head().await, &payout, is_our_turn).await
    }

    /// Looks, on its turn.
    pub async fn step(&mut self, rewards: &Rewards) -> Progress {
        self.look(rewards, true).await.unwrap()
    }

    pub async fn setback(&mut self, rewards: &Rewards) -> Setback {
        self.look(rewards, true).await.unwrap_err()
    }

    /// Sends, and sees it mined in the next block.
    pub async fn settles(&mut self, rewards: &Rewards) {
        assert_eq!(self.step(rewards).await, Progress::Sent);
        self.world.chain.mine(1).await;
        assert_eq!(self.step(rewards).await, Progress::Confirming);
    }

    /// How many of its transactions are mined.
    pub async fn mined(&self) -> u64 {
        let count =
            self.world.chain.rpc.request::<_, U64>("eth_getTransactionCount", (self.wallet.address(), "latest"));
        count.await.unwrap().to()
    }

    /// Leaves a transaction in the pool that the settler knows nothing of.
    pub async fn leave(&self, fees: Fees) {
        let call = Call { to: STRANGER, data: Bytes::new(), gas: 21_000 };
        let signed = call.sign(&self.wallet, CHAIN_ID, self.mined().await, fees);
        self.world.chain.ask("eth_sendRawTransaction", json!([signed])).await;
    }
}

impl World {
    /// A low limit keeps a transaction in the pool. anvil drops one that it leaves out for its fee.
    pub async fn limit_blocks_to(&self, gas: u64) {
        self.chain.ask("evm_setBlockGasLimit", json!([U256::from(gas)])).await;
    }

    pub async fn pooled(&self) -> u64 {
        serde_json::from_value::<U64>(self.chain.ask("txpool_status", json!([])).await["pending"].take()).unwrap().to()
    }

    pub async fn mine_at_base_fee(&self, base_fee: u128) {
        self.chain.ask("anvil_setNextBlockBaseFeePerGas", json!([U256::from(base_fee)])).await;
        self.chain.mine(1).await;
    }
}
