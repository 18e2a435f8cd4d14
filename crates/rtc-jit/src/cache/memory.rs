use std::{collections::HashMap, sync::Mutex};

use super::{Entry, Key};
use crate::lock;

/// The latest entry for each recent key, in two generations: when the young one is full, the old one is dropped.
#[derive(Default)]
pub(super) struct MemoryCache(Mutex<Generations>);

#[derive(Default)]
struct Generations {
    young: HashMap<Key, Entry>,
    young_size: usize,
    old: HashMap<Key, Entry>,
}

impl Generations {
    const SIZE: usize = 64 << 20;

    fn put(&mut self, key: &Key, entry: &Entry) {
        if self.young_size + entry.size() > Self::SIZE {
            (self.old, self.young_size) = (std::mem::take(&mut self.young), 0);
        }
        self.young_size += entry.size();
        self.young_size -= self.young.insert(*key, entry.clone()).map_or(0, |replaced| replaced.size());
    }
}

impl MemoryCache {
    pub(super) fn get(&self, key: &Key) -> Option<Entry> {
        let mut generations = lock(&self.0);
        generations.young.get(key).cloned().or_else(|| {
            let entry = generations.old.remove(key)?;
            generations.put(key, &entry);
            Some(entry)
        })
    }

    pub(super) fn put(&self, key: &Key, entry: &Entry) {
        lock(&self.0).put(key, entry);
    }
}
