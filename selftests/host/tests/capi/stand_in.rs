// SPDX-License-Identifier: GPL-2.0

//! What the C interface takes from the kernel, for one thread.

macro_rules! warn_on {
    ($condition:expr) => {
        assert!(!$condition)
    };
}

pub(crate) use warn_on;

#[allow(non_camel_case_types, non_upper_case_globals)]
pub mod bindings {
    pub type gfp_t = u32;
    pub type spinlock_t = bool;
    pub type maple_tree__bindgen_ty_1 = u32;

    #[repr(C)]
    pub struct maple_tree {
        pub ma_lock: u32,
        pub ma_flags: u32,
        pub ma_root: u64,
    }

    #[derive(Clone, Copy, Default)]
    #[repr(C)]
    pub struct ma_state {
        pub tree: usize,
        pub index: u64,
        pub last: u64,
        pub node: [u64; 5],
        pub node_request: u64,
        pub status: u32,
        pub depth_and_offset: [u8; 2],
        pub mas_flags: u8,
        pub end: u8,
        pub store_type: u32,
    }

    pub const maple_status_ma_active: u32 = 0;
    pub const maple_status_ma_start: u32 = 1;
    pub const maple_status_ma_root: u32 = 2;
    pub const maple_status_ma_none: u32 = 3;
    pub const maple_status_ma_pause: u32 = 4;
    pub const maple_status_ma_overflow: u32 = 5;
    pub const maple_status_ma_underflow: u32 = 6;
    pub const maple_status_ma_error: u32 = 7;

    pub const MT_FLAGS_ALLOC_RANGE: u32 = 1;
    pub const MT_FLAGS_USE_RCU: u32 = 2;
    pub const MT_FLAGS_HEIGHT_OFFSET: u32 = 2;
    pub const MT_FLAGS_HEIGHT_MASK: u32 = 0x7c;
    pub const MT_FLAGS_LOCK_EXTERN: u32 = 0x300;
    pub const MT_FLAGS_ALLOC_WRAPPED: u32 = 0x800;
    pub const MAPLE_RESERVED_RANGE: u32 = 4096;
    pub const ___GFP_NOFAIL_BIT: u32 = 1;

    /// # Safety
    ///
    /// `lock` is valid.
    pub unsafe fn spin_lock(lock: *mut spinlock_t) {
        // SAFETY: The caller says so.
        assert!(!unsafe { lock.replace(true) }, "a deadlock");
    }

    /// # Safety
    ///
    /// `lock` is valid.
    pub unsafe fn spin_unlock(lock: *mut spinlock_t) {
        // SAFETY: The caller says so.
        assert!(unsafe { lock.replace(false) }, "the lock was not held");
    }
}

pub mod alloc {
    /// Bit 0 allows sleeping.
    #[derive(Clone, Copy)]
    pub struct Flags(pub u32);

    impl std::ops::BitOr for Flags {
        type Output = Self;

        fn bitor(self, other: Self) -> Self {
            Self(self.0 | other.0)
        }
    }

    pub mod flags {
        pub const GFP_KERNEL: super::Flags = super::Flags(1);
        pub const GFP_ATOMIC: super::Flags = super::Flags(0);
        pub const GFP_NOWAIT: super::Flags = super::Flags(0);
    }
}

pub mod error {
    use crate::tree;

    #[derive(Clone, Copy)]
    pub struct Error(i32);

    pub type Result<T = ()> = std::result::Result<T, Error>;

    pub mod code {
        pub const ENOMEM: super::Error = super::Error(-12);
        pub const EBUSY: super::Error = super::Error(-16);
        pub const EEXIST: super::Error = super::Error(-17);
        pub const EINVAL: super::Error = super::Error(-22);
    }

    impl Error {
        pub fn to_errno(self) -> i32 {
            self.0
        }
    }

    impl From<tree::Error> for Error {
        fn from(error: tree::Error) -> Self {
            match error {
                tree::Error::NoMemory => code::ENOMEM,
                _ => code::EINVAL,
            }
        }
    }
}

pub mod sync {
    pub mod rcu {
        pub use maple_selftests::probe::pin as read_lock;
    }
}

pub mod types {
    pub type Opaque<T> = std::cell::UnsafeCell<T>;

    pub struct ScopeGuard<F: FnMut()>(F);

    impl<F: FnMut()> ScopeGuard<F> {
        pub fn new(at_end: F) -> Self {
            Self(at_end)
        }
    }

    impl<F: FnMut()> Drop for ScopeGuard<F> {
        fn drop(&mut self) {
            self.0();
        }
    }
}

/// This copy of the tree has traits of its own, which pass everything on to the probe.
pub mod linux {
    use super::alloc::Flags;
    use crate::tree::{Deferred, Env, Node, Word};
    use maple_rs::tree as probed;
    use maple_selftests::{probe, watched::Watched};
    use std::{alloc::Layout, ptr::NonNull, sync::atomic::Ordering};

    type Probe = probe::Probe<15, Watched>;
    type Callback<Head> = unsafe extern "C" fn(*mut Head);

    pub struct Kernel;

    impl Kernel {
        pub fn flags(gfp: u32) -> Flags {
            Flags(gfp)
        }

        pub fn may_sleep(flags: Flags) -> bool {
            flags.0 & 1 != 0
        }
    }

    // SAFETY: Each method is the probe's, whose nodes and heads have the same layout.
    unsafe impl Env for Kernel {
        const NOWAIT: Flags = Flags(0);
        const DEFERS_EMPTY_SUBTREES: bool = true;
        type Word = Watched;
        type Flags = Flags;
        type ReadGuard = probe::Guard;
        type LockGuard<'a> = ();

        fn alloc_node(_: Flags) -> Option<NonNull<Node<Self>>> {
            <Probe as probed::Env>::alloc_node(()).map(NonNull::cast)
        }

        unsafe fn free_node(node: NonNull<Node<Self>>) {
            // SAFETY: The contract is the same.
            unsafe { <Probe as probed::Env>::free_node(node.cast()) }
        }

        unsafe fn retire_node(node: NonNull<Node<Self>>) {
            // SAFETY: The contract is the same.
            unsafe { <Probe as probed::Env>::retire_node(node.cast()) }
        }

        unsafe fn defer(head: NonNull<Deferred>, callback: Callback<Deferred>) {
            // SAFETY: The contract is the same, and so is the layout of the head.
            unsafe {
                let callback = std::mem::transmute::<Callback<Deferred>, Callback<_>>(callback);
                <Probe as probed::Env>::defer(head.cast(), callback)
            }
        }

        fn alloc(_: Layout, _: Flags) -> Option<NonNull<u8>> {
            None
        }

        unsafe fn free(_: NonNull<u8>, _: Layout) {
            unreachable!("no value is allocated");
        }

        fn synchronize() {
            <Probe as probed::Env>::synchronize();
        }
    }

    // SAFETY: Each method is that of the other copy of the trait.
    unsafe impl Word for Watched {
        fn new(value: u64) -> Self {
            probed::Word::new(value)
        }

        fn load(&self, order: Ordering) -> u64 {
            probed::Word::load(self, order)
        }

        fn store(&self, value: u64, order: Ordering) {
            probed::Word::store(self, value, order);
        }

        fn compare_exchange(&self, current: u64, new: u64, order: Ordering) -> bool {
            probed::Word::compare_exchange(self, current, new, order)
        }

        fn fence(order: Ordering) {
            <Self as probed::Word>::fence(order);
        }
    }
}
