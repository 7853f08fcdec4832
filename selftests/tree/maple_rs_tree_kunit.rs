// SPDX-License-Identifier: GPL-2.0

//! KUnit tests of the tree on the kernel's own slab, RCU and locks.

#[path = "../model/mod.rs"]
pub mod model;
#[path = "../torture/race/mod.rs"]
pub mod race;
// KASAN pads every frame, and objects to reads below the stack pointer.
#[cfg(not(CONFIG_KASAN))]
mod stack;
#[cfg(not(CONFIG_KASAN))]
mod stock;
mod xarray;

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use kernel::{
    alloc::Flags,
    new_mutex,
    prelude::*,
    sync::{rcu, Arc},
};
use maple_rs::{
    linux::Kernel,
    tree::{self, Builder, Entry, Env, Reservation, Tree},
    MapleTree, RcuArc,
};

module! {
    type: TreeTests,
    name: "maple_rs_tree_kunit",
    description: "KUnit tests of the maple_rs tree",
    license: "GPL",
}

struct TreeTests;

impl kernel::Module for TreeTests {
    fn init(_: &'static ThisModule) -> Result<Self> {
        Ok(Self)
    }
}

fn complain(message: core::fmt::Arguments<'_>) {
    pr_err!("{message}\n");
}

/// Counts its drops.
struct Witness(&'static AtomicUsize);

impl Drop for Witness {
    fn drop(&mut self) {
        self.0.fetch_add(1, Relaxed);
    }
}

/// A tree of full nodes, in which the next insertion splits every level.
fn full<E: Env<Flags = Flags>>(entries: u64) -> Result<Tree<u64, E>> {
    let mut builder = Builder::new(GFP_KERNEL);
    for i in 0..entries {
        builder.push(4 * i..4 * i + 2, i)?;
    }
    Ok(builder.finish())
}

#[kunit_tests(maple_rs_tree)]
mod tests {
    use super::*;

    #[test]
    fn random_operations_agree_with_the_model() -> Result {
        for (seed, target, steps) in [(1, 2, 2000), (2, 30, 2000), (3, 300, 3000)] {
            race::against_model(seed, target, steps)?;
        }
        Ok(())
    }

    #[test]
    fn ids_and_marks_agree_with_an_xarray() -> Result {
        for (seed, reach, steps) in [(1, 2, 500), (2, 60, 2000), (3, 900, 8000)] {
            xarray::agree(seed, reach, steps)?;
        }
        Ok(())
    }

    #[test]
    #[cfg(CONFIG_SMP)]
    fn readers_race_writers_on_two_cpus() -> Result {
        assert!(race::cpus() >= 2);
        race::race(1, 3, false)
    }

    #[test]
    fn errors_become_the_c_trees_numbers() -> Result {
        let tree = KBox::pin_init(MapleTree::<u64>::new(), GFP_KERNEL)?;
        tree.insert(0..10, 1, GFP_KERNEL)?;
        assert_eq!(
            tree.insert(9..12, 2, GFP_KERNEL).map_err(Error::from),
            Err(EEXIST)
        );
        assert_eq!(
            tree.store(3..3, 2, GFP_KERNEL).map_err(Error::from),
            Err(EINVAL)
        );
        assert_eq!(
            tree.alloc(1, 0..10, 2, GFP_KERNEL).map_err(Error::from),
            Err(EBUSY)
        );
        assert_eq!(tree.lock().replace(10, 2).map_err(Error::from), Err(ENOENT));
        assert_eq!(Error::from(tree::Error::NoMemory), ENOMEM);
        Ok(())
    }

    #[test]
    fn every_box_is_dropped_once() -> Result {
        static DROPS: AtomicUsize = AtomicUsize::new(0);
        let tree = KBox::pin_init(MapleTree::new(), GFP_KERNEL)?;
        for i in 0..300 {
            tree.insert(i..=i, KBox::new(Witness(&DROPS), GFP_KERNEL)?, GFP_KERNEL)?;
        }
        let refused = tree.insert(7..=7, KBox::new(Witness(&DROPS), GFP_KERNEL)?, GFP_KERNEL);
        let erased = tree.erase(8);
        assert!(refused.is_err() && erased.is_some() && DROPS.load(Relaxed) == 0);
        tree.lock().drain(100..200, drop);
        assert_eq!(DROPS.load(Relaxed), 100);
        drop((tree, refused, erased));
        assert_eq!(DROPS.load(Relaxed), 301);
        Ok(())
    }

    #[test]
    fn an_arc_lives_until_both_halves_are_gone() -> Result {
        static DROPS: AtomicUsize = AtomicUsize::new(0);
        let tree = KBox::pin_init(MapleTree::new(), GFP_KERNEL)?;
        tree.store(.., Arc::new(Witness(&DROPS), GFP_KERNEL)?, GFP_KERNEL)?;
        tree.clear(5..=5, GFP_KERNEL)?;
        assert_eq!(tree.erase(0).map(|entry| entry.range()), Some(0..=4));
        assert_eq!(DROPS.load(Relaxed), 0);
        assert_eq!(tree.erase(6).map(|entry| entry.range()), Some(6..=u64::MAX));
        assert_eq!(DROPS.load(Relaxed), 1);
        Ok(())
    }

    #[test]
    fn a_removed_value_outlives_its_reader() -> Result {
        static DROPS: AtomicUsize = AtomicUsize::new(0);
        let tree = KBox::pin_init(MapleTree::with_readers(), GFP_KERNEL)?;
        tree.insert(1..9, RcuArc::new(Witness(&DROPS), GFP_KERNEL)?, GFP_KERNEL)?;
        let guard = rcu::read_lock();
        let borrowed = tree.try_read(&guard)?.load(4).ok_or(ENOENT)?.value;
        drop(tree.erase(4));
        (0..200).for_each(|_| kernel::time::delay::udelay(kernel::time::Delta::from_micros(100)));
        let (drops, revived) = (borrowed.0.load(Relaxed), borrowed.try_share());
        drop(guard);
        assert!(drops == 0 && revived.is_none());
        rcu::rcu_barrier();
        assert_eq!(DROPS.load(Relaxed), 1);
        Ok(())
    }

    #[test]
    fn a_tree_can_live_under_the_callers_mutex() -> Result {
        let mut tree = Tree::<u64, Kernel>::with_readers();
        let lock = KBox::pin_init(new_mutex!(tree.key()), GFP_KERNEL)?;
        for i in 0..300 {
            let mut key = lock.lock();
            tree.write_with(&mut key)
                .ok_or(EPERM)?
                .insert(i..=i, i, GFP_KERNEL)?;
        }
        let found = tree.try_read(&rcu::read_lock())?.last(..);
        assert_eq!(found, Some(Entry::new(299, 299, 299)));
        Ok(())
    }

    #[test]
    fn a_reservation_serves_stores_under_the_spinlock() -> Result {
        let tree = KBox::pin_init(MapleTree::from_tree(full(14 * 15)?), GFP_KERNEL)?;
        let reservation = Reservation::for_stores(1, GFP_KERNEL)?;
        let (before, mut writer) = (reservation.nodes(), tree.lock());
        writer.supply(reservation);
        let prepared = writer.prepare_store(402..403, 1, GFP_NOWAIT)?;
        let needed = prepared.nodes();
        prepared.commit(drop);
        let left = writer.take_reservation().nodes();
        drop(writer);
        assert!(needed > 0 && left == before - needed);
        Ok(())
    }

    #[test]
    #[cfg(not(CONFIG_KASAN))]
    fn stack_use_is_bounded() -> Result {
        let known = stack::used_by(|| {
            core::hint::black_box(&mut [0u8; 1000]);
        });
        assert!((900..1300).contains(&known));

        let mut tree = full::<stock::Stocked>(14 * 15 * 15 * 15)?;
        let mut done = true;
        let load = stack::used_by(|| done &= tree.write().view().load(400).is_some());
        let edit = stack::used_by(|| done &= tree.write().replace(400, 1).is_ok());
        let split = stack::used_by(|| done &= tree.write().insert(402..403, 1, GFP_ATOMIC).is_ok());
        let gap = stack::used_by(|| done &= tree.write().gap(3, .., 1).is_ok());
        let span = stack::used_by(|| done &= tree.write().clear(1001..180_001, GFP_ATOMIC).is_ok());
        let merge =
            stack::used_by(|| (0..200).for_each(|i| done &= tree.write().erase(4 * i).is_some()));
        let copy = stack::used_by(|| done &= tree.write().duplicate(GFP_ATOMIC).is_ok());
        drop(tree);

        // A dense leaf is broken up in a tree that keeps its gaps, and its pieces merge.
        let mut builder = Builder::<u64, stock::Stocked>::keeping_gaps(GFP_KERNEL);
        for i in 0..42 * 15 * 15 {
            builder.push(i..=i, i)?;
        }
        let mut tree = builder.finish();
        let dense = stack::used_by(|| {
            done &= tree.write().set_mark(4000, tree::Mark::Zero);
            (2000..2100)
                .for_each(|i| done &= tree.write().store(2 * i..2 * i + 2, 1, GFP_ATOMIC).is_ok());
            (0..200).for_each(|i| done &= tree.write().erase(i).is_some());
        });
        pr_info!("stack bytes: load {load}, edit {edit}, split {split}, gap {gap}, span {span}, merge {merge}, copy {copy}, dense {dense}\n");
        drop(tree);
        let all = [load, edit, split, gap, span, merge, copy, dense];
        assert!(done && all.iter().all(|&bytes| bytes <= 4096));
        Ok(())
    }

    // It comes last, so that the module is unloaded while the callbacks still have nodes to free.
    #[test]
    fn a_store_across_empty_leaves_takes_them_out() -> Result {
        let (mut tree, hole) = (full::<Kernel>(20_000)?, 40..4 * 19_990);
        let mut writer = tree.write();
        writer.never_allocate();
        writer.drain(hole.clone(), drop);
        assert!(writer.validate().is_ok_and(|stats| stats.nodes > 1400));
        drop(writer);
        tree.write().insert(hole, 1, GFP_KERNEL)?;
        assert!(tree.write().validate().is_ok_and(|stats| stats.nodes < 10));
        Ok(())
    }
}
