//! Database records that are stored as JSON.

use quorate_storage::{Db, Order, StoreError, Table};
use serde::{Serialize, de::DeserializeOwned};

pub fn json(record: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(record).expect("records have only string keys")
}

pub fn from_json<T: DeserializeOwned>(stored: &[u8]) -> Result<T, StoreError> {
    serde_json::from_slice(stored).map_err(|error| StoreError::Damaged(error.to_string()))
}

pub fn get_json<T: DeserializeOwned>(db: &Db, table: Table, key: impl AsRef<[u8]>) -> Result<Option<T>, StoreError> {
    db.get(table, key)?.map(|stored| from_json(&stored)).transpose()
}

/// The records under `prefix`, ascending by key.
pub fn all_json<T: DeserializeOwned>(db: &Db, table: Table, prefix: &[u8]) -> Result<Vec<T>, StoreError> {
    db.scan(table, prefix, None, Order::Ascending).map(|row| from_json(&row?.1)).collect()
}
