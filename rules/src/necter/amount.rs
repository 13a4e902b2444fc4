//! Token amounts, which JSON carries as decimal strings of wei.

use std::{fmt, str::FromStr};

use alloy_primitives::{U256, U512, utils::format_ether};
use serde::{Deserialize, Serialize, Serializer};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Amount(pub U256);

impl Amount {
    pub const ZERO: Self = Self(U256::ZERO);

    pub const fn wei(wei: u128) -> Self {
        Self(U256::from_limbs([wei as u64, (wei >> 64) as u64, 0, 0]))
    }

    /// Whole tokens of 18 decimals.
    pub const fn tokens(tokens: u64) -> Self {
        Self::wei(tokens as u128 * 10_u128.pow(18))
    }

    /// `self × part / whole`, rounded down, with no overflow in between. A share of nothing is zero.
    pub fn share(self, part: u64, whole: u64) -> Self {
        let share = (U512::from(self.0) * U512::from(part)).checked_div(U512::from(whole));
        Self(share.unwrap_or_default().saturating_to())
    }

    /// For people, as in "7.5 NECTA".
    pub fn in_necta(self) -> String {
        format!("{} NECTA", format_ether(self.0).trim_end_matches('0').trim_end_matches('.'))
    }

    pub fn basis_points(self, bp: u64) -> Self {
        self.share(bp, 10_000)
    }
}

impl FromStr for Amount {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let amount = is_decimal(text, 78).then(|| U256::from_str_radix(text, 10).ok()).flatten();
        amount.map(Self).ok_or_else(|| "an amount is a decimal below 2^256, with no sign or leading zero".into())
    }
}

impl TryFrom<String> for Amount {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

fn is_decimal(text: &str, max_digits: usize) -> bool {
    (1..=max_digits).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_digit())
        && (text == "0" || !text.starts_with('0'))
}
