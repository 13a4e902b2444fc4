//! Tables behind a write-ahead log, as in RocksDB. A write reads back at once and outlives its process, but a power cut
//! may undo the latest writes, back to the last sync.

use std::{collections::BTreeMap, ops::Deref};

use rand::RngExt;

use crate::sim::Rng;

type Table<T, K, V> = fn(&mut T) -> &mut BTreeMap<K, V>;
type Undo<T> = Box<dyn FnOnce(&mut T)>;

#[derive(Default)]
pub struct Disk<T> {
    tables: T,
    /// How to undo each change, oldest first.
    unsynced: Vec<Undo<T>>,
    /// Where in `unsynced` each write begins.
    writes: Vec<usize>,
}

impl<T> Deref for Disk<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.tables
    }
}

impl<T: 'static> Disk<T> {
    /// The changes from here to the next call stand or fall together.
    pub fn write(&mut self) -> &mut Self {
        self.writes.push(self.unsynced.len());
        self
    }

    pub fn put<K: Ord + Copy + 'static, V: 'static>(&mut self, table: Table<T, K, V>, key: K, value: V) -> &mut Self {
        let old = table(&mut self.tables).insert(key, value);
        self.remember(table, key, old)
    }

    pub fn delete<K: Ord + Copy + 'static, V: 'static>(&mut self, table: Table<T, K, V>, key: K) -> &mut Self {
        let old = table(&mut self.tables).remove(&key);
        self.remember(table, key, old)
    }

    pub fn sync(&mut self) {
        self.unsynced.clear();
        self.writes.clear();
    }

    /// Says whether any write was lost.
    pub fn cut_power(&mut self, rng: &mut Rng) -> bool {
        let kept = self.writes.get(rng.random_range(0..=self.writes.len())).map_or(self.unsynced.len(), |&from| from);
        let lost = self.unsynced.split_off(kept);
        self.sync();
        lost.into_iter().rev().map(|undo| undo(&mut self.tables)).count() > 0
    }

    fn remember<K: Ord + 'static, V: 'static>(&mut self, table: Table<T, K, V>, key: K, old: Option<V>) -> &mut Self {
        self.unsynced.push(Box::new(move |tables| match old {
            Some(old) => drop(table(tables).insert(key, old)),
            None => drop(table(tables).remove(&key)),
        }));
        self
    }
}
