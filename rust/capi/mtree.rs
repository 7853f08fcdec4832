// SPDX-License-Identifier: GPL-2.0

//! The functions that take a tree, and no state. Most also take its lock, or the RCU read lock.

use super::events::event;
use super::search::Goal;
use super::state::State;
use super::tree::MapleTree;
use super::{errno, lockdep, Pointer, NULL};
use crate::linux::Kernel;
use crate::tree::raw::{Access, Bare, Editor, Loader, Marks, Pool, Reclaim, Unrooted, Walker};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use kernel::alloc::{flags::GFP_NOWAIT, Flags};
use kernel::bindings::{self, gfp_t};
use kernel::error::{code::*, Error, Result};
use kernel::{ffi::c_int, sync::rcu, types::ScopeGuard};

/// Returns `xa_mk_internal()`.
const fn internal(value: u64) -> Pointer {
    (value << 2) | 2
}

/// `XA_ZERO_ENTRY`: it occupies its range, and reads as null here.
const ZERO: Pointer = internal(257);

/// Refuses an internal entry below `limit`, with a warning the first time.
#[inline(always)]
fn admit(entry: Pointer, limit: Pointer) -> Result {
    static WARNED: AtomicBool = AtomicBool::new(false);

    if entry < limit && entry & 3 == internal(0) {
        kernel::warn_on!(!WARNED.swap(true, Relaxed));
        return Err(EINVAL);
    }
    Ok(())
}

