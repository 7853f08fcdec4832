// SPDX-License-Identifier: GPL-2.0

//! A cgroup-aware shrinker, with a work item for what reclaim may not do itself.
//!
//! The kernel calls a shrinker only for the cgroups that have an item on its `list_lru`, and has
//! no other way for a module to ask. So the list holds one empty marker for each cgroup that has
//! ever paid for a folio, on that folio's node.

use super::{Cgroup, Effort, Folio};
use crate::linux::bindings;
use core::ptr;
use kernel::{
    container_of,
    error::to_result,
    page::PAGE_SIZE,
    prelude::*,
    sync::{rcu, Arc},
    types::{Opaque, ScopeGuard},
};

/// The least that one scan covers. The page allocator does not count these folios as reclaimable,
/// so it calls the OOM killer unless a single round of reclaim lifts it above its watermark.
const SCAN_BYTES: usize = 4 << 20;

/// What a scan did.
pub(crate) struct Scan {
    /// The pages that it freed.
    pub(crate) freed: u64,
    /// Whether [`Reclaim::launder`] would let the next scan free more.
    pub(crate) met_dirty: bool,
}

/// The owner of memory that can be reclaimed.
pub(crate) trait Reclaim: Send + Sync + 'static {
    /// How many steps it takes to look at everything once.
    fn count(&self) -> u64;

    /// Takes that many steps, and frees what `cgroup` pays for. It must not wait for memory or for
    /// a file system.
    fn scan(&self, steps: u64, cgroup: Cgroup<'_>) -> Scan;

    /// Cleans dirty pages, in a worker thread.
    fn launder(&self);
}

/// Calls a [`Reclaim`] under memory pressure, until it is dropped.
///
/// # Invariants
///
/// `shrinker` is registered with the address of `state`, whose list and work are initialised.
/// It owns the queue of `state`.
pub(crate) struct Shrinker<T: Reclaim> {
    shrinker: *mut bindings::shrinker,
    state: Pin<KBox<State<T>>>,
}

struct State<T> {
    markers: Opaque<bindings::list_lru>,
    work: Opaque<bindings::work_struct>,
    /// It has a rescuer, since reclaim depends on it, and it stops before the disks are suspended.
    queue: *mut bindings::workqueue_struct,
    owner: Arc<T>,
}

// SAFETY: The C objects do their own locking, and `T` is `Send` and `Sync`.
unsafe impl<T: Reclaim> Send for Shrinker<T> {}
// SAFETY: As above.
unsafe impl<T: Reclaim> Sync for Shrinker<T> {}

impl<T: Reclaim> Shrinker<T> {
    pub(crate) fn register(owner: Arc<T>) -> Result<Self> {
        let (flags, name) = (bindings::SHRINKER_MEMCG_AWARE, c"maple_rs-cache");
        // SAFETY: The name is a string.
        let queue = unsafe { bindings::alloc_freezable_workqueue(name.as_char_ptr()) };
        if queue.is_null() {
            return Err(ENOMEM);
        }
        // SAFETY: The queue is ours, and nothing is queued unless this is dismissed.
        let unused = ScopeGuard::new(|| unsafe { bindings::destroy_workqueue(queue) });
        let state = State {
            markers: Opaque::zeroed(),
            work: Opaque::zeroed(),
            queue,
            owner,
        };
        let state = KBox::pin(state, GFP_KERNEL)?;
        // SAFETY: The name is a format without arguments.
        let shrinker = unsafe { bindings::shrinker_alloc(flags, name.as_char_ptr()) };
        if shrinker.is_null() {
            return Err(ENOMEM);
        }
        // SAFETY: The list is pinned, and the shrinker is ours until it is registered.
        unsafe {
            to_result(bindings::__list_lru_init(
                state.markers.get(),
                true,
                shrinker,
            ))
            .inspect_err(|_| bindings::shrinker_free(shrinker))?;
            bindings::init_work(state.work.get(), Some(Self::launder));
            (*shrinker).batch = (SCAN_BYTES / PAGE_SIZE) as c_long;
            (*shrinker).count_objects = Some(Self::count);
            (*shrinker).scan_objects = Some(Self::scan);
            (*shrinker).private_data = ptr::from_ref(&*state).cast_mut().cast();
            bindings::shrinker_register(shrinker);
        }
        unused.dismiss();
        // INVARIANT: Just established.
        Ok(Self { shrinker, state })
    }

