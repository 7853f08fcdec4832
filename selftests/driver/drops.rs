// SPDX-License-Identifier: GPL-2.0

//! Values whose drop sleeps are dropped where that is allowed.

use crate::faults::{in_turn, INJECTS};
use crate::same;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use kernel::prelude::*;
use kernel::sync::{rcu, Arc};
use kernel::time::{delay, Delta};
use maple_rs::linux::{wait_for_drops, Worker};
use maple_rs::space::{AddressSpace, Attributes, Layout, Request};
use maple_rs::tree::Tree;
use maple_rs::{IrqMapleTree, MapleTree, RcuArc, WorkArc};

/// Counts its drop, after really sleeping. In an atomic context the kernel complains of that.
struct Sleeper(&'static AtomicU32);

impl Drop for Sleeper {
    fn drop(&mut self) {
        delay::fsleep(Delta::from_micros(50));
        self.0.fetch_add(1, Relaxed);
    }
}

#[derive(Clone)]
struct Backed(Arc<Sleeper>);

impl PartialEq for Backed {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Attributes for Backed {}

#[kunit_tests(maple_rs_drops)]
mod tests {
    use super::*;

    #[test]
    fn a_work_arc_outlives_its_reader_and_is_dropped_in_process_context() -> Result {
        static DROPS: AtomicU32 = AtomicU32::new(0);
        let tree = IrqMapleTree::disabling_interrupts(Tree::with_readers());
        let tree = KBox::pin_init(tree, GFP_KERNEL)?;
        for i in 0..40 {
            tree.insert(
                i..=i,
                WorkArc::new(Sleeper(&DROPS), GFP_KERNEL)?,
                GFP_KERNEL,
            )?;
        }
        let guard = rcu::read_lock();
        let borrowed = tree.try_read(&guard)?.load(4).ok_or(ENOENT)?.value;
        tree.lock().drain(.., drop);
        (0..300).for_each(|_| delay::udelay(Delta::from_micros(100)));
        let drops = borrowed.0.load(Relaxed);
        drop(guard);
        wait_for_drops();
        assert_eq!((drops, DROPS.load(Relaxed)), (0, 40));
        Ok(())
    }

    #[test]
    fn waiting_covers_values_inside_values() -> Result {
        static DROPS: AtomicU32 = AtomicU32::new(0);
        let inner = WorkArc::new(WorkArc::new(Sleeper(&DROPS), GFP_KERNEL)?, GFP_KERNEL)?;
        let inner = WorkArc::new(RcuArc::new(inner, GFP_KERNEL)?, GFP_KERNEL)?;
        drop(RcuArc::new(WorkArc::new(inner, GFP_KERNEL)?, GFP_KERNEL)?);
        wait_for_drops();
        assert_eq!(DROPS.load(Relaxed), 1);
        Ok(())
    }

    #[test]
    fn attributes_may_sleep_in_an_address_space_of_the_worker() -> Result {
        static DROPS: AtomicU32 = AtomicU32::new(0);
        let mut space = AddressSpace::<_, Worker>::new(Layout::new(1, 0, 1 << 20), GFP_KERNEL)?;
        for _ in 0..300 {
            let backed = Backed(Arc::new(Sleeper(&DROPS), GFP_KERNEL)?);
            space.map(Request::new(2), &backed, GFP_KERNEL)?;
        }
        drop(space);
        wait_for_drops();
        assert_eq!(DROPS.load(Relaxed), 300);
        Ok(())
    }

    /// One failure under the lock is made up for outside it, so no caller sees it.
    #[test]
    fn removed_values_come_back_whole_and_in_order() -> Result {
        static DROPS: AtomicU32 = AtomicU32::new(0);
        type Subject = (Pin<KBox<MapleTree<Arc<Sleeper>>>>, Arc<Sleeper>);
        let set_up = || -> Result<Subject> {
            let (tree, value) = (KBox::pin_init(MapleTree::new(), GFP_KERNEL)?, || {
                Arc::new(Sleeper(&DROPS), GFP_KERNEL)
            });
            for i in 0..50 {
                tree.insert(2 * i..2 * i + 2, value()?, GFP_KERNEL)?;
            }
            DROPS.store(0, Relaxed);
            Ok((tree, value()?))
        };
        let work = |(tree, value): &Subject| -> Result<_> {
            Ok([
                tree.store_taking(1..61, value.clone(), GFP_KERNEL)?,
                tree.clear_taking(70..81, GFP_KERNEL)?,
                tree.drain_taking(81.., GFP_KERNEL)?,
            ])
        };
        let allocations = in_turn(set_up, work, |(tree, _value), removed| {
            let (removed, left) = (removed?, tree.lock().view().iter(..).count());
            same((DROPS.load(Relaxed), left), (0, 7))?;
            let firsts = removed.into_iter().flatten().map(|entry| entry.first);
            let expected = [(2..60, 2), (70..80, 2), (81..82, 1), (82..100, 2)].into_iter();
            same(
                firsts.eq(expected.flat_map(|(range, step)| range.step_by(step))),
                true,
            )?;
            same(DROPS.load(Relaxed), 44)
        })?;
        same(allocations >= 4, INJECTS)
    }
}
