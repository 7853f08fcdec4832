// SPDX-License-Identifier: GPL-2.0

//! The maps under test. Each function is a whole loop, and returns the sum of its answers.

use maple_rs::host::{Heap, RangeMap};
use maple_rs::tree::Tree;
use std::collections::{btree_map, BTreeMap};

#[derive(Clone, Copy)]
pub struct Entry {
    pub first: u64,
    pub last: u64,
    pub value: u64,
}

pub trait Map {
    /// Adds entries that meet no other.
    fn insert(&mut self, entries: &[Entry]);
    /// Removes entries that are there.
    fn erase(&mut self, entries: &[Entry]);
    /// Sums the values at `indices`.
    fn lookup(&mut self, indices: &[u64]) -> u64;
    /// Sums both ends and the value of every entry.
    fn iterate(&mut self) -> u64;
}

/// An empty map of each kind, for single indices or for ranges.
pub fn all(single: bool) -> Vec<(&'static str, Box<dyn Map>)> {
    let btree: Box<dyn Map> = match single {
        true => Box::new(BTreeMap::<u64, u64>::new()),
        false => Box::new(BTreeMap::<u64, (u64, u64)>::new()),
    };
    vec![
        ("map", Box::new(RangeMap::<u64>::joining())),
        ("rangemap", Box::new(rangemap::RangeMap::<u64, u64>::new())),
        ("tree", Box::new(Tree::<u64, Heap>::new())),
        ("btreemap", btree),
    ]
}

impl Map for RangeMap<u64> {
    fn insert(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.insert(entry.first..=entry.last, entry.value);
        }
    }

    fn erase(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.remove(entry.first..=entry.last);
        }
    }

    fn lookup(&mut self, indices: &[u64]) -> u64 {
        indices.iter().filter_map(|index| self.get(index)).sum()
    }

    fn iterate(&mut self) -> u64 {
        self.iter()
            .map(|(range, value)| range.start() + range.end() + value)
            .sum()
    }
}

/// Of `rangemap`'s two maps this has the smaller keys, and the cheaper test for neighbours.
impl Map for rangemap::RangeMap<u64, u64> {
    fn insert(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.insert(entry.first..entry.last + 1, entry.value);
        }
    }

    fn erase(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.remove(entry.first..entry.last + 1);
        }
    }

    fn lookup(&mut self, indices: &[u64]) -> u64 {
        indices.iter().filter_map(|index| self.get(index)).sum()
    }

    fn iterate(&mut self) -> u64 {
        self.iter()
            .map(|(range, value)| range.start + (range.end - 1) + value)
            .sum()
    }
}

impl Map for Tree<u64, Heap> {
    fn insert(&mut self, entries: &[Entry]) {
        for &Entry { first, last, value } in entries {
            let inserted = self.write().insert(first..=last, value, ());
            inserted.expect("the range is free");
        }
    }

    fn erase(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.write().erase(entry.first);
        }
    }

    fn lookup(&mut self, indices: &[u64]) -> u64 {
        let view = self.view();
        let value = |&index: &u64| Some(view.load(index)?.value);
        indices.iter().filter_map(value).sum()
    }

    fn iterate(&mut self) -> u64 {
        let entries = self.view().iter(..);
        entries.map(|one| one.first + one.last + one.value).sum()
    }
}

/// Ranges by their first index. Like the tree, it refuses one that meets another.
impl Map for BTreeMap<u64, (u64, u64)> {
    fn insert(&mut self, entries: &[Entry]) {
        for &Entry { first, last, value } in entries {
            let below = self.range(..=last).next_back();
            assert!(below.is_none_or(|(_, &(end, _))| end < first));
            self.insert(first, (last, value));
        }
    }

    fn erase(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.remove(&entry.first);
        }
    }

    fn lookup(&mut self, indices: &[u64]) -> u64 {
        let value = |&index: &u64| {
            let (_, &(last, value)) = self.range(..=index).next_back()?;
            (index <= last).then_some(value)
        };
        indices.iter().filter_map(value).sum()
    }

    fn iterate(&mut self) -> u64 {
        self.iter()
            .map(|(first, (last, value))| first + last + value)
            .sum()
    }
}

/// Single indices need no ranges.
impl Map for BTreeMap<u64, u64> {
    fn insert(&mut self, entries: &[Entry]) {
        for entry in entries {
            let btree_map::Entry::Vacant(place) = self.entry(entry.first) else {
                panic!("the index is taken");
            };
            place.insert(entry.value);
        }
    }

    fn erase(&mut self, entries: &[Entry]) {
        for entry in entries {
            self.remove(&entry.first);
        }
    }

    fn lookup(&mut self, indices: &[u64]) -> u64 {
        indices.iter().filter_map(|index| self.get(index)).sum()
    }

    fn iterate(&mut self) -> u64 {
        self.iter().map(|(index, value)| 2 * index + value).sum()
    }
}
