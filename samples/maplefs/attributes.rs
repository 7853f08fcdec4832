// SPDX-License-Identifier: GPL-2.0

//! What `stat` says of an inode, changes to that, and extended attributes.

#![forbid(unsafe_code)]

use crate::{
    budget::Charge,
    mount::Mount,
    node::{Bytes, Xattr},
    vfs::{self, Attributes, Changes, Existing, Inode, Locked, Reply, Stat},
};
use kernel::{prelude::*, rbtree::RBTreeNode};
use maple_rs::cache::PAGE;

/// What an extended attribute counts for beside its name and value, as on tmpfs.
const XATTR_OVERHEAD: usize = 40;

impl Attributes for Mount {
    fn stat(inode: &Inode<Self>, stat: &mut Stat<'_>) {
        stat.set_birth(inode.node().born);
        stat.set_space(inode.cache().map_or(0, |cache| cache.used() * PAGE));
    }

    fn change(inode: &Locked<Self>, changes: &Changes) -> Result {
        if let Some((cache, size)) = inode.cache().zip(changes.size()) {
            let resized = size != cache.size();
            cache.truncate(size)?;
            // truncate(2) leaves the times to the file system.
            if resized && !changes.sets_modification_time() {
                inode.note_modification();
            }
        }
        Ok(())
    }

    fn get_xattr(inode: &Inode<Self>, name: &[u8], reply: &mut Reply<'_>) -> Result {
        let xattrs = inode.node().xattrs.lock();
        if xattrs.is_empty() {
            return Err(ENODATA);
        }
        reply.push(&xattrs.get(&Bytes::new(name)?).ok_or(ENODATA)?.value)
    }

    fn set_xattr(inode: &Inode<Self>, name: &[u8], value: &[u8], existing: Existing) -> Result {
        let cost = XATTR_OVERHEAD + name.len() + value.len();
        let mut xattr = Xattr {
            _charge: Charge::new(&inode.mount().budget, cost as u64)?,
            value: KVVec::new(),
        };
        xattr.value.extend_from_slice(value, GFP_KERNEL_ACCOUNT)?;
        let name = Bytes::new(name)?;
        let mut xattrs = inode.node().xattrs.lock();
        match (existing, xattrs.get(&name)) {
            (Existing::Forbidden, Some(_)) => return Err(EEXIST),
            (Existing::Required, None) => return Err(ENODATA),
            _ => xattrs.insert(RBTreeNode::new(name, xattr, GFP_KERNEL_ACCOUNT)?),
        };
        Ok(())
    }

    fn remove_xattr(inode: &Inode<Self>, name: &[u8]) -> Result {
        let name = Bytes::new(name)?;
        let removed = inode.node().xattrs.lock().remove(&name);
        removed.map(drop).ok_or(ENODATA)
    }

    fn list_xattrs(inode: &Inode<Self>, reply: &mut Reply<'_>) -> Result {
        let trusted = vfs::is_administrator();
        let xattrs = inode.node().xattrs.lock();
        let mut names = xattrs
            .keys()
            .filter(|name| trusted || !name.0.starts_with(b"trusted."));
        names.try_for_each(|name| reply.push_name(&name.0))
    }
}
