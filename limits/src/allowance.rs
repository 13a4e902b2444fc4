//! A token bucket, with the time passed in.

use std::time::{Duration, Instant};

#[derive(Debug, Clone, Copy)]
pub struct Rate {
    pub per_second: u32,
    pub burst: u32,
}

impl Rate {
    /// One of so many equal shares.
    pub fn divided(self, shares: u32) -> Self {
        let share = |whole: u32| (whole / shares.max(1)).max(1);
        Self { per_second: share(self.per_second), burst: share(self.burst) }
    }
}

/// It starts full.
#[derive(Debug, Default)]
pub struct Allowance {
    full_at: Option<Instant>,
}

impl Allowance {
    /// Spends nothing if too little is left.
    #[must_use]
    pub fn spend(&mut self, now: Instant, rate: Rate, cost: u32) -> bool {
        let time_to_earn = |tokens| Duration::from_secs(1) / rate.per_second * tokens;
        let full_at = self.full_at.map_or(now, |at| at.max(now)) + time_to_earn(cost);
        let is_covered = full_at <= now + time_to_earn(rate.burst);
        if is_covered {
            self.full_at = Some(full_at);
        }
        is_covered
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_a_burst_and_then_its_rate_and_saves_up_no_more_than_a_burst() {
        let (rate, start, mut allowance) = (Rate { per_second: 10, burst: 25 }, Instant::now(), Allowance::default());
        let mut granted = |millis, cost| {
            (0..100).filter(|_| allowance.spend(start + Duration::from_millis(millis), rate, cost)).count()
        };
        assert_eq!([granted(0, 1), granted(99, 1), granted(100, 1), granted(1100, 1)], [25, 0, 1, 10]);
        assert_eq!([granted(60_000, 26), granted(60_000, 10), granted(60_000, 1)], [0, 2, 5]);
    }
}
