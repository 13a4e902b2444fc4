//! The wait that a new or newly sold operator serves before it may be drawn.

use serde::{Deserialize, Serialize};

/// The default admits everyone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AdmissionPolicy {
    pub cooldown_enabled: bool,
    pub cooldown: u64,
    /// A pause freezes the pool as it was at `pause_time`, under the cooldown of that time.
    pub paused: bool,
    pub pause_time: u64,
    pub pause_cooldown_enabled: bool,
    pub pause_cooldown: u64,
}

impl AdmissionPolicy {
    /// `since` is when the operator's wait began, or 0 if it has none.
    pub fn admits(&self, since: u64, time: u64, active_at_pause: bool) -> bool {
        let (edge, enabled, wait) = match self.paused {
            true if !active_at_pause => return false,
            true => (self.pause_time, self.pause_cooldown_enabled, self.pause_cooldown),
            false => (time, self.cooldown_enabled, self.cooldown),
        };
        since <= edge && (since == 0 || !enabled || edge - since >= wait)
    }
}
