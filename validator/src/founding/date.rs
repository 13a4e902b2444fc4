//! UTC days, on whose midnights validator sets change.

use std::{fmt, str::FromStr};

const DAY_SECS: u64 = 86_400;
const FIRST_YEAR: u64 = 1970;
/// Every 400 years have this many days.
const CYCLE_DAYS: u64 = 146_097;

/// Days since 1970-01-01, written as in `2027-03-01`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(u64);

impl Day {
    pub fn of(time: u64) -> Self {
        Self(time / DAY_SECS)
    }

    /// The first whose midnight is not before `time`.
    pub fn starting_from(time: u64) -> Self {
        Self(time.div_ceil(DAY_SECS))
    }

    pub fn midnight(self) -> u64 {
        self.0.saturating_mul(DAY_SECS)
    }
}

/// Each month of the 400 years from 1970, as its year, its number and its length.
fn months() -> impl Iterator<Item = (u64, u64, u64)> {
    (FIRST_YEAR..FIRST_YEAR + 400).flat_map(|year| {
        let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let lengths = [31, 28 + u64::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        (1..).zip(lengths).map(move |(month, length)| (year, month, length))
    })
}

impl fmt::Display for Day {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (cycles, mut day) = (self.0 / CYCLE_DAYS, self.0 % CYCLE_DAYS);
        for (year, month, length) in months() {
            if day < length {
                return write!(formatter, "{}-{month:02}-{:02}", year + 400 * cycles, day + 1);
            }
            day -= length;
        }
        Ok(())
    }
}

impl FromStr for Day {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let numbers: Vec<u64> = text.trim().split('-').map(|part| part.parse().ok()).collect::<Option<_>>()?;
            let [year, month, day] = numbers[..] else { return None };
            let is_named = |&(y, m, _): &(u64, u64, u64)| (y, m) == (year, month);
            let before: u64 = months().take_while(|other| !is_named(other)).map(|(_, _, length)| length).sum();
            (1..=months().find(is_named)?.2).contains(&day).then(|| Self(before + day - 1))
        };
        parse().ok_or("a day is written as YYYY-MM-DD, in UTC")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_are_those_of_the_calendar() {
        for (text, midnight) in [("1970-01-01", 0), ("2028-02-29", 1_835_395_200), ("2100-03-01", 4_107_542_400)] {
            assert_eq!(text.parse().map(Day::midnight), Ok(midnight));
            assert_eq!(Day::of(midnight + DAY_SECS - 1).to_string(), text);
        }
        for text in ["2027-02-29", "2100-02-29", "2027-13-01", "2027-01-00", "01-03-2027", "2027-01", ""] {
            assert!(text.parse::<Day>().is_err(), "{text}");
        }
        assert_eq!((Day::starting_from(DAY_SECS), Day::starting_from(DAY_SECS + 1)), (Day(1), Day(2)));
    }
}
