// SPDX-License-Identifier: GPL-2.0

//! Directories. The dentry cache finds a name; a tree gives each an offset, for `readdir`.

#![forbid(unsafe_code)]

use crate::{
    budget::INODE,
    mount::Mount,
    node::{Bytes, Entry},
    vfs::{Directories, Inode, Kind, Listing, Locked, Name, Place},
};
use core::ops::RangeInclusive;
use kernel::prelude::*;

/// The position of a listing that has had only the dots, and of one that has had everything.
const START: u64 = 2;
const END: u64 = i32::MAX as u64;

/// The offsets of names. They fit the `off_t` of a 32-bit program.
const OFFSETS: RangeInclusive<u64> = START + 1..=END - 1;

/// What a name adds to the size of its directory, as on tmpfs.
const ENTRY_SIZE: u64 = 20;

/// Gives a new name an offset.
fn insert(place: Place<'_, Mount>, inode: &Inode<Mount>) -> Result<u64> {
    let entry = Entry {
        name: Bytes::new(place.name.as_bytes())?,
        number: inode.number(),
        kind: inode.kind(),
    };
    let entry = KBox::new(entry, GFP_KERNEL_ACCOUNT)?;
    let entries = &mut *place.directory.node().entries()?.lock();
    let mut tree = entries.tree.write();
    let offset = tree.alloc_cyclic(&mut entries.next, OFFSETS, entry, GFP_KERNEL_ACCOUNT);
    let offset = offset.map_err(|refused| match Error::from(refused) {
        EBUSY => ENOSPC,
        error => error,
    })?;
    place
        .directory
        .set_size(place.directory.size() + ENTRY_SIZE);
    Ok(offset)
}

/// Makes a name that has an offset stand for another inode. It needs no memory.
fn repoint(place: Place<'_, Mount>, inode: &Inode<Mount>) -> Result {
    let mut entries = place.directory.node().entries()?.lock();
    let mut tree = entries.tree.write();
    let entry = tree.entry_mut(place.name.offset()).ok_or(ENOENT)?.value;
    (entry.number, entry.kind) = (inode.number(), inode.kind());
    Ok(())
}

/// Frees the offset of a name. It needs no memory.
fn erase(place: Place<'_, Mount>) -> Result {
    let mut entries = place.directory.node().entries()?.lock();
    entries
        .tree
        .write()
        .erase(place.name.offset())
        .ok_or(ENOENT)?;
    place
        .directory
        .set_size(place.directory.size() - ENTRY_SIZE);
    Ok(())
}

/// Fails if `inode` is a directory that has names in it.
fn check_removable(inode: &Inode<Mount>) -> Result {
    match inode.node().entries() {
        Ok(entries) if !entries.lock().tree.is_empty() => Err(ENOTEMPTY),
        _ => Ok(()),
    }
}

/// Gives back what a name of `inode` costs. The last is paid for with the inode.
fn uncharge_name(inode: &Locked<Mount>) {
    if inode.kind() != Kind::DIRECTORY && inode.links() > 1 {
        inode.node().charge.shrink(INODE);
    }
}

impl Directories for Mount {
    const EMPTY_SIZE: u64 = 2 * ENTRY_SIZE;

    fn add(place: Place<'_, Self>, inode: &Inode<Self>) -> Result {
        insert(place, inode).map(|offset| place.name.set_offset(offset))
    }

    fn link(place: Place<'_, Self>, inode: &Locked<Self>) -> Result {
        let cost = if inode.links() == 0 { 0 } else { INODE };
        inode.node().charge.grow(cost)?;
        Self::add(place, inode).inspect_err(|_| inode.node().charge.shrink(cost))
    }

    fn remove(place: Place<'_, Self>, inode: &Locked<Self>) -> Result {
        check_removable(inode)?;
        erase(place)?;
        uncharge_name(inode);
        Ok(())
    }

    /// A name that stays keeps its offset, whichever inode it then stands for.
    fn rename(
        (from, inode): (Place<'_, Self>, &Inode<Self>),
        (to, replaced): (Place<'_, Self>, Option<&Locked<Self>>),
        whiteout: Option<(&Name, &Inode<Self>)>,
    ) -> Result {
        let offset = match replaced {
            Some(replaced) => {
                check_removable(replaced)?;
                repoint(to, inode)?;
                uncharge_name(replaced);
                to.name.offset()
            }
            None => insert(to, inode)?,
        };
        match whiteout {
            Some((name, whiteout)) => {
                repoint(from, whiteout)?;
                name.set_offset(from.name.offset());
            }
            None => erase(from)?,
        }
        from.name.set_offset(offset);
        Ok(())
    }

    fn exchange(
        (one, its_inode): (Place<'_, Self>, &Inode<Self>),
        (other, others_inode): (Place<'_, Self>, &Inode<Self>),
    ) -> Result {
        repoint(one, others_inode)?;
        repoint(other, its_inode)?;
        let offset = one.name.offset();
        one.name.set_offset(other.name.offset());
        other.name.set_offset(offset);
        Ok(())
    }

    /// The newest name comes first, so a listing ends however fast names are added.
    fn list(directory: &Inode<Self>, listing: &mut Listing<'_>) -> Result {
        let highest = match listing.position() {
            START => *OFFSETS.end(),
            END.. => return Ok(()),
            position => position,
        };
        let mut entries = directory.node().entries()?.lock();
        for entry in entries.tree.view().iter(..=highest).rev() {
            let Entry { name, number, kind } = entry.value;
            listing.set_position(entry.first);
            if !listing.emit(&name.0, *number, *kind) {
                return Ok(());
            }
        }
        listing.set_position(END);
        Ok(())
    }
}
