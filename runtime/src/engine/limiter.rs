//! Holds a store to the protocol's limits, and keeps them apart from the host's own.

use wasmtime::{Error, ResourceLimiter, Result};

use crate::limits::{MAX_MEMORY_BYTES, MAX_TABLE_ELEMENTS};

#[derive(Default)]
pub struct Limiter {
    /// Whether the guest has asked for more than the protocol allows.
    pub refused: bool,
}

impl Limiter {
    fn allow(&mut self, desired: usize, limit: usize, declared: Option<usize>) -> Result<bool> {
        let allowed = desired <= limit && declared.is_none_or(|declared| desired <= declared);
        self.refused |= !allowed;
        Ok(allowed)
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, _current: usize, desired: usize, declared: Option<usize>) -> Result<bool> {
        self.allow(desired, MAX_MEMORY_BYTES, declared)
    }

    /// The growth was allowed, so the host is out of memory. Answering -1 would give a receipt that no other node has.
    fn memory_grow_failed(&mut self, error: Error) -> Result<()> {
        Err(error.context("growing the guest's memory"))
    }

    fn table_growing(&mut self, _current: usize, desired: usize, declared: Option<usize>) -> Result<bool> {
        self.allow(desired, MAX_TABLE_ELEMENTS, declared)
    }
}
