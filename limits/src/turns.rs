//! A queue that serves its senders in turn, so that one sender's backlog delays another by one item.

use std::collections::{BTreeMap, VecDeque};

pub struct Turns<K, T> {
    /// None is empty.
    queues: BTreeMap<K, VecDeque<T>>,
    order: VecDeque<K>,
}

impl<K, T> Default for Turns<K, T> {
    fn default() -> Self {
        Self { queues: BTreeMap::new(), order: VecDeque::new() }
    }
}

impl<K: Ord + Copy, T> Turns<K, T> {
    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    pub fn waiting(&self, sender: &K) -> usize {
        self.queues.get(sender).map_or(0, VecDeque::len)
    }

    pub fn push(&mut self, sender: K, item: T) {
        let queue = self.queues.entry(sender).or_default();
        self.order.extend(queue.is_empty().then_some(sender));
        queue.push_back(item);
    }

    pub fn pop(&mut self) -> Option<T> {
        let sender = self.order.pop_front()?;
        let queue = self.queues.get_mut(&sender)?;
        let item = queue.pop_front();
        if queue.is_empty() {
            self.queues.remove(&sender);
        } else {
            self.order.push_back(sender);
        }
        item
    }
}

#[cfg(test)]
mod tests {
    use super::Turns;

    #[test]
    fn senders_alternate_and_each_keeps_its_order() {
        let mut turns = Turns::default();
        "abcdXY".chars().for_each(|item| turns.push(item.is_uppercase(), item));
        assert_eq!((turns.waiting(&false), turns.waiting(&true)), (4, 2));
        assert_eq!(String::from_iter(std::iter::from_fn(|| turns.pop())), "aXbYcd");
        assert!(turns.is_empty() && turns.waiting(&false) == 0);
    }
}
