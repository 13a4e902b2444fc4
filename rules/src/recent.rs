//! A map that forgets its oldest keys, so that no sender can make it grow.

use std::collections::BTreeMap;

#[derive(Debug, Clone)]
pub struct Recent<K, V> {
    capacity: usize,
    /// Each with its place in `order`.
    entries: BTreeMap<K, (u64, V)>,
    order: BTreeMap<u64, K>,
}

impl<K: Ord + Copy, V> Recent<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, entries: BTreeMap::new(), order: BTreeMap::new() }
    }

    /// Keeps the first value for a key, and says whether this was it.
    pub fn insert(&mut self, key: K, value: V) -> bool {
        if self.entries.contains_key(&key) {
            return false;
        }
        let place = self.order.last_key_value().map_or(0, |(newest, _)| newest + 1);
        self.order.insert(place, key);
        self.entries.insert(key, (place, value));
        if self.order.len() > self.capacity
            && let Some((_, oldest)) = self.order.pop_first()
        {
            self.entries.remove(&oldest);
        }
        true
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.entries.get(key).map(|(_, value)| value)
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn pop_oldest_if(&mut self, is_done: impl FnOnce(&V) -> bool) -> Option<V> {
        let (_, &oldest) = self.order.first_key_value()?;
        self.get(&oldest).is_some_and(is_done).then(|| self.remove(&oldest))?
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &K> {
        self.order.values().rev()
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let (place, value) = self.entries.remove(key)?;
        self.order.remove(&place);
        Some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::Recent;

    #[test]
    fn a_removed_key_frees_its_room_and_returns_as_the_newest() {
        let mut recent = Recent::new(2);
        let held = |recent: &Recent<char, ()>| String::from_iter(('a'..='d').filter(|key| recent.get(key).is_some()));
        assert!(recent.insert('a', ()) && recent.insert('b', ()) && !recent.insert('a', ()));
        recent.remove(&'b');
        recent.insert('c', ());
        assert_eq!(held(&recent), "ac");
        recent.remove(&'a');
        recent.insert('a', ());
        recent.insert('d', ());
        assert_eq!(held(&recent), "ad");
    }
}
