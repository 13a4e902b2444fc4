//! Quorate's protocol logic. Nothing here reads a clock, a socket or a disk, so the node and the simulator run the
//! same code.

pub mod blocks;
pub mod necter;