/// Runs `write` on a state for `first..=last`, under the tree's own lock.
#[inline(always)]
pub(super) fn locked<T>(
    mt: &MapleTree,
    first: u64,
    last: u64,
    write: impl FnOnce(&mut State<'_>) -> T,
) -> T {
    let _lock = mt.lock();
    // SAFETY: The lock is held for as long as the state lives.
    write(&mut unsafe { State::new(mt, first, last) })
}

/// Runs `read`, which must not write, on a state at `index`, under the RCU read lock.
#[inline(always)]
fn under_rcu(mt: &MapleTree, index: u64, read: impl FnOnce(&mut State<'_>) -> Pointer) -> Pointer {
    let _rcu = rcu::read_lock();
    // SAFETY: The read lock is held for as long as the state lives, and both callers only read.
    read(&mut unsafe { State::new(mt, index, index) })
}

#[export_name = symbol!(mtree_load)]
extern "C" fn mtree_load(mt: &MapleTree, index: u64) -> Pointer {
    event!(ma_read, mtree_load, index, index, NULL);
    let _rcu = rcu::read_lock();
    match mt.root.load_word(index) {
        ZERO => NULL,
        value => value,
    }
}

#[export_name = symbol!(mt_find)]
extern "C" fn mt_find(mt: &MapleTree, index: &mut u64, max: u64) -> Pointer {
    event!(ma_read, mt_find, *index, *index, NULL);
    let _rcu = rcu::read_lock();
    let mut walker = Walker::<_, ()>::new();
    let mut from = Some(*index);
    while let Some(min) = from.filter(|&min| min <= max) {
        let Some(entry) = walker.first(&mt.root, min, max) else {
            break;
        };
        if entry.value != ZERO {
            *index = entry.last.wrapping_add(1);
            return entry.value;
        }
        from = entry.last.checked_add(1);
    }
    NULL
}

#[export_name = symbol!(mt_find_after)]
extern "C" fn mt_find_after(mt: &MapleTree, index: &mut u64, max: u64) -> Pointer {
    match *index {
        0 => NULL,
        _ => mt_find(mt, index, max),
    }
}

#[export_name = symbol!(mt_next)]
extern "C" fn mt_next(mt: &MapleTree, index: u64, max: u64) -> Pointer {
    under_rcu(mt, index, |mas| mas.next(max, Goal::Entry))
}

#[export_name = symbol!(mt_prev)]
extern "C" fn mt_prev(mt: &MapleTree, index: u64, min: u64) -> Pointer {
    under_rcu(mt, index, |mas| mas.prev(min, Goal::Entry))
}

#[export_name = symbol!(mtree_store_range)]
extern "C" fn mtree_store_range(
    mt: &MapleTree,
    first: u64,
    last: u64,
    entry: Pointer,
    gfp: gfp_t,
) -> c_int {
    event!(ma_write, mtree_store_range, first, last, entry);
    let store = |mas: &mut State<'_>| mas.with_memory(gfp, |mas, flags| mas.write(entry, flags));
    errno(admit(entry, ZERO).and_then(|()| locked(mt, first, last, store)))
}

#[export_name = symbol!(mtree_store)]
extern "C" fn mtree_store(mt: &MapleTree, index: u64, entry: Pointer, gfp: gfp_t) -> c_int {
    mtree_store_range(mt, index, index, entry, gfp)
}

#[export_name = symbol!(mtree_insert_range)]
extern "C" fn mtree_insert_range(
    mt: &MapleTree,
    first: u64,
    last: u64,
    entry: Pointer,
    gfp: gfp_t,
) -> c_int {
    event!(ma_write, mtree_insert_range, first, last, entry);
    let insert = |mas: &mut State<'_>| mas.with_memory(gfp, |mas, flags| mas.insert(entry, flags));
    errno(admit(entry, ZERO).and_then(|()| locked(mt, first, last, insert)))
}

#[export_name = symbol!(mtree_insert)]
extern "C" fn mtree_insert(mt: &MapleTree, index: u64, entry: Pointer, gfp: gfp_t) -> c_int {
    mtree_insert_range(mt, index, index, entry, gfp)
}

#[export_name = symbol!(mtree_erase)]
extern "C" fn mtree_erase(mt: &MapleTree, index: u64) -> Pointer {
    event!(ma_op, mtree_erase, index, index, NULL);
    lockdep::may_sleep();
    locked(mt, index, index, |mas| {
        let root = mas.root();
        let entry = mas.walker().first(root, index, index);
        entry.map_or(NULL, |entry| {
            (mas.index, mas.last) = (entry.first, entry.last);
            // An entry lies in one leaf, and clearing it whole adds nothing there.
            let _ = mas.write(NULL, GFP_NOWAIT);
            entry.value
        })
    })
}

/// Refuses to allocate in a tree that was not made for it, or for a reserved entry.
fn admit_allocation(mt: &MapleTree, entry: Pointer) -> Result {
    if !mt.has(bindings::MT_FLAGS_ALLOC_RANGE) {
        return Err(EINVAL);
    }
    admit(entry, bindings::MAPLE_RESERVED_RANGE.into())
}

/// # Safety
///
/// `start` may be written under the tree's lock. It is no `&mut`, since it often points into the
/// entry, which others can find once the lock is released.
unsafe fn alloc_range<const BACK: bool>(
    mt: &MapleTree,
    start: *mut u64,
    entry: Pointer,
    size: u64,
    (min, max): (u64, u64),
    gfp: gfp_t,
) -> Result {
    admit_allocation(mt, entry)?;
    locked(mt, 0, 0, |mas| {
        mas.with_memory(gfp, |mas, flags| {
            mas.find_gap::<BACK>(min, max, size)?;
            let index = mas.index;
            event!(ma_write, mtree_alloc_range, index, mas.last, entry);
            mas.store(entry, flags)?;
            // SAFETY: The caller vouches for `start`, and attempts are made under the lock.
            unsafe { start.write(index) };
            Ok(())
        })
    })
}

#[export_name = symbol!(mtree_alloc_range)]
extern "C" fn mtree_alloc_range(
    mt: &MapleTree,
    start: *mut u64,
    entry: Pointer,
    size: u64,
    min: u64,
    max: u64,
    gfp: gfp_t,
) -> c_int {
    // SAFETY: C passes a valid pointer.
    errno(unsafe { alloc_range::<false>(mt, start, entry, size, (min, max), gfp) })
}

#[export_name = symbol!(mtree_alloc_rrange)]
extern "C" fn mtree_alloc_rrange(
    mt: &MapleTree,
    start: *mut u64,
    entry: Pointer,
    size: u64,
    min: u64,
    max: u64,
    gfp: gfp_t,
) -> c_int {
    // SAFETY: C passes a valid pointer.
    errno(unsafe { alloc_range::<true>(mt, start, entry, size, (min, max), gfp) })
}

#[export_name = symbol!(mtree_alloc_cyclic)]
extern "C" fn mtree_alloc_cyclic(
    mt: &MapleTree,
    start: *mut u64,
    entry: Pointer,
    min: u64,
    max: u64,
    next: *mut u64,
    gfp: gfp_t,
) -> c_int {
    if let Err(error) = admit_allocation(mt, entry) {
        return error.to_errno();
    }
    // SAFETY: C passes valid pointers.
    locked(mt, 0, 0, |mas| unsafe {
        mas.alloc_cyclic(start, entry, (min, max), next, gfp)
    })
}

/// Puts `new`, with its lone entry's marks, in the place of all that a tree holds.
///
/// # Safety
///
/// Writers are excluded, and so are readers unless `reclaim` waits for them. `new` was measured by the
/// tree's meter.
#[inline(always)]
unsafe fn replace(mt: &MapleTree, (new, marks): (Unrooted<Kernel>, Marks), reclaim: Reclaim) {
    let access = Access {
        root: &mt.root,
        lone: mt.lone(),
        walker: &mut Walker::<_, ()>::new(),
        pool: &mut Pool::new(),
        flags: None,
        reclaim,
        meter: mt.meter(),
    };
    // SAFETY: The walker is new, and the caller vouches for everybody else. The tree does nothing
    // with C's words but to keep them.
    unsafe { Editor::new(access).replace_all(new, marks, &mut ()) };
}

#[inline(always)]
fn nothing() -> (Unrooted<Kernel>, Marks) {
    (Bare::EMPTY.into(), Marks::NONE)
}

#[export_name = symbol!(__mt_dup)]
extern "C" fn __mt_dup(mt: &MapleTree, new: &MapleTree, gfp: gfp_t) -> c_int {
    if mt.flags() != new.flags() || !new.root.is_empty() {
        return EINVAL.to_errno();
    }
    lockdep::reader(mt);
    let flags = Kernel::flags(gfp);
    let copied = match mt.root.mirror(flags, |word| word) {
        Some(copied) => copied.map_err(Error::from),
        None => compact_copy(mt, flags),
    };
    errno(copied.map(|copy| {
        // SAFETY: C holds the lock of the new tree, which has no nodes to free, and the same flags.
        unsafe { replace(new, (copy, mt.root.lone_marks(mt.lone())), Reclaim::Now) };
        new.note_height();
    }))
}

#[cold]
#[inline(never)]
fn compact_copy(mt: &MapleTree, flags: Flags) -> Result<Unrooted<Kernel>> {
    let mut loader = Loader::new(flags, mt.meter());
    let copied = loader.copy::<(), _>(&mt.root, |entry| Ok(entry.value), drop);
    match (copied, loader.finish()) {
        (Ok(()), copy) => Ok(copy),
        (Err(error), part) => {
            part.discard();
            Err(error)
        }
    }
}

#[export_name = symbol!(mtree_dup)]
extern "C" fn mtree_dup(mt: &MapleTree, new: &MapleTree, gfp: gfp_t) -> c_int {
    let _new = new.lock();
    lockdep::lock_nested(mt);
    // SAFETY: The lock has just been taken.
    let _old = ScopeGuard::new(|| unsafe { bindings::spin_unlock(mt.spinlock()) });
    __mt_dup(mt, new, gfp)
}

#[export_name = symbol!(__mt_destroy)]
extern "C" fn __mt_destroy(mt: &MapleTree) {
    lockdep::writer(mt);
    if mt.is_bare() {
        // SAFETY: C holds the lock, and there is no node to free.
        return unsafe { replace(mt, nothing(), Reclaim::Now) };
    }
    destroy_nodes(mt);
}

#[inline(never)]
fn destroy_nodes(mt: &MapleTree) {
    let reclaim = match mt.has(bindings::MT_FLAGS_USE_RCU) {
        true => Reclaim::AfterGracePeriod,
        false => Reclaim::Now,
    };
    // SAFETY: C holds the lock, and without the flag it has no readers of a tree that it destroys.
    unsafe { replace(mt, nothing(), reclaim) };
    mt.note_height();
}

#[export_name = symbol!(mtree_destroy)]
extern "C" fn mtree_destroy(mt: &MapleTree) {
    let _lock = mt.lock();
    __mt_destroy(mt);
}
