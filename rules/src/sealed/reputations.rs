//! A project's reputation table. Its form is ours: Necter publishes the formula alone.

use std::collections::BTreeMap;

use alloy_primitives::B256;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::necter::{canon::Canonical, params::PARAMS, reputation::Conduct};

/// By subscription. It leaves out those with the initial reputation.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reputations(pub BTreeMap<B256, u64>);

#[derive(Serialize, Deserialize)]
struct Row {
    reputation: u64,
    subscription_id: B256,
}

impl Reputations {
    pub fn of(&self, subscription_id: &B256) -> u64 {
        *self.0.get(subscription_id).unwrap_or(&PARAMS.reputation_initial)
    }

    /// Reads one row of a canonical table, without parsing the others.
    pub fn look_up(table: &[u8], subscription_id: B256) -> u64 {
        let row = std::str::from_utf8(table).ok().and_then(|table| {
            let before = &table[..table.find(&format!(r#","subscription_id":"{subscription_id}""#))?];
            before.rsplit(':').next()?.parse().ok()
        });
        row.unwrap_or(PARAMS.reputation_initial)
    }

    pub fn apply(&mut self, subscription_id: B256, conduct: &Conduct) {
        match conduct.next_reputation(self.of(&subscription_id)) {
            next if next == PARAMS.reputation_initial => self.0.remove(&subscription_id),
            next => self.0.insert(subscription_id, next),
        };
    }
}

impl Canonical for Reputations {}

impl Serialize for Reputations {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(|(&subscription_id, &reputation)| Row { reputation, subscription_id }))
    }
}

impl<'de> Deserialize<'de> for Reputations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let rows = Vec::<Row>::deserialize(deserializer)?;
        Ok(Self(rows.into_iter().map(|row| (row.subscription_id, row.reputation)).collect()))
    }
}
