//! Changes bonds on both sides of a beacon time, so that every snapshot tests where the line is drawn.

use alloy_primitives::{Address, B256, U256};
use anyhow::Result;
use quorate_chain::{contracts::Staking, dev::Intent};
use quorate_rules::necter::amount::Amount;
use rand::seq::SliceRandom;

use super::Driver;
use crate::{layout::random_address, sample};

/// Enough to choose from, however many miners there are.
const LOOKED_AT: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    TopUp(Amount),
    Payout(Address),
    Unbond,
    /// Withdraws a released bond and bonds the minimum again.
    Return,
}

#[derive(Debug, Clone, Copy)]
pub struct Churned {
    pub miner: usize,
    pub subscription_id: B256,
    pub change: Change,
    /// In the beacon block, so it counts in this snapshot; otherwise in the block after it.
    pub counts: bool,
}

impl Driver<'_> {
    /// Mines the beacon block one second before `beacon_time`, and the next one at that time.
    pub(super) async fn churn(&self, beacon_time: u64) -> Result<Vec<Churned>> {
        let (chain, contracts, project_id) = (&self.net.chain, &self.net.description.contracts, self.project_id);
        let miners = self.net.miner_keys()?;
        let mut order: Vec<_> = (0..miners.len()).collect();
        order.shuffle(&mut rand::rng());
        order.truncate(if self.churns { LOOKED_AT } else { 0 });
        let (mut active, mut plan) = (Vec::new(), Vec::new());
        for &miner in &order {
            let view = Staking::subscriptionsCall { subscriptionId: miners[miner].subscription_id(project_id)? };
            let bond = chain.rpc().call(contracts.staking, &view).await?;
            match bond.releaseAt {
                0 if bond.jailed => plan.push((miner, Change::TopUp(sample::MIN_COLLATERAL), true)),
                0 if !bond.collateral.is_zero() => active.push(miner),
                1.. if bond.releaseAt < beacon_time && bond.pendingSlashes == 0 => {
                    plan.push((miner, Change::Return, true))
                }
                _ => {}
            }
        }
        // Enough stay bonded for a full committee and its backups.
        let spare = active.len().saturating_sub((order.len() * 2 / 3).max(8));
        let changes = [true, false].into_iter().zip(1..).flat_map(|(counts, nth)| {
            let changes = [Change::TopUp(Amount::tokens(rand::random_range(1..=20))), Change::Payout(random_address())];
            changes.into_iter().chain((spare >= nth).then_some(Change::Unbond)).map(move |change| (change, counts))
        });
        plan.extend(active.iter().cycle().zip(changes).map(|(&miner, (change, counts))| (miner, change, counts)));

        let mut churned = Vec::new();
        for (counts, time) in [(true, beacon_time - 1), (false, beacon_time)] {
            let mut transactions = Vec::new();
            for &(miner, change, _) in plan.iter().filter(|planned| planned.2 == counts) {
                let (keys, subscription_id) = (&miners[miner], miners[miner].subscription_id(project_id)?);
                let bond = |amount: U256| Intent::Bond { project_id, node_key: keys.node_key().public_key(), amount };
                let intents = match change {
                    Change::TopUp(amount) => vec![bond(amount.0)],
                    Change::Payout(payout) => vec![Intent::SetPayout { subscription_id, payout }],
                    Change::Unbond => vec![Intent::Unbond { subscription_id }],
                    Change::Return => vec![Intent::Withdraw { subscription_id }, bond(sample::MIN_COLLATERAL.0)],
                };
                for intent in intents {
                    transactions.push(chain.relay(contracts, &keys.owner()?, intent).await?);
                }
                churned.push(Churned { miner, subscription_id, change, counts });
            }
            chain.mine_at(time).await?;
            chain.confirm(&transactions).await?;
        }
        Ok(churned)
    }
}
