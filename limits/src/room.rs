//! A fixed number of places for connections from anyone.
//!
//! A newcomer always gets one, or whoever came first could lock everyone out by doing nothing. It takes that of the
//! least lately active guest from the address that has the most, so a flood from one address displaces only itself.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    net::{IpAddr, Ipv6Addr},
    sync::Arc,
};

use futures::channel::oneshot;
use parking_lot::Mutex;

/// Resolves when a place is taken away.
pub type Evicted = oneshot::Receiver<()>;

pub struct Room {
    places: usize,
    guests: Arc<Mutex<Guests>>,
}

/// Dropping it frees the place.
pub struct Place {
    id: u64,
    guests: Arc<Mutex<Guests>>,
}

#[derive(Default)]
struct Guests {
    /// Counts arrivals and signs of life.
    clock: u64,
    by_id: BTreeMap<u64, Guest>,
}

struct Guest {
    origin: IpAddr,
    active_at: u64,
    _stay: oneshot::Sender<()>,
}

impl Room {
    pub fn new(places: usize) -> Self {
        Self { places, guests: Arc::default() }
    }

    pub fn enter(&self, address: IpAddr) -> (Place, Evicted) {
        let (mut guests, (_stay, evicted)) = (self.guests.lock(), oneshot::channel());
        let id = guests.tick();
        guests.by_id.insert(id, Guest { origin: origin(address), active_at: id, _stay });
        if guests.by_id.len() > self.places {
            guests.evict();
        }
        (Place { id, guests: self.guests.clone() }, evicted)
    }
}

impl Guests {
    fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    fn evict(&mut self) {
        let mut held = BTreeMap::<IpAddr, usize>::new();
        self.by_id.values().for_each(|guest| *held.entry(guest.origin).or_default() += 1);
        let first_to_go = self.by_id.iter().min_by_key(|(_, guest)| (Reverse(held[&guest.origin]), guest.active_at));
        if let Some((&id, _)) = first_to_go {
            self.by_id.remove(&id);
        }
    }
}

impl Place {
    pub fn note_activity(&self) {
        let mut guests = self.guests.lock();
        let now = guests.tick();
        guests.by_id.entry(self.id).and_modify(|guest| guest.active_at = now);
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.guests.lock().by_id.remove(&self.id);
    }
}

/// One IPv6 host commonly has a whole /64.
fn origin(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        v4 => v4,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn staying(guests: &mut [(Place, Evicted)]) -> Vec<usize> {
        (0..guests.len()).filter(|&index| guests[index].1.try_recv().is_ok()).collect()
    }

    #[test]
    fn a_flood_from_one_address_displaces_only_itself() {
        for flood in [|_| "::ffff:192.0.2.9".to_string(), |host: usize| format!("2001:db8::{host:x}")] {
            let room = Room::new(4);
            let addresses = ["192.0.2.1".into(), "2001:db8:1::1".into()].into_iter().chain((2..50).map(flood));
            let mut guests: Vec<_> = addresses.map(|address: String| room.enter(address.parse().unwrap())).collect();
            assert_eq!(staying(&mut guests), [0, 1, 48, 49]);
        }
    }

    #[test]
    fn the_least_lately_active_goes_first_and_a_place_that_is_left_is_free() {
        let (room, address) = (Room::new(3), IpAddr::from([127, 0, 0, 1]));
        let mut guests = Vec::from([(); 3].map(|()| room.enter(address)));
        guests[0].0.note_activity();
        drop(guests.pop());
        guests.push(room.enter(address));
        assert_eq!(staying(&mut guests), [0, 1, 2]);
        guests.push(room.enter(address));
        assert_eq!(staying(&mut guests), [0, 2, 3]);
    }
}
