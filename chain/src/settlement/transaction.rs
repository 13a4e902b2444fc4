//! EIP-1559 transactions and their fees.

use alloy_primitives::{Address, Bytes, U256, keccak256};
use alloy_rlp::Encodable;
use quorate_proto::wallet::Wallet;

const EIP_1559: u8 = 2;
/// geth's pool takes transactions of up to 128 KiB, of which the other fields take under 160 bytes.
pub const MAX_CALLDATA: usize = 128 * 1024 - 160;

/// In wei per gas.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fees {
    pub tip: u128,
    pub max: u128,
}

impl Fees {
    /// Leaves room for the base fee to double.
    pub(super) fn market(base_fee: u128, tip: u128) -> Self {
        Self { tip, max: base_fee.saturating_mul(2).saturating_add(tip) }
    }

    /// Enough to replace a transaction with these fees: geth and reth ask for a tenth more of both.
    pub(super) fn bumped(self) -> Self {
        let bump = |fee: u128| fee.saturating_add(fee / 8 + 1);
        Self { tip: bump(self.tip), max: bump(self.max) }
    }

    /// The next bid against a transaction whose fees are unknown. Eleven of these reach the ceiling.
    pub(super) fn doubled(self, ceiling: u128) -> Self {
        let double = |fee: u128| fee.saturating_mul(2).max(ceiling / 1024 + 1);
        Self { tip: double(self.tip), max: double(self.max) }.capped(ceiling)
    }

    pub(super) fn at_least(self, other: Self) -> Self {
        Self { tip: self.tip.max(other.tip), max: self.max.max(other.max) }
    }

    pub(super) fn capped(self, ceiling: u128) -> Self {
        Self { tip: self.tip.min(ceiling), max: self.max.min(ceiling) }
    }
}

/// A call that sends no ether.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Call {
    pub to: Address,
    pub data: Bytes,
    pub gas: u64,
}

/// Any transaction. With no `to`, it creates a contract.
#[derive(Debug, Clone)]
pub(crate) struct Transaction {
    pub to: Option<Address>,
    pub value: U256,
    pub data: Bytes,
    pub gas: u64,
}

impl From<&Call> for Transaction {
    fn from(call: &Call) -> Self {
        Self { to: Some(call.to), value: U256::ZERO, data: call.data.clone(), gas: call.gas }
    }
}

impl Call {
    /// The bytes for `eth_sendRawTransaction`. Their Keccak is the transaction's hash.
    pub fn sign(&self, wallet: &Wallet, chain_id: u64, nonce: u64, fees: Fees) -> Bytes {
        Transaction::from(self).sign(wallet, chain_id, nonce, fees)
    }
}

impl Transaction {
    pub fn sign(&self, wallet: &Wallet, chain_id: u64, nonce: u64, fees: Fees) -> Bytes {
        let (to, value) = (self.to.as_ref().map_or(&[][..], |to| &to[..]), self.value.to_be_bytes_trimmed_vec());
        let (value, data, access_list) = (&value[..], &self.data[..], Vec::<u64>::new());
        let fields: [&dyn Encodable; 9] =
            [&chain_id, &nonce, &fees.tip, &fees.max, &self.gas, &to, &value, &data, &access_list];
        let signature = wallet.sign_digest(keccak256(envelope(&fields)));
        let y_is_odd = signature[64] == 28;
        let [r, s] = [&signature[..32], &signature[32..64]].map(|n| U256::from_be_slice(n).to_be_bytes_trimmed_vec());
        envelope(&[&fields[..], &[&y_is_odd, &&r[..], &&s[..]]].concat()).into()
    }
}

fn envelope(fields: &[&dyn Encodable]) -> Vec<u8> {
    let mut encoded = vec![EIP_1559];
    alloy_rlp::encode_list::<_, dyn Encodable>(fields, &mut encoded);
    encoded
}
