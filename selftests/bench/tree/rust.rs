// SPDX-License-Identifier: GPL-2.0

//! This project's tree, through its safe interface.

use crate::map::{Ids, Map, Mode, Move, Range, Search};
use core::hint::black_box;
use kernel::{alloc::flags::GFP_NOWAIT, prelude::*, sync::rcu};
use maple_rs::{
    linux::Kernel,
    tree::{Builder, Entry, Mark, Node, RcuValue, Share, Value},
    MapleTree,
};

/// A plain pointer, as the C peers store: copied freely, never followed, and owning nothing.
#[derive(Clone, Copy)]
struct Pointer(u64);

// SAFETY: The word is the whole value, and a borrow is a copy of it.
unsafe impl Value for Pointer {
    type Ref<'a> = Self;
    type Mut<'a> = Self;

    fn into_word(self) -> u64 {
        self.0
    }

    unsafe fn from_word(word: u64) -> Self {
        Self(word)
    }

    unsafe fn borrow<'a>(word: u64) -> Self::Ref<'a> {
        Self(word)
    }

    unsafe fn borrow_mut<'a>(word: u64) -> Self::Mut<'a> {
        Self(word)
    }
}

impl Share for Pointer {
    fn share(value: Self) -> Self {
        value
    }
}

// SAFETY: A copy stays valid for ever.
unsafe impl RcuValue<Kernel> for Pointer {}

/// With `SLOWED`, each load and store walks the tree once more than it needs to.
struct Rust<const SLOWED: bool>(Pin<KBox<MapleTree<Pointer>>>);

fn add(sum: u64, entry: Entry<Pointer>) -> u64 {
    sum.wrapping_add(entry.first)
        .wrapping_add(entry.last)
        .wrapping_add(entry.value.0)
}

pub(crate) fn create<const SLOWED: bool>(_capacity: usize, mode: Mode) -> Result<KBox<dyn Map>> {
    let tree = KBox::pin_init(MapleTree::new(), GFP_KERNEL)?;
    if mode.gaps {
        tree.lock().keep_gaps();
    }
    if mode.readers {
        tree.lock().allow_readers();
    }
    Ok(KBox::new(Rust::<SLOWED>(tree), GFP_KERNEL)?)
}

impl<const SLOWED: bool> Rust<SLOWED> {
    #[inline(always)]
    fn load_one(tree: &MapleTree<Pointer>, index: u64) -> Result<u64> {
        let guard = rcu::read_lock();
        let entry = tree.try_read(&guard)?.load(index);
        Ok(entry.map_or(0, |entry| entry.value.0))
    }

    #[inline(always)]
    fn dawdle(tree: &MapleTree<Pointer>, index: u64) -> Result {
        if SLOWED {
            black_box(Self::load_one(tree, index ^ (1 << 20))?);
        }
        Ok(())
    }
}

impl<const SLOWED: bool> Map for Rust<SLOWED> {
    fn load(&self, indices: &[u64]) -> Result<u64> {
        let (tree, mut sum) = (&*self.0, 0u64);
        if tree.try_read(&rcu::read_lock()).is_err() {
            let locked = tree.lock();
            let found = indices.iter().filter_map(|&i| locked.view().load(i));
            return Ok(found.fold(0, |sum, entry| sum.wrapping_add(entry.value.0)));
        }
        for &index in indices {
            Self::dawdle(tree, index)?;
            sum = sum.wrapping_add(Self::load_one(tree, index)?);
        }
        Ok(sum)
    }

    fn chase(&self, indices: &[u64]) -> Result<u64> {
        let (tree, zero, mut sum) = (&*self.0, black_box(0), 0u64);
        for &index in indices {
            sum = sum.wrapping_add(Self::load_one(tree, index | (sum & zero))?);
        }
        Ok(sum)
    }

    fn iterate(&self, passes: usize) -> Result<u64> {
        let mut sum = 0;
        for _ in 0..passes {
            let guard = rcu::read_lock();
            for entry in self.0.try_read(&guard)?.iter(..) {
                sum = add(sum, entry);
            }
        }
        Ok(sum)
    }

    fn iterate_back(&self, passes: usize) -> Result<u64> {
        let mut sum = 0;
        for _ in 0..passes {
            let guard = rcu::read_lock();
            for entry in self.0.try_read(&guard)?.iter(..).rev() {
                sum = add(sum, entry);
            }
        }
        Ok(sum)
    }

