//! Finds the blocks around a time. Timestamps never fall, and nothing else is assumed: they may repeat or jump.

use std::collections::VecDeque;

use quorate_rules::blocks::{Block, Boundary};

use crate::{ChainError, Rpc};

const MAX_REMEMBERED: usize = 1024;

/// Those found most recently, newest first.
#[derive(Default)]
pub(super) struct Boundaries(VecDeque<Boundary>);

impl Boundaries {
    pub async fn locate(&mut self, rpc: &Rpc, head: Block, time: u64) -> Result<Option<Boundary>, ChainError> {
        let spans_time = |known: &Boundary| {
            known.before.timestamp < time && time <= known.after.timestamp && known.after.number <= head.number
        };
        if let Some(index) = self.0.iter().position(spans_time) {
            let known = self.0[index];
            // The later block's hash covers the earlier one.
            if rpc.is_canonical(known.after.into()).await? {
                return Ok(Some(known));
            }
            self.0.remove(index);
        }
        let found = rpc.boundary(head.number, time).await?;
        if let Some(boundary) = found {
            self.0.push_front(boundary);
            self.0.truncate(MAX_REMEMBERED);
        }
        Ok(found)
    }
}

impl Rpc {
    /// The blocks around `time`; `None` if that head is before it.
    ///
    /// Steps back from the head in doubling strides, since most times are recent, and then bisects.
    pub async fn boundary(&self, head_number: u64, time: u64) -> Result<Option<Boundary>, ChainError> {
        let mut after = self.known_header(head_number).await?;
        if after.block.timestamp < time {
            return Ok(None);
        }
        let mut before: Option<Block> = None;
        let mut stride = 1u64;
        loop {
            let number = match before {
                None if after.block.number == 0 => return Err(ChainError::BeforeGenesis { time }),
                None => after.block.number.saturating_sub(stride),
                Some(before) if after.block.number - before.number > 1 => before.number.midpoint(after.block.number),
                Some(before) if after.parent_hash == before.hash => {
                    return Ok(Some(Boundary { before, after: after.block }));
                }
                Some(before) => return Err(ChainError::Reorganized { endpoint: self.origin(), number: before.number }),
            };
            let header = self.known_header(number).await?;
            if header.block.timestamp < time {
                before = Some(header.block);
            } else {
                after = header;
            }
            stride = stride.saturating_mul(2);
        }
    }
}
