//! Reads an Interfold deployment. [`InterfoldFollower`] is the way in.

pub mod calls;
pub mod decode;
pub mod dev;
mod follower;
pub mod stand_ins;

pub use follower::{InterfoldFollower, Progress, Synced};
