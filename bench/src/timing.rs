//! Best-of-N wall time. Other work on the machine only ever adds time, so the best run is the truest.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

/// What a piece of work gave, and the least time that it took.
pub struct Timed<T> {
    pub result: T,
    pub time: Duration,
}

pub fn once<T>(work: impl FnOnce() -> T) -> Timed<T> {
    let start = Instant::now();
    let result = black_box(black_box(work)());
    Timed { time: start.elapsed(), result }
}

pub fn best_of<T>(runs: usize, mut work: impl FnMut() -> T) -> Timed<T> {
    (1..runs).fold(once(&mut work), |best, _| best.or_faster(once(&mut work)))
}

/// Runs the two in turn, so that a busy spell slows both.
pub fn side_by_side<A, B>(
    runs: usize,
    mut ours: impl FnMut() -> A,
    mut baseline: impl FnMut() -> B,
) -> (Timed<A>, Timed<B>) {
    let mut both = || (once(&mut ours), once(&mut baseline));
    (1..runs).fold(both(), |best, _| {
        let next = both();
        (best.0.or_faster(next.0), best.1.or_faster(next.1))
    })
}

impl<T> Timed<T> {
    fn or_faster(self, other: Self) -> Self {
        if other.time < self.time { other } else { self }
    }
}
