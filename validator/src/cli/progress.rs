//! Shows long work on standard error: in place on a terminal, and a line now and then in a log.

use std::{
    io::{IsTerminal, Write, stderr},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

/// Work that ends sooner shows nothing.
const FIRST_AFTER: Duration = Duration::from_millis(200);
const ON_TERMINAL: Duration = Duration::from_millis(100);
const IN_LOG: Duration = Duration::from_secs(2);
const ERASE_LINE: &str = "\r\x1b[K";

pub struct Progress {
    next_at: Mutex<Instant>,
}

impl Progress {
    pub fn new() -> Self {
        Self { next_at: Mutex::new(Instant::now() + FIRST_AFTER) }
    }

    pub fn show(&self, done: u64, total: u64, what: impl FnOnce() -> String) {
        let Some(mut next_at) = self.next_at.try_lock().filter(|next_at| Instant::now() >= **next_at) else { return };
        if done >= total {
            return Self::clear();
        }
        let percent = u128::from(done) * 100 / u128::from(total);
        let (start, end, pause) =
            if stderr().is_terminal() { (ERASE_LINE, "", ON_TERMINAL) } else { ("", "\n", IN_LOG) };
        let _ = write!(stderr(), "{start}{percent:>3}% {}{end}", what());
        *next_at = Instant::now() + pause;
    }

    /// Frees the terminal's line for what comes next.
    pub fn clear() {
        if stderr().is_terminal() {
            let _ = write!(stderr(), "{ERASE_LINE}");
        }
    }
}

/// A closed standard error is no reason to stop.
pub fn note(text: impl std::fmt::Display) {
    let _ = writeln!(stderr(), "{text}");
}