    fn store(&self, ranges: &[Range]) -> Result {
        let tree = &*self.0;
        for &Range { first, last, value } in ranges {
            Self::dawdle(tree, first)?;
            match value {
                0 => tree.clear(first..=last, GFP_KERNEL)?,
                _ => tree.store(first..=last, Pointer(value), GFP_KERNEL)?,
            }
        }
        Ok(())
    }

    fn store_run(&self, ranges: &[Range]) -> Result {
        let mut tree = self.0.lock();
        for &Range { first, last, value } in ranges {
            tree.store(first..=last, Pointer(value), GFP_NOWAIT)?;
        }
        Ok(())
    }

    fn insert(&self, ranges: &[Range]) -> Result {
        let tree = &*self.0;
        for &Range { first, last, value } in ranges {
            tree.insert(first..=last, Pointer(value), GFP_KERNEL)?;
        }
        Ok(())
    }

    fn erase(&self, indices: &[u64]) -> Result<u64> {
        let tree = &*self.0;
        let erased = indices.iter().filter_map(|&index| tree.erase(index));
        Ok(erased.fold(0, |sum, entry| sum.wrapping_add(entry.value.0)))
    }

    fn search(&self, searches: &[Search]) -> Result<u64> {
        self.search_aligned(searches, 1)
    }

    #[inline(always)]
    fn search_aligned(&self, searches: &[Search], align: u64) -> Result<u64> {
        let (tree, mut sum) = (&*self.0, 0u64);
        for &Search {
            min,
            max,
            size,
            from_top,
        } in searches
        {
            sum = sum.wrapping_add(if from_top {
                tree.lock().gap_back(size, min..=max, align)?
            } else {
                tree.lock().gap(size, min..=max, align)?
            });
        }
        Ok(sum)
    }

    fn churn(&self, moves: &[Move], live: &mut [Range], top: u64) -> Result<u64> {
        let (tree, mut sum) = (&*self.0, 0u64);
        for &Move { size, victim } in moves {
            let old = live.get_mut(victim).ok_or(EINVAL)?;
            let first = tree.alloc_back(size, ..=top, Pointer(old.value), GFP_KERNEL)?;
            tree.clear(old.first..=old.last, GFP_KERNEL)?;
            (old.first, old.last) = (first, first + size - 1);
            sum = sum.wrapping_add(first);
        }
        Ok(sum)
    }

    fn recycle(&self, victims: &[usize], ids: &mut Ids, value: u64) -> Result<u64> {
        let (tree, mut sum) = (&*self.0, 0u64);
        for &victim in victims {
            let old = ids.live.get_mut(victim).ok_or(EINVAL)?;
            let id = tree.alloc_cyclic(&mut ids.next, 0..1 << 31, Pointer(value), GFP_KERNEL)?;
            let freed = tree.erase(*old).map_or(0, |entry| entry.value.0);
            sum = sum.wrapping_add(id).wrapping_add(freed);
            *old = id;
        }
        Ok(sum)
    }

    fn mark(&self, indices: &[u64]) -> Result {
        for &index in indices {
            self.0.lock().set_mark(index, Mark::Zero);
        }
        Ok(())
    }

    fn iterate_marked(&self, passes: usize) -> Result<u64> {
        let mut sum = 0;
        for _ in 0..passes {
            let guard = rcu::read_lock();
            for entry in self.0.try_read(&guard)?.iter_marked(.., Mark::Zero) {
                sum = add(sum, entry);
            }
        }
        Ok(sum)
    }

    fn append(&self, ranges: &[Range]) -> Result {
        let keeps_gaps = self.0.lock().keeps_gaps();
        let mut builder = match keeps_gaps {
            true => Builder::keeping_gaps(GFP_KERNEL),
            false => Builder::new(GFP_KERNEL),
        };
        for &Range { first, last, value } in ranges {
            builder.push(first..=last, Pointer(value))?;
        }
        let mut tree = self.0.lock();
        tree.replace_all(builder.finish());
        tree.allow_readers();
        Ok(())
    }

    fn dup(&self, times: usize, probe: u64) -> Result<u64> {
        let mut found = None;
        for left in (0..times).rev() {
            let mut copy = self.0.lock().duplicate(GFP_NOWAIT)?;
            if left == 0 {
                found = copy.write().view().load(probe);
            }
        }
        Ok(found.map_or(0, |entry| entry.value.0))
    }

    fn bytes(&self) -> Result<u64> {
        let stats = self.0.lock().validate().map_err(|_| EINVAL)?;
        // Unlike the C tree's nodes, these may leave a remainder in their slab of at least 8 KiB.
        Ok((stats.nodes * 8192 / (8192 / size_of::<Node<Kernel>>())) as u64)
    }
}
