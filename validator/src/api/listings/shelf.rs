//! A list that any combination of filters reads without passing over a row.
//!
//! Each row is in exactly one class, and is stored under it by position. A filter picks classes, and their rows are
//! merged. Rows that still change are in memory, since RocksDB would keep a tombstone for each move for scans to wade
//! through.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use alloy_primitives::B256;
use parking_lot::Mutex;
use quorate_proto::field;
use quorate_storage::{Changes, Db, Order, StoreError, Table};
use serde::{Serialize, de::DeserializeOwned};

use crate::records::{from_json, get_json, json};

/// With its position.
pub type Row<T> = Result<(Vec<u8>, T), StoreError>;
type Rows<'a, T> = Box<dyn Iterator<Item = Row<T>> + 'a>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Class {
    pub project_id: B256,
    pub module: B256,
    pub tag: u8,
}

pub struct Shelf<T> {
    db: Arc<Db>,
    table: Table,
    classes: Mutex<Classes>,
    changing: Mutex<BTreeMap<Vec<u8>, T>>,
}

#[derive(Default)]
struct Classes {
    known: BTreeSet<Class>,
    has_stored_ones: bool,
}

impl Class {
    pub fn is_of(&self, project_id: Option<B256>, module: Option<B256>) -> bool {
        project_id.is_none_or(|id| id == self.project_id) && module.is_none_or(|module| module == self.module)
    }

    fn key(&self, position: &[u8]) -> Vec<u8> {
        [self.project_id.as_slice(), self.module.as_slice(), &[self.tag], position].concat()
    }

    fn of(key: &[u8]) -> Result<Self, StoreError> {
        let class = field::<65>("class", &key[..key.len().min(65)])?;
        Ok(Self {
            project_id: B256::from_slice(&class[..32]),
            module: B256::from_slice(&class[32..64]),
            tag: class[64],
        })
    }
}

impl<T: Clone + Serialize + DeserializeOwned + 'static> Shelf<T> {
    pub fn new(db: &Arc<Db>, table: Table) -> Self {
        Self { db: db.clone(), table, classes: Mutex::default(), changing: Mutex::default() }
    }

    pub fn get(&self, class: Class, position: &[u8]) -> Result<Option<T>, StoreError> {
        get_json(&self.db, self.table, class.key(position))
    }

    pub fn put(&self, changes: &mut Changes, class: Class, position: &[u8], row: &T) {
        self.classes.lock().known.insert(class);
        changes.put(self.table, class.key(position), json(row));
    }

    pub fn delete(&self, changes: &mut Changes, class: Class, position: &[u8]) {
        changes.delete(self.table, class.key(position));
    }

    /// Deletes each class's rows from its oldest on, while they are old, and lets `unindex` delete more for each.
    pub fn prune(
        &self,
        is_old: impl Fn(&T) -> bool,
        unindex: impl Fn(&mut Changes, &[u8], &T),
    ) -> Result<(), StoreError> {
        let mut changes = Changes::default();
        for (position, row) in self.changing.lock().extract_if(.., |_, row| is_old(row)) {
            unindex(&mut changes, &position, &row);
        }
        for class in self.classes()? {
            for row in self.stored(|one| *one == class, None, Order::Ascending) {
                let (position, row) = row?;
                if !is_old(&row) {
                    break;
                }
                unindex(&mut changes, &position, &row);
                self.db.write_if_large(changes.delete(self.table, class.key(&position)))?;
            }
        }
        self.db.write(&mut changes)
    }

    /// Shows a row that still changes. `None` ends that, and must come after the row is stored.
    pub fn show(&self, position: &[u8], row: Option<T>) {
        match row {
            Some(row) => self.changing.lock().insert(position.into(), row),
            None => self.changing.lock().remove(position),
        };
    }

    /// Enough for a page of `limit`: the changing rows that `matches` takes, and the stored ones of the wanted classes.
    pub fn newest_first<'a>(
        &'a self,
        is_wanted: &dyn Fn(&Class) -> bool,
        matches: &dyn Fn(&T) -> bool,
        from: Option<&[u8]>,
        limit: usize,
    ) -> Rows<'a, T> {
        // Memory first: a row that is stored meanwhile is then seen twice, and not missed.
        let changing: Vec<_> = {
            let all = self.changing.lock();
            let rows = from.map_or_else(|| all.range::<Vec<u8>, _>(..), |from| all.range(..=from.to_vec()));
            rows.rev()
                .filter(|(_, row)| matches(row))
                .take(limit + 1)
                .map(|(at, row)| Ok((at.clone(), row.clone())))
                .collect()
        };
        merge(vec![self.stored(is_wanted, from, Order::Descending), Box::new(changing.into_iter())], Order::Descending)
    }

    pub fn stored<'a>(&'a self, is_wanted: impl Fn(&Class) -> bool, from: Option<&[u8]>, order: Order) -> Rows<'a, T> {
        let classes = match self.classes() {
            Ok(classes) => classes,
            Err(error) => return Box::new(std::iter::once(Err(error))),
        };
        let rows = |class: Class| Box::new(self.db.scan(self.table, &class.key(&[]), from, order)) as Rows<Vec<u8>>;
        let merged = merge(classes.into_iter().filter(is_wanted).map(rows).collect(), order);
        Box::new(merged.map(|row| row.and_then(|(position, stored)| Ok((position, from_json(&stored)?)))))
    }

    /// The first call finds the stored ones, with one seek for each.
    fn classes(&self) -> Result<Vec<Class>, StoreError> {
        let (mut classes, mut from) = (self.classes.lock(), Vec::new());
        while !classes.has_stored_ones {
            match self.db.scan(self.table, &[], Some(&from), Order::Ascending).next().transpose()? {
                None => classes.has_stored_ones = true,
                Some((key, _)) => {
                    let class = Class::of(&key)?;
                    classes.known.insert(class);
                    from = class.key(&[u8::MAX; 64]);
                }
            }
        }
        Ok(classes.known.iter().copied().collect())
    }
}

/// Of rows at one position, it gives the earliest source's.
fn merge<'a, T: 'a>(mut sources: Vec<Rows<'a, T>>, order: Order) -> Rows<'a, T> {
    let (mut heads, mut due) = (BTreeMap::<_, Vec<_>>::new(), Vec::from_iter(0..sources.len()));
    Box::new(std::iter::from_fn(move || {
        while let Some(source) = due.pop() {
            match sources[source].next() {
                Some(Ok((position, row))) => heads.entry(position).or_default().push((source, row)),
                Some(Err(error)) => return Some(Err(error)),
                None => {}
            }
        }
        let (position, rows) = if order == Order::Descending { heads.pop_last() } else { heads.pop_first() }?;
        due.extend(rows.iter().map(|(source, _)| *source));
        rows.into_iter().min_by_key(|(source, _)| *source).map(|(_, row)| Ok((position, row)))
    }))
}
