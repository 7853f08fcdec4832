// SPDX-License-Identifier: GPL-2.0

//! The kernel as an environment whose deferred drops run in process context.

use super::{bindings, unload, Kernel};
use crate::tree::{Deferred, Env, Event, Flaw, Node, RcuArc, RcuValue};
use core::alloc::Layout;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicPtr;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use kernel::alloc::Flags;
use kernel::prelude::*;
use kernel::{static_lock_class, sync::rcu, task::Task, types::Opaque};

/// As [`Kernel`], but what is dropped after a grace period is dropped by a workqueue, and may sleep.
///
/// It is the environment of a [`WorkArc`](super::WorkArc), and of an
/// [`AddressSpace`](crate::space::AddressSpace) whose attributes sleep when they are dropped. One
/// work item does all these drops in turn, so none may wait for another.
///
/// # Examples
///
/// ```
/// use kernel::sync::rcu;
/// use maple_rs::{linux::wait_for_drops, MapleTree, WorkArc};
///
/// struct Buffer(u64);
///
/// impl Drop for Buffer {
///     fn drop(&mut self) {
///         kernel::task::might_sleep();
///     }
/// }
///
/// let tree = KBox::pin_init(MapleTree::with_readers(), GFP_KERNEL)?;
/// tree.store(0..16, WorkArc::new(Buffer(7), GFP_KERNEL)?, GFP_KERNEL)?;
/// let found = tree.try_read(&rcu::read_lock())?.load(3).map(|entry| entry.value.0);
/// assert_eq!(found, Some(7));
/// tree.clear(.., GFP_KERNEL)?;
/// wait_for_drops();
/// # Ok::<(), Error>(())
/// ```
pub struct Worker;

/// What [`Worker::defer`] keeps in a [`Deferred`].
#[repr(C)]
struct Queued {
    next: *mut Queued,
    callback: unsafe extern "C" fn(*mut Deferred),
}

kernel::static_assert!(size_of::<Queued>() == size_of::<Deferred>());

/// What waits for the work item, newest first.
static QUEUE: AtomicPtr<Queued> = AtomicPtr::new(ptr::null_mut());

/// The task that runs callbacks just now, or null.
static RUNNER: AtomicPtr<bindings::task_struct> = AtomicPtr::new(ptr::null_mut());

struct WorkItem(Opaque<bindings::work_struct>);

// SAFETY: Once it is initialised only the workqueue touches it, under its own locks.
unsafe impl Sync for WorkItem {}

static WORK: WorkItem = WorkItem(Opaque::zeroed());

/// # Safety
///
/// It is called once, before anything else here. [`flush`] is called before the module goes.
pub(super) unsafe fn init() {
    let (name, class) = (c"maple_rs_drops".as_char_ptr(), static_lock_class!());
    // SAFETY: The work item is static and not yet in use, and so are its name and its class.
    unsafe { bindings::init_work_with_key(WORK.0.get(), Some(run), false, name, class.as_ptr()) };
}

/// Waits for the callbacks that have been queued so far.
pub(super) fn flush() {
    // SAFETY: The work item was initialised when the module was.
    unsafe { bindings::flush_work(WORK.0.get()) };
}

/// Whether this is one of the work item's callbacks, or has interrupted one.
#[inline]
pub(super) fn is_running_here() -> bool {
    RUNNER.load(Relaxed) == Task::current_raw()
}

extern "C" fn run(_: *mut bindings::work_struct) {
    // Pairs with the release in `defer`.
    let mut newest = QUEUE.swap(ptr::null_mut(), Acquire);
    if newest.is_null() {
        return;
    }
    rcu::synchronize_rcu();
    let mut oldest = ptr::null_mut();
    while !newest.is_null() {
        // SAFETY: Each head stays valid until its callback, and the swap made the list ours.
        let next = unsafe { ptr::replace(&raw mut (*newest).next, oldest) };
        (oldest, newest) = (newest, next);
    }
    RUNNER.store(Task::current_raw(), Relaxed);
    while !oldest.is_null() {
        // SAFETY: As above, and a grace period has passed since the callback was queued.
        unsafe {
            let Queued { next, callback } = oldest.read();
            callback(oldest.cast());
            oldest = next;
        }
        kernel::task::might_sleep();
    }
    RUNNER.store(ptr::null_mut(), Relaxed);
}

// SAFETY: `defer` waits for one of RCU's grace periods. The rest is `Kernel`'s, whose nodes are
// arrays of the same words.
unsafe impl Env for Worker {
    const NOWAIT: Flags = Kernel::NOWAIT;
    const DEFERS_EMPTY_SUBTREES: bool = true;

    type Word = <Kernel as Env>::Word;
    type Flags = Flags;
    type ReadGuard = rcu::Guard;
    type LockGuard<'a> = <Kernel as Env>::LockGuard<'a>;

    unsafe fn defer(head: NonNull<Deferred>, callback: unsafe extern "C" fn(*mut Deferred)) {
        let head = head.as_ptr().cast::<Queued>();
        // Pairs with the acquire in `run`.
        let _ = QUEUE.fetch_update(Release, Relaxed, |next| {
            // SAFETY: The head is ours until the callback, and has this size and alignment.
            unsafe { head.write(Queued { next, callback }) };
            Some(head)
        });
        let any_cpu = bindings::wq_misc_consts_WORK_CPU_UNBOUND as c_int;
        // SAFETY: The work item was initialised when the module was, and the queue is the system's.
        // The callback's module waits for it before it goes; see `super::unload`.
        unsafe { bindings::queue_work_on(any_cpu, bindings::system_dfl_wq, WORK.0.get()) };
        unload::note_deferral();
    }

    #[inline(always)]
    fn nowait(flags: Flags) -> Flags {
        Kernel::nowait(flags)
    }

    #[inline]
    fn alloc_node(flags: Flags) -> Option<NonNull<Node<Self>>> {
        Kernel::alloc_node(flags).map(NonNull::cast)
    }

    #[inline]
    unsafe fn free_node(node: NonNull<Node<Self>>) {
        // SAFETY: The contract is the same, and the node came from `Kernel`.
        unsafe { Kernel::free_node(node.cast()) }
    }

    #[inline]
    unsafe fn retire_node(node: NonNull<Node<Self>>) {
        // SAFETY: As above.
        unsafe { Kernel::retire_node(node.cast()) }
    }

    #[inline]
    fn alloc(layout: Layout, flags: Flags) -> Option<NonNull<u8>> {
        Kernel::alloc(layout, flags)
    }

    #[inline]
    unsafe fn free(memory: NonNull<u8>, layout: Layout) {
        // SAFETY: The contract is the same, and the memory came from `Kernel`.
        unsafe { Kernel::free(memory, layout) }
    }

    fn synchronize() {
        Kernel::synchronize();
    }

    #[inline(always)]
    fn trace(event: Event) {
        Kernel::trace(event);
    }

    #[inline(always)]
    fn audit(find_flaw: impl FnOnce() -> Option<Flaw>) {
        Kernel::audit(find_flaw);
    }
}

// SAFETY: As in a tree of `Worker`, whose grace periods and read guards are `Kernel`'s.
unsafe impl<T: Send + Sync> RcuValue<Kernel> for RcuArc<T, Worker> {}
