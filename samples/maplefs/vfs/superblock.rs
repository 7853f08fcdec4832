// SPDX-License-Identifier: GPL-2.0

//! A superblock: setting it up, its operations, and its end.

use super::{directory::NewInode, inode::Private, xattr, Directories, Gid, Kind, Uid};
use core::ptr;
use kernel::{
    error::from_result,
    fmt::Arguments,
    page::{PAGE_SHIFT, PAGE_SIZE},
    prelude::*,
    seq_file::SeqFile,
    str::CString,
};
use maple_rs::{
    cache::MAX_SIZE,
    linux::bindings::{self, dentry, inode, super_block},
};

/// A whole file system.
pub(crate) trait Mounts: Directories {
    /// The options that were given for a mount or a remount.
    type Options: Default + Send;

    /// What `statfs` calls it.
    const MAGIC: u32;

    /// Takes one option. `ENOPARAM` leaves it to the VFS, which knows `source` and names any other.
    fn set_option(
        options: &mut Self::Options,
        key: &CStr,
        value: Option<&CStr>,
    ) -> Result<(), Refusal>;

    /// Makes the state of a mount that has this device number.
    fn mount(options: &mut Self::Options, device: u32) -> Result<Self, Refusal>;

    fn root(&self) -> Root;

    fn remount(&self, options: &Self::Options) -> Result<(), Refusal>;

    /// Its inodes are about to be evicted, and its device number to be freed.
    fn begin_unmount(&self);

    fn sync_all(&self) -> Result;

    fn usage(&self) -> Usage;

    fn show_options(&self, out: &ShownOptions<'_>);
}

/// Why a mount is refused.
pub(crate) struct Refusal {
    pub(super) error: Error,
    /// For the user, unless memory has run out.
    pub(super) message: Option<CString>,
}

impl Refusal {
    pub(crate) fn new(error: Error, message: Arguments<'_>) -> Self {
        let message = CString::try_from_fmt(message).ok();
        Self { error, message }
    }
}

impl<E: Into<Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        let (error, message) = (error.into(), None);
        Self { error, message }
    }
}

/// The permissions and the owner of a new root directory.
#[derive(Clone, Copy)]
pub(crate) struct Root {
    pub(crate) mode: u16,
    pub(crate) uid: Uid,
    pub(crate) gid: Gid,
}

/// What `statfs` says. A total of 0 is no limit.
pub(crate) struct Usage {
    pub(crate) pages: u64,
    pub(crate) free_pages: u64,
    pub(crate) inodes: u64,
    pub(crate) free_inodes: u64,
}

/// The options in a line of `/proc/mounts`.
///
/// # Invariants
///
/// `raw` is the C side of `file`.
pub(crate) struct ShownOptions<'a> {
    file: &'a SeqFile,
    raw: *mut bindings::seq_file,
}

impl ShownOptions<'_> {
    pub(crate) fn add(&self, option: Arguments<'_>) {
        self.file.call_printf(fmt!(",{}", option));
    }

    /// Adds an option whose value may have commas or spaces.
    pub(crate) fn add_escaped(&self, key: &CStr, value: &CStr) {
        // SAFETY: By the invariant the file is ours to write, and both are strings.
        unsafe { bindings::seq_show_option(self.raw, key.as_char_ptr(), value.as_char_ptr()) };
    }
}

/// The mount that a superblock's `s_fs_info` owns.
///
/// # Safety
///
/// [`fill`] has succeeded for `sb` and `F`, and [`kill`] does not end during `'a`.
pub(super) unsafe fn mount_of<'a, F>(sb: *mut super_block) -> &'a F {
    // SAFETY: `fill` put it there, and only `kill` frees it.
    unsafe { &*(*sb).s_fs_info.cast() }
}

/// Makes the mount and its root.
///
/// # Safety
///
/// `sb` is new, is locked for the caller, and is of a type whose `kill_sb` is [`kill::<F>`].
pub(super) unsafe fn fill<F: Mounts>(
    sb: *mut super_block,
    options: &mut F::Options,
) -> Result<(), Refusal> {
    // SAFETY: The superblock is ours.
    let mount = KBox::new(F::mount(options, unsafe { (*sb).s_dev })?, GFP_KERNEL)?;
    let Root { mode, uid, gid } = mount.root();
    // SAFETY: As above, and the tables are static. From here on `kill` frees the mount, even after
    // a failure. The root's dentry takes over its inode, even if it fails.
    unsafe {
        (*sb).s_fs_info = KBox::into_raw(mount).cast();
        (*sb).s_op = operations::<F>();
        (*sb).s_xattr = xattr::handlers::<F>().as_ptr();
        (*sb).s_magic = F::MAGIC as c_ulong;
        (*sb).s_maxbytes = MAX_SIZE as i64;
        (*sb).s_blocksize = PAGE_SIZE;
        (*sb).s_blocksize_bits = PAGE_SHIFT as u8;
        (*sb).s_time_gran = 1;
        (*sb).s_d_flags |= bindings::dentry_flags_DCACHE_DONTCACHE;
        (*sb).s_flags |= bindings::SB_NOSEC;
        if cfg!(CONFIG_FS_POSIX_ACL) {
            (*sb).s_flags |= bindings::SB_POSIXACL;
        }
        bindings::super_set_random_uuid(sb);

        let mode = Kind::DIRECTORY.0 | mode & 0o7777;
        let root = NewInode::<F>::new(sb, ptr::null_mut(), mode, 0)?.into_raw();
        ((*root).i_uid.val, (*root).i_gid.val) = (uid.number(), gid.number());
        (*sb).s_root = bindings::d_make_root(root);
        if (*sb).s_root.is_null() {
            return Err(ENOMEM.into());
        }
    }
    Ok(())
}

