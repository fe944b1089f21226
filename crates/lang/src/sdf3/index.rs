//! Finding things by name, in a table small enough to stay in the cache.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// The places of named things in a list that is kept elsewhere.
pub(super) struct Index(HashTable<u32>);

impl Index {
    pub fn with_capacity(capacity: usize) -> Self {
        Index(HashTable::with_capacity(capacity))
    }

    /// The place of `name`, where `name_at` gives the name at each place.
    pub fn find<'a>(&self, name: &str, name_at: impl Fn(usize) -> &'a str) -> Option<usize> {
        let found = self.0.find(FxBuildHasher.hash_one(name), |&at| name_at(at as usize) == name);
        found.map(|&at| at as usize)
    }

    /// Enters `place`, or gives the earlier one that has the same name.
    pub fn enter<'a>(&mut self, place: usize, name_at: impl Fn(usize) -> &'a str) -> Option<usize> {
        let name = name_at(place);
        let hash = |&at: &u32| FxBuildHasher.hash_one(name_at(at as usize));
        let is_same = |&at: &u32| name_at(at as usize) == name;
        let entry = self.0.entry(FxBuildHasher.hash_one(name), is_same, hash);
        Some(*entry.or_insert(place as u32).get() as usize).filter(|&first| first != place)
    }
}
