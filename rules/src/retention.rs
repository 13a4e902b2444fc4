//! How long a validator keeps an epoch.

use crate::necter::params::PARAMS;

const DAY: u64 = 86_400;
/// Evidence can lead to a slash until a day after its epoch's end.
const DAYS_TO_ACCUSE: u64 = 1;
/// For someone who was slashed to export and audit the round once the window has closed.
const DAYS_TO_ACT: u64 = 2;

/// Whole days of chain time, from an epoch's end. It always covers the longest dispute that any project may allow.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retention(u64);

impl Retention {
    pub const DEFAULT_DAYS: u64 = 30;
    pub const FEWEST_DAYS: u64 = DAYS_TO_ACCUSE + PARAMS.dispute_window_secs_max.div_ceil(DAY) + DAYS_TO_ACT;

    pub fn days(days: u64) -> Option<Self> {
        (days >= Self::FEWEST_DAYS).then_some(Self(days))
    }

    /// Epochs that start before it may go. It is a UTC midnight, so they have ended by then, whatever their length.
    ///
    /// Nothing undoes pruning, so neither our endpoint's `head` nor the latest `certified` time can move it alone.
    pub fn horizon(self, head: u64, certified: u64) -> u64 {
        (head.min(certified) / DAY).saturating_sub(self.0) * DAY
    }
}

#[cfg(test)]
mod tests {
    use super::{DAY, Retention};

    #[test]
    fn nothing_goes_within_ten_days_of_its_end_whatever_one_source_says() {
        assert_eq!(Retention::days(9), None);
        let (ten, now) = (Retention::days(10).unwrap(), 100 * DAY);
        assert_eq!([ten.horizon(now - 1, now), ten.horizon(now, now)], [89 * DAY, 90 * DAY]);
        assert_eq!([ten.horizon(u64::MAX, now), ten.horizon(now, u64::MAX)], [90 * DAY; 2]);
        assert_eq!(Retention::days(u64::MAX).unwrap().horizon(u64::MAX, u64::MAX), 0);
    }
}
