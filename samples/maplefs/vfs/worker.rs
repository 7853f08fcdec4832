// SPDX-License-Identifier: GPL-2.0

//! Runs a closure in a kernel thread, and waits for it.
//!
//! The backing file system is called only this way, as a loop device calls its own. It then sees
//! neither the locks of a page fault, nor the user's credentials, limits or cgroup, nor a stack
//! that is deep already. Its allocations start no I/O, which might lead back here.

use core::ptr::NonNull;
use kernel::{container_of, prelude::*, types::Opaque};
use maple_rs::linux::bindings;

/// # Invariants
///
/// It owns a workqueue.
pub(crate) struct Worker(NonNull<bindings::workqueue_struct>);

// SAFETY: A workqueue does its own locking.
unsafe impl Send for Worker {}
// SAFETY: As above.
unsafe impl Sync for Worker {}

struct Call {
    work: Opaque<bindings::work_struct>,
    done: Opaque<bindings::completion>,
    /// Points to a `&mut dyn FnMut()` that is `Send`.
    job: *mut c_void,
}

impl Worker {
    /// The queue has a rescuer, since reclaim depends on it. It is not frozen for a suspend: it only
    /// works for tasks that are, and that would never get there if it stopped first.
    pub(crate) fn new() -> Result<Self> {
        // SAFETY: The name is a string.
        let queue = unsafe { bindings::alloc_reclaim_workqueue(c"maplefs".as_char_ptr()) };
        NonNull::new(queue).map(Self).ok_or(ENOMEM)
    }

    pub(crate) fn run<T: Send>(&self, mut job: impl FnMut() -> Result<T> + Send) -> Result<T> {
        let mut result = Err(EIO);
        self.call(&mut || result = job());
        result
    }

    fn call(&self, mut job: &mut (dyn FnMut() + Send)) {
        let call = core::pin::pin!(Call {
            work: Opaque::uninit(),
            done: Opaque::uninit(),
            job: (&raw mut job).cast(),
        });
        let work = call.work.get();
        // SAFETY: The call is pinned, and it and the job stay until the worker has finished with
        // them. A workqueue does not touch a work item after its function has begun.
        unsafe {
            bindings::init_completion(call.done.get());
            bindings::init_work_onstack(work, Some(Self::serve));
            bindings::queue_work(self.0.as_ptr(), work);
            bindings::wait_for_completion(call.done.get());
            bindings::destroy_work_on_stack(work);
        }
    }

    /// # Safety
    ///
    /// The kernel calls it as `work_struct::func`.
    unsafe extern "C" fn serve(work: *mut bindings::work_struct) {
        // SAFETY: The work is part of a call, whose caller sleeps until the completion. That takes
        // the completion's lock, so it outlasts this thread's last use of it.
        unsafe {
            let call = container_of!(Opaque::cast_from(work), Call, work);
            let flags = bindings::stacked_io_begin();
            (*(*call).job.cast::<&mut (dyn FnMut() + Send)>())();
            bindings::stacked_io_end(flags);
            bindings::complete(Opaque::cast_into(&raw const (*call).done));
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // SAFETY: By the invariant the queue is ours. This waits for `serve` to return.
        unsafe { bindings::destroy_workqueue(self.0.as_ptr()) };
    }
}
