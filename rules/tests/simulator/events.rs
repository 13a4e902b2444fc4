//! What is yet to happen, in order of time and then of scheduling.

use std::{cmp::Reverse, collections::BinaryHeap};

use quorate_proto::Attestation;
use quorate_rules::{
    Millis,
    duties::{Action, Input},
};

pub enum Event {
    Tick,
    Heard { to: u32, set_id: u64, attestation: Attestation },
    Perform { me: u32, life: u32, action: Action },
    Answer { me: u32, life: u32, input: Input },
    Restart(u32),
}

/// Events are large, so the heap moves only their places.
#[derive(Default)]
pub struct Events {
    due: BinaryHeap<Reverse<(Millis, u32, u32)>>,
    places: Vec<Option<Event>>,
    free: Vec<u32>,
    scheduled: u32,
}

impl Events {
    pub fn push(&mut self, at: Millis, event: Event) {
        let place = self.free.pop().unwrap_or_else(|| {
            self.places.push(None);
            self.places.len() as u32 - 1
        });
        self.places[place as usize] = Some(event);
        self.scheduled += 1;
        self.due.push(Reverse((at, self.scheduled, place)));
    }

    pub fn pop_until(&mut self, end: Millis) -> Option<(Millis, Event)> {
        self.due.peek().filter(|Reverse((at, ..))| *at <= end)?;
        let Reverse((at, _, place)) = self.due.pop()?;
        self.free.push(place);
        Some((at, self.places[place as usize].take()?))
    }

    pub fn postpone(&mut self, span: Millis) {
        self.due = self.due.drain().map(|Reverse((at, order, place))| Reverse((at + span, order, place))).collect();
    }

    pub fn iter(&self) -> impl Iterator<Item = &Event> {
        self.places.iter().flatten()
    }
}