/// # Safety
///
/// The VFS calls it as `file_system_type::kill_sb`, for a superblock of `F`.
pub(super) unsafe extern "C" fn kill<F: Mounts>(sb: *mut super_block) {
    // SAFETY: Once the inodes are gone nothing refers to the mount, which `fill` boxed, if it got
    // that far.
    unsafe {
        let mount = (*sb).s_fs_info.cast::<F>();
        if !mount.is_null() {
            (*mount).begin_unmount();
        }
        bindings::kill_anon_super(sb);
        if !mount.is_null() {
            drop(KBox::from_raw(mount));
        }
    }
}

fn operations<F: Mounts>() -> &'static bindings::super_operations {
    &const {
        bindings::super_operations {
            drop_inode: Some(bindings::inode_just_drop),
            evict_inode: Some(evict_inode::<F>),
            free_inode: Some(free_inode),
            sync_fs: Some(sync_fs::<F>),
            // A suspend may freeze file systems, the newest first. Writers must then stop here: one
            // that went on to wait for a file system below would hold an inode's lock, and those
            // behind it could not be suspended. Users are refused, as on tmpfs.
            freeze_super: Some(bindings::freeze_super_for_kernel),
            statfs: Some(statfs::<F>),
            show_options: Some(show_options::<F>),
            ..pin_init::zeroed()
        }
    }
}

/// # Safety
///
/// The VFS calls it as `super_operations::evict_inode`, for an inode of `F`.
unsafe extern "C" fn evict_inode<F: Mounts>(inode: *mut inode) {
    // SAFETY: The last reference is gone, and `i_private` is null or a box, which is dropped in
    // place.
    unsafe {
        let private = (*inode).i_private.cast::<Private<F>>();
        if !private.is_null() {
            drop(KBox::from_raw(private));
        }
        bindings::clear_inode(inode);
    }
}

/// # Safety
///
/// The VFS calls it as `super_operations::free_inode`.
unsafe extern "C" fn free_inode(inode: *mut inode) {
    // SAFETY: A grace period has passed, so no path walk reads the link, which is null or ours. An
    // inode that failed to initialise comes here too, with a stale mode but with a null link.
    unsafe {
        if Kind::of_mode((*inode).i_mode) == Kind::LINK {
            bindings::kfree((*inode).__bindgen_anon_5.i_link.cast());
        }
        bindings::free_inode_nonrcu(inode);
    }
}

/// # Safety
///
/// The VFS calls it as `super_operations::sync_fs`, for a superblock of `F`.
unsafe extern "C" fn sync_fs<F: Mounts>(sb: *mut super_block, wait: c_int) -> c_int {
    // SAFETY: The VFS syncs only a superblock that was filled, and keeps it from the end of `kill`.
    let mount = unsafe { mount_of::<F>(sb) };
    from_result(|| match wait {
        0 => Ok(0),
        _ => mount.sync_all().map(|()| 0),
    })
}

/// # Safety
///
/// The VFS calls it as `super_operations::statfs`, for a superblock of `F`.
unsafe extern "C" fn statfs<F: Mounts>(
    dentry: *mut dentry,
    stats: *mut kernel::bindings::kstatfs,
) -> c_int {
    // SAFETY: The dentry keeps its superblock, and `stats` is zeroed and ours for the call.
    let (mount, stats) = unsafe {
        bindings::simple_statfs(dentry, stats);
        (
            mount_of::<F>((*dentry).d_sb),
            &mut *stats.cast::<bindings::kstatfs>(),
        )
    };
    let usage = mount.usage();
    (stats.f_blocks, stats.f_files) = (usage.pages, usage.inodes);
    (stats.f_bfree, stats.f_ffree) = (usage.free_pages, usage.free_inodes);
    stats.f_bavail = stats.f_bfree;
    0
}

/// # Safety
///
/// The VFS calls it as `super_operations::show_options`, for a superblock of `F`.
unsafe extern "C" fn show_options<F: Mounts>(
    raw: *mut bindings::seq_file,
    root: *mut dentry,
) -> c_int {
    // SAFETY: The dentry keeps its superblock, and the file is the caller's to be written.
    let (mount, file) = unsafe { (mount_of::<F>((*root).d_sb), SeqFile::from_raw(raw)) };
    mount.show_options(&ShownOptions { file, raw });
    0
}
