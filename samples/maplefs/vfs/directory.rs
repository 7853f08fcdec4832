// SPDX-License-Identifier: GPL-2.0

//! Directories: making inodes, and giving, moving and removing their names.
//!
//! The dentry cache is the record of the names, and `fs/libfs.c` keeps it, the link counts and the
//! times. The file system hears of each change first, and may refuse it.

use super::{
    acl, attributes, file, inode::Private, Attributes, Files, Inode, Kind, Listing, Locked, Time,
};
use core::{mem::ManuallyDrop, ops::Deref, ptr, slice};
use kernel::{
    error::{from_result, to_result},
    page::PAGE_SIZE,
    prelude::*,
    types::{Opaque, ScopeGuard},
};
use maple_rs::{
    cache::{Cache, Mapping},
    linux::bindings::{self, dentry, inode, mnt_idmap},
};

/// A file system's directories. A method that fails has changed nothing.
pub(crate) trait Directories: Attributes + Files {
    /// The size of a new directory.
    const EMPTY_SIZE: u64;

    /// A new inode gets its name.
    fn add(place: Place<'_, Self>, inode: &Inode<Self>) -> Result;

    /// An inode gets another name, or one of `O_TMPFILE` its first.
    fn link(place: Place<'_, Self>, inode: &Locked<Self>) -> Result;

    /// An inode loses a name. It fails with `ENOTEMPTY` for a directory that has names in it.
    fn remove(place: Place<'_, Self>, inode: &Locked<Self>) -> Result;

    /// An inode moves, with its [`Name`], over what may be there. A whiteout takes its old place.
    fn rename(
        from: (Place<'_, Self>, &Inode<Self>),
        to: (Place<'_, Self>, Option<&Locked<Self>>),
        whiteout: Option<(&Name, &Inode<Self>)>,
    ) -> Result;

    /// Two inodes change places, each with its [`Name`].
    fn exchange(
        one: (Place<'_, Self>, &Inode<Self>),
        other: (Place<'_, Self>, &Inode<Self>),
    ) -> Result;

    /// Goes on with a listing, which is past the dots at positions 0 and 1.
    fn list(directory: &Inode<Self>, listing: &mut Listing<'_>) -> Result;
}

/// A dentry, which has a word for the file system's use.
///
/// # Invariants
///
/// It is referenced, and this task has locked its directory for writing.
#[repr(transparent)]
pub(crate) struct Name(Opaque<dentry>);

impl Name {
    /// # Safety
    ///
    /// `dentry` meets the invariants for all of `'a`.
    unsafe fn from_raw<'a>(dentry: *mut dentry) -> &'a Self {
        // SAFETY: The type is transparent.
        unsafe { &*dentry.cast() }
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        // SAFETY: By the invariants nobody can rename it, and the name has that many bytes.
        unsafe {
            let name = (*self.0.get()).__bindgen_anon_1.d_name;
            slice::from_raw_parts(
                name.name,
                name.__bindgen_anon_1.__bindgen_anon_1.len as usize,
            )
        }
    }

    /// What [`set_offset`](Self::set_offset) last said.
    pub(crate) fn offset(&self) -> u64 {
        // SAFETY: By the invariants the word is ours.
        unsafe { (*self.0.get()).d_fsdata }.addr() as u64
    }

    pub(crate) fn set_offset(&self, offset: u64) {
        // SAFETY: By the invariants the word is ours, and nothing takes it for a pointer.
        unsafe { (*self.0.get()).d_fsdata = ptr::without_provenance_mut(offset as usize) };
    }
}

/// A name, and the directory that it is in.
pub(crate) struct Place<'a, F> {
    pub(crate) directory: &'a Locked<F>,
    pub(crate) name: &'a Name,
}

impl<F> Clone for Place<'_, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for Place<'_, F> {}

impl<F: Directories> Place<'_, F> {
    /// # Safety
    ///
    /// `directory` is one of `F` that this task has locked for writing, and `name` is a dentry in
    /// it, for as long as the result lives.
    unsafe fn from_raw(directory: *mut inode, name: *mut dentry) -> Self {
        // SAFETY: That meets the invariants of both.
        let (directory, name) = unsafe { (Locked::from_raw(directory), Name::from_raw(name)) };
        Self { directory, name }
    }

    /// Gives `new` this name, which keeps it in memory until it is unlinked.
    ///
    /// # Safety
    ///
    /// The dentry is negative.
    unsafe fn fill(self, new: NewInode<F>) -> Result<c_int> {
        F::add(self, &new)?;
        // SAFETY: The directory is locked, and the dentry takes over the reference.
        unsafe {
            if new.kind() == Kind::DIRECTORY {
                bindings::inc_nlink(self.directory.as_raw());
            }
            bindings::d_make_persistent(self.name.0.get(), new.into_raw());
        }
        self.directory.note_modification();
        Ok(0)
    }
}

/// An inode that has no dentry yet.
///
/// # Invariants
///
/// It owns the only reference. Once `new` has returned it, it meets the invariants of [`Inode`].
pub(super) struct NewInode<F>(*mut Inode<F>);

impl<F: Directories> NewInode<F> {
    /// # Safety
    ///
    /// `sb` is a superblock whose `s_fs_info` is an `F`, and `parent` is null or a directory in it.
    pub(super) unsafe fn new(
        sb: *mut bindings::super_block,
        parent: *mut inode,
        mode: u16,
        device: u32,
    ) -> Result<Self> {
        // SAFETY: The superblock is valid, and has the mount.
        let (inode, mount) = unsafe { (bindings::new_inode(sb), &*(*sb).s_fs_info.cast::<F>()) };
        if inode.is_null() {
            return Err(ENOMEM);
        }
        let (new, kind) = (Self(inode.cast()), Kind::of_mode(mode));
        // SAFETY: Nobody else uses the inode yet. Its cache is dropped here, before `new` is, or
        // else when it is evicted.
        unsafe {
            bindings::inode_init_owner(&raw mut bindings::nop_mnt_idmap, inode, parent, mode);
            acl::inherit(inode, parent)?;
            let (number, node) =
                mount.new_node(kind, Time(bindings::simple_inode_init_ts(inode)))?;
            let cache = (kind == Kind::REGULAR)
                .then(|| Cache::new(mount.pool().clone(), Mapping::of_inode(inode)))
                .transpose()?;
            let private = pin_init!(Private::<F> { cache, node <- node });
            let private = KBox::pin_init(private, GFP_KERNEL_ACCOUNT)?;
            (*inode).i_private = KBox::into_raw(Pin::into_inner_unchecked(private)).cast();
            (*inode).i_ino = number;
            Self::set_operations(inode, kind, device);
        }
        Ok(new)
    }

    /// # Safety
    ///
    /// `inode` is a new one of `F`, and of that `kind`.
    unsafe fn set_operations(inode: *mut inode, kind: Kind, device: u32) {
        // SAFETY: Nobody else uses the inode yet, and the operations are static.
        unsafe {
            let common: &'static _ = &const { attributes::operations::<F>() };
            (*inode).i_op = common;
            match kind {
                Kind::REGULAR => (*inode).__bindgen_anon_3.i_fop = file::operations::<F>(),
                Kind::DIRECTORY => {
                    (*inode).i_op = directory_operations::<F>();
                    (*inode).__bindgen_anon_3.i_fop = listing_operations::<F>();
                    (*inode).i_size = F::EMPTY_SIZE as i64;
                    // For its "." entry.
                    bindings::inc_nlink(inode);
                    bindings::lockdep_annotate_inode_mutex_key(inode);
                }
                Kind::LINK => (*inode).i_op = link_operations::<F>(),
                _ => bindings::init_special_inode(inode, (*inode).i_mode, device),
            }
        }
    }

    fn under(parent: &Inode<F>, mode: u16, device: u32) -> Result<Self> {
        // SAFETY: By its invariants, the parent's superblock has an `F`.
        unsafe { Self::new((*parent.as_raw()).i_sb, parent.as_raw(), mode, device) }
    }

    pub(super) fn into_raw(self) -> *mut inode {
        ManuallyDrop::new(self).0.cast()
    }
}

impl<F> Deref for NewInode<F> {
    type Target = Inode<F>;

    fn deref(&self) -> &Inode<F> {
        // SAFETY: By the invariants it is one.
        unsafe { &*self.0 }
    }
}

impl<F> Drop for NewInode<F> {
    fn drop(&mut self) {
        // SAFETY: By the invariants there is a reference to drop.
        unsafe { bindings::iput(self.0.cast()) };
    }
}

fn directory_operations<F: Directories>() -> &'static bindings::inode_operations {
    &const {
        bindings::inode_operations {
            lookup: Some(bindings::simple_lookup),
            create: Some(create::<F>),
            mkdir: Some(mkdir::<F>),
            mknod: Some(mknod::<F>),
            symlink: Some(symlink::<F>),
            tmpfile: Some(tmpfile::<F>),
            link: Some(link::<F>),
            unlink: Some(remove::<F>),
            rmdir: Some(remove::<F>),
            rename: Some(rename::<F>),
            ..attributes::operations::<F>()
        }
    }
}

fn link_operations<F: Directories>() -> &'static bindings::inode_operations {
    &const {
        bindings::inode_operations {
            get_link: Some(bindings::simple_get_link),
            set_acl: None,
            ..attributes::operations::<F>()
        }
    }
}

fn listing_operations<F: Directories>() -> &'static bindings::file_operations {
    &const {
        bindings::file_operations {
            llseek: Some(llseek),
            iterate_shared: Some(iterate::<F>),
            read: Some(bindings::generic_read_dir),
            fsync: Some(bindings::noop_fsync),
            #[cfg(CONFIG_FILE_LOCKING)]
            setlease: Some(bindings::generic_setlease),
            ..pin_init::zeroed()
        }
    }
}

/// # Safety
///
/// The VFS calls it as `inode_operations::mknod`, for a directory of `F`.
unsafe extern "C" fn mknod<F: Directories>(
    _: *mut mnt_idmap,
    parent: *mut inode,
    name: *mut dentry,
    mode: u16,
    device: u32,
) -> c_int {
    // SAFETY: The VFS passes a locked directory, and a negative dentry in it.
    from_result(|| unsafe {
        let place = Place::<F>::from_raw(parent, name);
        place.fill(NewInode::under(place.directory, mode, device)?)
    })
}

/// # Safety
///
/// The VFS calls it as `inode_operations::create`, for a directory of `F`.
unsafe extern "C" fn create<F: Directories>(
    idmap: *mut mnt_idmap,
    parent: *mut inode,
    name: *mut dentry,
    mode: u16,
) -> c_int {
    // SAFETY: The arguments are as for `mknod`.
    unsafe { mknod::<F>(idmap, parent, name, mode | Kind::REGULAR.0, 0) }
}

/// # Safety
///
/// The VFS calls it as `inode_operations::mkdir`, for a directory of `F`.
unsafe extern "C" fn mkdir<F: Directories>(
    idmap: *mut mnt_idmap,
    parent: *mut inode,
    name: *mut dentry,
    mode: u16,
) -> *mut dentry {
    // SAFETY: The arguments are as for `mknod`.
    let made = unsafe { mknod::<F>(idmap, parent, name, mode | Kind::DIRECTORY.0, 0) };
    to_result(made).map_or_else(Error::to_ptr, |()| ptr::null_mut())
}

/// # Safety
///
/// The VFS calls it as `inode_operations::symlink`, for a directory of `F`.
unsafe extern "C" fn symlink<F: Directories>(
    _: *mut mnt_idmap,
    parent: *mut inode,
    name: *mut dentry,
    target: *const c_char,
) -> c_int {
    // SAFETY: The VFS passes a locked directory, a negative dentry in it, and a string. The new
    // inode is ours, and its link is freed with it.
    from_result(|| unsafe {
        let place = Place::<F>::from_raw(parent, name);
        let length = CStr::from_char_ptr(target).count_bytes();
        if length >= PAGE_SIZE {
            return Err(ENAMETOOLONG);
        }
        let new = NewInode::under(place.directory, Kind::LINK.0 | 0o777, 0)?;
        let link = bindings::kmemdup_nul(target, length, bindings::GFP_KERNEL_ACCOUNT);
        if link.is_null() {
            return Err(ENOMEM);
        }
        (*new.as_raw()).__bindgen_anon_5.i_link = link;
        (*new.as_raw()).i_size = length as i64;
        place.fill(new)
    })
}

/// # Safety
///
/// The VFS calls it as `inode_operations::tmpfile`, for a directory of `F`.
unsafe extern "C" fn tmpfile<F: Directories>(
    _: *mut mnt_idmap,
    parent: *mut inode,
    file: *mut bindings::file,
    mode: u16,
) -> c_int {
    // SAFETY: The VFS passes a directory, and a file whose dentry takes over the reference.
    from_result(|| unsafe {
        let new = NewInode::<F>::under(Inode::from_raw(parent), mode, 0)?;
        bindings::d_tmpfile(file, new.into_raw());
        let dentry = (*file).__bindgen_anon_1.f_path.dentry;
        Ok(bindings::finish_open(file, dentry, None))
    })
}

/// # Safety
///
/// The VFS calls it as `inode_operations::link`, for a directory of `F`.
unsafe extern "C" fn link<F: Directories>(
    old: *mut dentry,
    parent: *mut inode,
    name: *mut dentry,
) -> c_int {
    // SAFETY: The VFS passes a locked directory, a negative dentry in it, and a dentry of the same
    // mount whose inode is locked.
    from_result(|| unsafe {
        F::link(
            Place::from_raw(parent, name),
            Locked::from_raw((*old).d_inode),
        )?;
        Ok(bindings::simple_link(old, parent, name))
    })
}

/// # Safety
///
/// The VFS calls it as `inode_operations::unlink` or `rmdir`, for a directory of `F`.
unsafe extern "C" fn remove<F: Directories>(parent: *mut inode, name: *mut dentry) -> c_int {
    // SAFETY: The VFS passes a locked directory, and a dentry in it whose inode is locked.
    from_result(|| unsafe {
        let inode = Locked::from_raw((*name).d_inode);
        F::remove(Place::from_raw(parent, name), inode)?;
        Ok(match inode.kind() {
            Kind::DIRECTORY => bindings::simple_rmdir(parent, name),
            _ => bindings::simple_unlink(parent, name),
        })
    })
}

/// # Safety
///
/// The VFS calls it as `inode_operations::rename`, for directories of `F`.
unsafe extern "C" fn rename<F: Directories>(
    idmap: *mut mnt_idmap,
    old_parent: *mut inode,
    old: *mut dentry,
    new_parent: *mut inode,
    new: *mut dentry,
    flags: c_uint,
) -> c_int {
    use bindings::{RENAME_EXCHANGE, RENAME_NOREPLACE, RENAME_WHITEOUT};
    if flags & !(RENAME_NOREPLACE | RENAME_EXCHANGE | RENAME_WHITEOUT) != 0 {
        return EINVAL.to_errno();
    }
    // SAFETY: The VFS passes two locked directories, and a dentry in each. The old one has an
    // inode. The new one has one for an exchange, and otherwise none or one that is locked. A
    // whiteout gets a dentry of its own, which has the old name once the VFS has moved `old` away.
    from_result(|| unsafe {
        let from = (
            Place::<F>::from_raw(old_parent, old),
            Inode::from_raw((*old).d_inode),
        );
        let (to, target) = (Place::from_raw(new_parent, new), (*new).d_inode);
        let replaced = || (!target.is_null()).then(|| Locked::from_raw(target));
        if flags & RENAME_EXCHANGE != 0 {
            F::exchange(from, (to, Inode::from_raw(target)))?;
        } else if flags & RENAME_WHITEOUT != 0 {
            let mode = (bindings::S_IFCHR | bindings::WHITEOUT_MODE) as u16;
            let whiteout = NewInode::under(from.0.directory, mode, bindings::WHITEOUT_DEV)?;
            let name =
                bindings::d_alloc((*old).d_parent, &raw const (*old).__bindgen_anon_1.d_name);
            if name.is_null() {
                return Err(ENOMEM);
            }
            let _reference = ScopeGuard::new(|| bindings::dput(name));
            F::rename(
                from,
                (to, replaced()),
                Some((Name::from_raw(name), &whiteout)),
            )?;
            bindings::d_make_persistent(name, whiteout.into_raw());
        } else {
            F::rename(from, (to, replaced()), None)?;
        }
        let flags = flags & !RENAME_WHITEOUT;
        Ok(bindings::simple_rename(
            idmap, old_parent, old, new_parent, new, flags,
        ))
    })
}

/// # Safety
///
/// The VFS calls it as `file_operations::llseek`.
unsafe extern "C" fn llseek(file: *mut bindings::file, offset: i64, whence: c_int) -> i64 {
    match whence as u32 {
        // SAFETY: The caller keeps the file.
        bindings::SEEK_SET | bindings::SEEK_CUR => unsafe {
            bindings::generic_file_llseek(file, offset, whence)
        },
        _ => EINVAL.to_errno().into(),
    }
}

/// # Safety
///
/// The VFS calls it as `file_operations::iterate_shared`, for a directory of `F`.
unsafe extern "C" fn iterate<F: Directories>(
    file: *mut bindings::file,
    context: *mut bindings::dir_context,
) -> c_int {
    // SAFETY: The file keeps its inode, and the context is ours for the call.
    from_result(|| unsafe {
        if bindings::dir_emit_dots(file, context) {
            F::list(
                Inode::from_raw((*file).f_inode),
                &mut Listing::from_raw(context),
            )?;
        }
        Ok(0)
    })
}
