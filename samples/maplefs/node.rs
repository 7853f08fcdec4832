// SPDX-License-Identifier: GPL-2.0

//! What maplefs keeps for an inode, beside its data.

#![forbid(unsafe_code)]

use crate::{
    budget::Charge,
    vfs::{Kind, Time},
};
use core::cmp::Ordering;
use kernel::{new_mutex, prelude::*, rbtree::RBTree, sync::Mutex};
use maple_rs::{linux::Kernel, tree::Tree};

#[pin_data]
pub(crate) struct Node {
    pub(crate) born: Time,
    /// For the inode and its names.
    pub(crate) charge: Charge,
    /// Only a directory has them.
    entries: Option<Pin<KBox<Mutex<Entries>>>>,
    #[pin]
    pub(crate) xattrs: Mutex<RBTree<Bytes, Xattr>>,
}

impl Node {
    pub(crate) fn new(kind: Kind, born: Time, charge: Charge) -> Result<impl PinInit<Self>> {
        let entries = match kind {
            Kind::DIRECTORY => {
                let entries = Entries {
                    tree: Tree::new().merging_with(GFP_KERNEL_ACCOUNT),
                    next: 0,
                };
                Some(KBox::pin_init(new_mutex!(entries), GFP_KERNEL_ACCOUNT)?)
            }
            _ => None,
        };
        Ok(pin_init!(Self { born, charge, entries, xattrs <- new_mutex!(RBTree::new()) }))
    }

    pub(crate) fn entries(&self) -> Result<&Mutex<Entries>> {
        self.entries.as_deref().ok_or(ENOTDIR)
    }
}

/// The names in a directory, each at the offset that it keeps for as long as it exists.
pub(crate) struct Entries {
    pub(crate) tree: Tree<KBox<Entry>, Kernel>,
    /// Offsets are given out cyclically from here, so that one is not soon reused.
    pub(crate) next: u64,
}

/// What `readdir` says of a name.
pub(crate) struct Entry {
    pub(crate) name: Bytes,
    pub(crate) number: u64,
    pub(crate) kind: Kind,
}

/// The value of an extended attribute.
pub(crate) struct Xattr {
    pub(crate) value: KVVec<u8>,
    pub(crate) _charge: Charge,
}

/// A name, which its owner's cgroup pays for.
#[derive(PartialEq, Eq)]
pub(crate) struct Bytes(pub(crate) KVec<u8>);

impl Bytes {
    pub(crate) fn new(bytes: &[u8]) -> Result<Self> {
        let mut copy = KVec::new();
        copy.extend_from_slice(bytes, GFP_KERNEL_ACCOUNT)?;
        Ok(Self(copy))
    }
}

impl Ord for Bytes {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.as_slice().cmp(&other.0)
    }
}

impl PartialOrd for Bytes {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
