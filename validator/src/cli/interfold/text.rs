//! Tables, times and large numbers.

use std::fmt;

use alloy_primitives::{B256, U256};
use serde::{Serialize, Serializer};

/// A number of up to 256 bits. In JSON it is a decimal string, which every reader keeps exact.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Count(pub U256);

impl Serialize for Count {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match u64::try_from(self.0) {
            Ok(small) => f.write_str(&grouped(small)),
            Err(_) => write!(f, "{:.3e}", f64::from(self.0)),
        }
    }
}

pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// As in "1 owner" and "2 owners".
pub fn counted(count: impl fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// Enough of a score to see the order.
pub fn short(score: B256) -> String {
    format!("{}…", &score.to_string()[..12])
}

pub fn or_dash(value: Option<impl fmt::Display>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

pub fn utc(time: u64) -> String {
    // Years start in March, which puts the leap day last, and repeat every 400.
    let days = time / 86_400 + 719_468;
    let (era, day_of_era) = (days / 146_097, days % 146_097);
    let year_of_era = (day_of_era - day_of_era / 1_460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
    let day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
    let months = (5 * day_of_year + 2) / 153;
    let (month, day) = ((months + 2) % 12 + 1, day_of_year - (153 * months + 2) / 5 + 1);
    let year = era * 400 + year_of_era + u64::from(month <= 2);
    format!("{year}-{month:02}-{day:02} {:02}:{:02}:{:02} UTC", time / 3_600 % 24, time / 60 % 60, time % 60)
}

/// A heading that starts with `>` aligns its column to the right. No rows give no lines.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Vec<String> {
    let mut rows: Vec<_> = rows.into_iter().collect();
    if !rows.is_empty() {
        rows.insert(0, headings.map(|heading| heading.trim_start_matches('>').into()));
    }
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells =
            row.iter().zip(widths).zip(headings).map(|((cell, width), heading)| match heading.starts_with('>') {
                true => format!("  {cell:>width$}"),
                false => format!("  {cell:<width$}"),
            });
        cells.collect::<String>().trim_end().into()
    };
    rows.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::utc;

    #[test]
    fn dates_follow_the_leap_years() {
        assert_eq!(utc(0), "1970-01-01 00:00:00 UTC");
        assert_eq!(utc(951_868_799), "2000-02-29 23:59:59 UTC");
        assert_eq!(utc(4_107_542_400), "2100-03-01 00:00:00 UTC");
    }
}
