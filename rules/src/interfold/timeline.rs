//! A value with its history.

use super::Moment;

/// Interfold reads some values by position in the log, and others by timestamp alone.
#[derive(Debug, Clone, Copy)]
pub(super) enum When {
    At(Moment),
    /// The end of this second.
    Time(u64),
}

#[derive(Debug, Clone)]
pub(super) struct Timeline<T>(Vec<(Moment, T)>);

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> Timeline<T> {
    /// `at` is later than every earlier write.
    pub fn write(&mut self, at: Moment, value: T) {
        self.0.push((at, value));
    }

    pub fn last_write(&self, when: When) -> Option<(Moment, T)> {
        let count = self.0.partition_point(|(at, _)| match when {
            When::At(moment) => *at <= moment,
            When::Time(time) => at.timestamp <= time,
        });
        self.0[..count].last().copied()
    }

    pub fn get(&self, when: When) -> Option<T> {
        self.last_write(when).map(|(_, value)| value)
    }
}
