// SPDX-License-Identifier: GPL-2.0

//! Inodes, and what a file system keeps for each.

use core::{marker::PhantomData, ops::Deref};
use kernel::{prelude::*, sync::Arc, types::Opaque};
use maple_rs::{
    cache::{Cache, Pool},
    linux::bindings,
};

/// The state of one mount.
pub(crate) trait FileSystem: Sized + Send + Sync + 'static {
    /// What it keeps for an inode, until that is evicted.
    type Node: Send + Sync;

    /// The pool that the data of its regular files is in.
    fn pool(&self) -> &Arc<Pool>;

    /// The number and the node of a new inode.
    fn new_node(&self, kind: Kind, now: Time) -> Result<(u64, impl PinInit<Self::Node>)>;
}

/// A time of day.
#[derive(Clone, Copy)]
pub(crate) struct Time(pub(super) bindings::timespec64);

/// The type of an inode, as the bits of its mode that say so.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Kind(pub(super) u16);

impl Kind {
    pub(crate) const DIRECTORY: Self = Self(bindings::S_IFDIR as u16);
    pub(super) const REGULAR: Self = Self(bindings::S_IFREG as u16);
    pub(super) const LINK: Self = Self(bindings::S_IFLNK as u16);

    pub(super) fn of_mode(mode: u16) -> Self {
        Self(mode & bindings::S_IFMT as u16)
    }
}

/// What an inode's `i_private` owns.
#[pin_data]
pub(super) struct Private<F: FileSystem> {
    /// A regular file has one.
    pub(super) cache: Option<Cache>,
    #[pin]
    pub(super) node: F::Node,
}

/// An inode of the file system `F`.
///
/// # Invariants
///
/// It is referenced. Its `i_private` points to a [`Private<F>`], and its superblock's `s_fs_info`
/// to an `F`.
#[repr(transparent)]
pub(crate) struct Inode<F>(Opaque<bindings::inode>, PhantomData<F>);

impl<F: FileSystem> Inode<F> {
    /// # Safety
    ///
    /// `inode` meets the invariants for all of `'a`.
    pub(super) unsafe fn from_raw<'a>(inode: *mut bindings::inode) -> &'a Self {
        // SAFETY: The type is transparent.
        unsafe { &*inode.cast() }
    }

    pub(super) fn as_raw(&self) -> *mut bindings::inode {
        self.0.get()
    }

    fn private(&self) -> &Private<F> {
        // SAFETY: By the invariants this is one, and only eviction frees it.
        unsafe { &*(*self.as_raw()).i_private.cast() }
    }

    pub(crate) fn mount(&self) -> &F {
        // SAFETY: By the invariants this is one, and it is freed after the last inode.
        unsafe { &*(*(*self.as_raw()).i_sb).s_fs_info.cast() }
    }

    pub(crate) fn node(&self) -> &F::Node {
        &self.private().node
    }

    /// Its data, if it is a regular file.
    pub(crate) fn cache(&self) -> Option<&Cache> {
        self.private().cache.as_ref()
    }

    pub(crate) fn number(&self) -> u64 {
        // SAFETY: By the invariants the inode is valid, and its number never changes.
        unsafe { (*self.as_raw()).i_ino }
    }

    pub(crate) fn kind(&self) -> Kind {
        // SAFETY: By the invariants the inode is valid. C reads the mode, which `chmod` may change.
        Kind::of_mode(unsafe { bindings::inode_mode(self.as_raw()) })
    }
}

/// An inode whose lock this task has.
///
/// # Invariants
///
/// Its `i_rwsem` is held for writing.
#[repr(transparent)]
pub(crate) struct Locked<F>(Inode<F>);

impl<F: FileSystem> Locked<F> {
    /// # Safety
    ///
    /// `inode` meets the invariants, and those of [`Inode`], for all of `'a`.
    pub(super) unsafe fn from_raw<'a>(inode: *mut bindings::inode) -> &'a Self {
        // SAFETY: The type is transparent.
        unsafe { &*inode.cast() }
    }

    /// How many names it has.
    pub(crate) fn links(&self) -> u32 {
        // SAFETY: By the invariants the inode is locked, and so the count does not change.
        unsafe { (*self.as_raw()).__bindgen_anon_1.i_nlink }
    }

    pub(crate) fn size(&self) -> u64 {
        // SAFETY: By the invariants the inode is valid.
        unsafe { bindings::i_size_read(self.as_raw()) as u64 }
    }

    /// Sets the size of a directory. That of a regular file is its cache's to set.
    pub(crate) fn set_size(&self, size: u64) {
        if self.kind() == Kind::DIRECTORY {
            // SAFETY: By the invariants the inode is locked.
            unsafe { bindings::i_size_write(self.as_raw(), size as i64) };
        }
    }

    /// Sets the times of its last modification and change to now.
    pub(crate) fn note_modification(&self) {
        // SAFETY: By the invariants the inode is locked.
        unsafe { bindings::inode_touch(self.as_raw()) };
    }
}

impl<F> Deref for Locked<F> {
    type Target = Inode<F>;

    fn deref(&self) -> &Inode<F> {
        &self.0
    }
}
