//! A map that can go back to an earlier state, so that a fork costs no copy.

use std::hash::Hash;

use foldhash::HashMap;

pub(super) struct Undoable<K, V> {
    map: HashMap<K, V>,
    undo: Vec<(K, Option<V>)>,
    /// The length of `undo` at each checkpoint. With none, nothing is logged.
    checkpoints: Vec<usize>,
}

impl<K, V> Default for Undoable<K, V> {
    fn default() -> Self {
        Self { map: HashMap::default(), undo: Vec::new(), checkpoints: Vec::new() }
    }
}

impl<K: Copy + Eq + Hash, V: Copy> Undoable<K, V> {
    pub fn get(&self, key: K) -> Option<V> {
        self.map.get(&key).copied()
    }

    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        let before = self.map.insert(key, value);
        self.log(key, before)
    }

    pub fn remove(&mut self, key: K) -> Option<V> {
        let before = self.map.remove(&key);
        self.log(key, before)
    }

    fn log(&mut self, key: K, before: Option<V>) -> Option<V> {
        if !self.checkpoints.is_empty() {
            self.undo.push((key, before));
        }
        before
    }
}

pub(super) trait Rewind {
    fn checkpoint(&mut self);
    /// Goes back to the latest checkpoint and forgets it.
    fn rewind(&mut self);
}

impl<K: Copy + Eq + Hash, V> Rewind for Undoable<K, V> {
    fn checkpoint(&mut self) {
        self.checkpoints.push(self.undo.len());
    }

    fn rewind(&mut self) {
        let length = self.checkpoints.pop().unwrap_or(0);
        for (key, before) in self.undo.drain(length..).rev() {
            match before {
                Some(value) => self.map.insert(key, value),
                None => self.map.remove(&key),
            };
        }
    }
}