    /// Sees to it that pressure on the cgroup and the node of `folio` reaches the shrinker.
    pub(crate) fn watch(&self, folio: &Folio, effort: Effort) -> Result {
        let markers = self.state.markers.get();
        let guard = rcu::read_lock();
        let Some(memcg) = Cgroup::of(folio, &guard).below_root() else {
            return Ok(());
        };
        // SAFETY: The list and the folio are valid. RCU keeps the cgroup, and then a reference
        // does. Allocating the marker in the cgroup's name prepares the list for that cgroup.
        unsafe {
            let node = bindings::folio_nid(folio.as_ptr());
            if bindings::list_lru_count_one(markers, node, memcg) != 0
                || !bindings::mem_cgroup_tryget(memcg)
            {
                return Ok(());
            }
            drop(guard);
            let _reference = ScopeGuard::new(|| bindings::mem_cgroup_put(memcg));
            let before = bindings::set_active_memcg(memcg);
            let marker = bindings::list_lru_alloc_item(markers, effort.gfp());
            bindings::set_active_memcg(before);
            if marker.is_null() {
                return Err(ENOMEM);
            }
            bindings::INIT_LIST_HEAD(marker);
            bindings::list_lru_add(markers, marker, node, memcg);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The kernel calls it as `shrinker::count_objects`.
    unsafe extern "C" fn count(
        shrinker: *mut bindings::shrinker,
        _: *mut bindings::shrink_control,
    ) -> c_ulong {
        // SAFETY: By the invariant this is the state, which outlives the registration.
        let state = unsafe { &*(*shrinker).private_data.cast::<State<T>>() };
        state.owner.count() as c_ulong
    }

    /// # Safety
    ///
    /// The kernel calls it as `shrinker::scan_objects`.
    unsafe extern "C" fn scan(
        shrinker: *mut bindings::shrinker,
        control: *mut bindings::shrink_control,
    ) -> c_ulong {
        // SAFETY: By the invariant this is the state, which outlives the registration, and the
        // kernel keeps the control and its cgroup for the call.
        let (state, control, cgroup) = unsafe {
            let state = &*(*shrinker).private_data.cast::<State<T>>();
            (state, &*control, Cgroup::from_raw((*control).memcg))
        };
        let scan = state.owner.scan(control.nr_to_scan as u64, cgroup);
        let (markers, node, memcg) = (state.markers.get(), control.nid, control.memcg);
        // SAFETY: The work and the list are initialised, and `drop` waits for the work.
        unsafe {
            bindings::mm_account_reclaimed_pages(scan.freed as c_ulong);
            if scan.met_dirty {
                bindings::queue_work(state.queue, state.work.get());
            }
            // A cgroup inherits the markers of its dead children, and needs only one.
            let mut spare = bindings::list_lru_count_one(markers, node, memcg).saturating_sub(1);
            if spare != 0 {
                let keep_one = ptr::dangling_mut();
                bindings::list_lru_walk_one(
                    markers,
                    node,
                    memcg,
                    Some(unmark),
                    keep_one,
                    &mut spare,
                );
            }
        }
        scan.freed as c_ulong
    }

    /// # Safety
    ///
    /// The kernel calls it as `work_struct::func`.
    unsafe extern "C" fn launder(work: *mut bindings::work_struct) {
        // SAFETY: The work is part of a state, which is freed only when the work is idle.
        let state = unsafe { &*container_of!(Opaque::cast_from(work), State<T>, work) };
        state.owner.launder();
    }
}

/// Frees a marker; but not the last of its list, unless `keep_one` is null.
///
/// # Safety
///
/// It is called by a walk of the list of markers.
unsafe extern "C" fn unmark(
    marker: *mut bindings::list_head,
    list: *mut bindings::list_lru_one,
    keep_one: *mut c_void,
) -> bindings::lru_status {
    // SAFETY: The walk holds the lock of the list, which owns the marker.
    unsafe {
        if !keep_one.is_null() && (*list).nr_items == 1 {
            return bindings::lru_status::LRU_SKIP;
        }
        bindings::list_lru_isolate(list, marker);
        bindings::kfree(marker.cast());
    }
    bindings::lru_status::LRU_REMOVED
}

impl<T: Reclaim> Drop for Shrinker<T> {
    fn drop(&mut self) {
        let markers = self.state.markers.get();
        // SAFETY: By the invariant all four are live. `shrinker_free` waits for the callbacks,
        // which alone queue the work.
        unsafe {
            bindings::shrinker_free(self.shrinker);
            bindings::cancel_work_sync(self.state.work.get());
            bindings::destroy_workqueue(self.state.queue);
            // A dying cgroup can move its marker to a list that the walk has passed.
            while bindings::list_lru_count(markers) != 0 {
                bindings::list_lru_walk(markers, Some(unmark), ptr::null_mut(), c_ulong::MAX);
            }
            bindings::list_lru_destroy(markers);
        }
    }
}
