//! One attempt at a time, with a growing pause after each failure.

use crate::Millis;

const FIRST_PAUSE: Millis = 100;
const LONGEST_PAUSE: Millis = 4_000;

#[derive(Debug, Clone, Default)]
pub(super) struct Retry {
    running: bool,
    due: Millis,
    pause: Millis,
}

impl Retry {
    /// Starts an attempt if one is due, and says whether it did.
    pub fn start(&mut self, now: Millis) -> bool {
        let starts = !self.running && self.due <= now;
        self.running |= starts;
        starts
    }

    /// Since when an attempt has been due, if one is. Taking the longest overdue first starves nobody.
    pub fn due_since(&self, now: Millis) -> Option<Millis> {
        (!self.running && self.due <= now).then_some(self.due)
    }

    pub fn succeeded(&mut self) {
        *self = Self::default();
    }

    /// One step of an attempt is done. The next may start at once, and its failure still lengthens the pause.
    pub fn progressed(&mut self) {
        self.running = false;
    }

    pub fn failed(&mut self, now: Millis) {
        self.failed_for_up_to(now, LONGEST_PAUSE);
    }

    pub fn failed_for_up_to(&mut self, now: Millis, longest_pause: Millis) {
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, longest_pause);
        (self.running, self.due) = (false, now + self.pause);
    }

    /// What the last attempt lacked has arrived.
    pub fn hurry(&mut self) {
        (self.due, self.pause) = (0, 0);
    }
}
