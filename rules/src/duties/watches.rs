//! Watches for a reorg under a snapshot that we signed.
//!
//! A reorg under an older snapshot also replaces every later block, so a project's newest watch covers its older ones
//! from the moment that they are seen to be on one chain.

use std::collections::BTreeMap;

use super::{Action, Context, Purpose, Query, Watch, retry::Retry};
use crate::blocks::{Block, Boundary};

/// By beacon time, which projects share.
#[derive(Default)]
pub(super) struct Watches(BTreeMap<u64, Watched>);

#[derive(Default)]
struct Watched {
    watches: Vec<Watch>,
    asked_at: Block,
    retry: Retry,
}

impl Watches {
    pub fn resume(stored: Vec<Watch>) -> Self {
        let mut watches = Self::default();
        stored.into_iter().for_each(|watch| watches.0.entry(watch.beacon_time).or_default().watches.push(watch));
        watches
    }

    /// The first block signed for an epoch stays the one watched.
    pub fn add(&mut self, cx: &mut Context, watch: Watch) {
        let watches = &mut self.0.entry(watch.beacon_time).or_default().watches;
        if watches.iter().all(|known| known.epoch != watch.epoch) {
            watches.push(watch);
            cx.actions.push(Action::Watch(watch));
        }
    }

    /// A project that has stopped has no newer watch to cover its last.
    pub fn on_horizon(&mut self, cx: &mut Context) {
        let old = self.0.extract_if(..cx.quorum.horizon(), |_, _| true).flat_map(|(_, watched)| watched.watches);
        cx.actions.extend(old.map(|watch| Action::Unwatch(watch.epoch)));
    }

    pub fn drive(&mut self, cx: &mut Context) {
        for (&time, watched) in &mut self.0 {
            if watched.asked_at != cx.head && watched.retry.start(cx.now) {
                watched.asked_at = cx.head;
                cx.actions.push(Action::Locate(Query { time, purpose: Purpose::Watch }));
            }
        }
    }

    pub fn on_located(&mut self, cx: &mut Context, time: u64, result: Result<Option<Boundary>, String>) {
        let Some(mut watched) = self.0.remove(&time) else { return };
        if let Ok(Some(Boundary { before: now, .. })) = result {
            watched.retry.succeeded();
            watched.watches.retain(|&watch| {
                let mut newer = self.0.range(time..).flat_map(|(_, later)| &later.watches);
                let covered = newer.any(|newer| newer.epoch.project_id == watch.epoch.project_id);
                let replaced = watch.block != now;
                cx.actions.extend(replaced.then_some(Action::Alarm { watch, now }));
                cx.actions.extend((replaced || covered).then_some(Action::Unwatch(watch.epoch)));
                !replaced && !covered
            });
        } else {
            // The chain that we signed on passed the beacon time in its very next block. One that is as high and is
            // still before that time is another fork, not an endpoint that lags.
            let forked = |watch: &mut Watch| {
                cx.head.timestamp < time && cx.head.number >= watch.block.number && cx.head != watch.block
            };
            for watch in watched.watches.extract_if(.., forked) {
                cx.actions.extend([Action::Alarm { watch, now: cx.head }, Action::Unwatch(watch.epoch)]);
            }
            watched.asked_at = Block::default();
            watched.retry.failed(cx.now);
        }
        if !watched.watches.is_empty() {
            self.0.insert(time, watched);
        }
    }
}
