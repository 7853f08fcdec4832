// SPDX-License-Identifier: GPL-2.0

//! How much memory there is, whose it is, and how hard to try for it.

use super::Folio;
use crate::linux::{bindings, Kernel};
use core::{marker::PhantomData, ptr};
use kernel::{alloc::Flags, sync::rcu};

/// The pages of memory that the machine has.
pub fn total_pages() -> u64 {
    // SAFETY: It only reads a counter.
    unsafe { bindings::totalram_pages() as u64 }
}

/// The pages that the machine could give without swapping: `MemAvailable`.
pub fn available_pages() -> u64 {
    // SAFETY: It only reads counters.
    unsafe { bindings::si_mem_available() as u64 }
}

/// The pages that the current task can be charged before a cgroup has to reclaim.
pub fn cgroup_margin() -> u64 {
    let guard = rcu::read_lock();
    // SAFETY: Each cgroup is valid under the guard.
    let margin = |memcg| unsafe { bindings::memcg_margin(memcg) as u64 };
    let margins = Cgroup::current(&guard).lineage().map(margin);
    margins.min().unwrap_or(u64::MAX)
}

/// How hard an allocation tries. Each kind is charged to the caller's cgroup.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effort {
    /// Does not sleep, and even in reclaim leaves the reserves alone.
    Instant,
    /// For what one can do without, such as pages read ahead.
    Light,
    /// Reclaims what it can, then fails rather than have something killed.
    Patient,
    /// Calls the OOM killer, as a page fault must: it would only be retried.
    Insistent,
}

impl Effort {
    pub(super) fn gfp(self) -> bindings::gfp_t {
        const ACCOUNT: u32 = bindings::GFP_KERNEL_ACCOUNT & !bindings::GFP_KERNEL;
        const QUIET: u32 = bindings::GFP_KERNEL_ACCOUNT | bindings::__GFP_NOWARN;
        match self {
            Self::Instant => bindings::GFP_NOWAIT | bindings::__GFP_NOMEMALLOC | ACCOUNT,
            Self::Light => QUIET | bindings::__GFP_NORETRY,
            Self::Patient => QUIET | bindings::__GFP_RETRY_MAYFAIL,
            Self::Insistent => bindings::GFP_KERNEL_ACCOUNT,
        }
    }

    pub(crate) fn flags(self) -> Flags {
        Kernel::flags(self.gfp())
    }
}

/// A memory cgroup.
///
/// # Invariants
///
/// It is null for the root cgroup, or for none, and otherwise valid for `'a`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Cgroup<'a>(*mut bindings::mem_cgroup, PhantomData<&'a ()>);

impl<'a> Cgroup<'a> {
    #[cfg(CONFIG_KUNIT)]
    pub(crate) const ROOT: Self = Self(ptr::null_mut(), PhantomData);

    /// # Safety
    ///
    /// `memcg` is null, or valid for `'a`.
    pub(super) unsafe fn from_raw(memcg: *mut bindings::mem_cgroup) -> Self {
        // SAFETY: It is valid, since it is not null.
        let root = memcg.is_null() || unsafe { bindings::parent_mem_cgroup(memcg) }.is_null();
        Self(if root { ptr::null_mut() } else { memcg }, PhantomData)
    }

    /// The cgroup of the current task.
    pub(crate) fn current(_: &'a rcu::Guard) -> Self {
        // SAFETY: RCU keeps a task's cgroup.
        unsafe { Self::from_raw(bindings::current_memcg()) }
    }

    /// The cgroup that pays for `folio`.
    pub(crate) fn of(folio: &Folio, _: &'a rcu::Guard) -> Self {
        // SAFETY: The folio is alive, and RCU keeps its cgroup.
        unsafe { Self::from_raw(bindings::folio_memcg(folio.as_ptr())) }
    }

    /// The C cgroup, unless this is the root.
    pub(super) fn below_root(self) -> Option<*mut bindings::mem_cgroup> {
        (!self.0.is_null()).then_some(self.0)
    }

    /// The pages that it may use: the least of its limits, its ancestors' and the machine's.
    pub(crate) fn pages(self) -> u64 {
        // SAFETY: Each cgroup is valid for `'a`.
        let limit = |memcg| unsafe { bindings::memcg_limit(memcg) as u64 };
        self.lineage().map(limit).fold(total_pages(), u64::min)
    }

    /// It and its ancestors, which are valid for `'a`. The root alone gives nothing.
    fn lineage(self) -> impl Iterator<Item = *mut bindings::mem_cgroup> + 'a {
        core::iter::successors(self.below_root(), |&memcg| {
            // SAFETY: By the invariant the cgroup is valid, and it keeps its ancestors.
            Some(unsafe { bindings::parent_mem_cgroup(memcg) }).filter(|parent| !parent.is_null())
        })
    }
}
