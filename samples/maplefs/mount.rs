// SPDX-License-Identifier: GPL-2.0

//! Mounting, remounting and unmounting: the file system context and the superblock.

use crate::{
    backing::Folder,
    inode,
    options::{Options, Refusal},
    stats::Stats,
};
use kernel::{
    error::from_result,
    page::{PAGE_SHIFT, PAGE_SIZE},
    prelude::*,
    seq_file::SeqFile,
    seq_print,
    str::CString,
    sync::{atomic::Relaxed, Arc},
};
use maple_rs::{
    cache::{Backing, Config, Pool, MAX_SIZE, PAGE},
    linux::{bindings, mm::total_pages},
};

/// "mapl"
const MAGIC: u32 = 0x6d61_706c;

/// As on tmpfs.
const ROOT_MODE: u16 = 0o1777;

/// What a superblock's `s_fs_info` owns, from `fill_super` to `kill_sb`.
pub(crate) struct Mount {
    pub(crate) pool: Arc<Pool>,
    backing: Option<CString>,
    stats: Stats,
}

impl Mount {
    /// # Safety
    ///
    /// `sb` is a maplefs superblock that has been filled, and `kill_sb` does not end during `'a`.
    pub(crate) unsafe fn of<'a>(sb: *mut bindings::super_block) -> &'a Self {
        // SAFETY: The mount is set before the first inode is made, and freed last of all.
        unsafe { &*(*sb).s_fs_info.cast() }
    }

    /// Returns the mount, and the size of its largest file.
    fn new(options: &mut Options, device: u32) -> Result<(Self, u64), Refusal> {
        let (mut room, mut max_size, mut backing) = (total_pages() / 2, MAX_SIZE, None);
        if let Some(name) = &options.backing {
            let folder = Folder::open(name)?;
            room = room.saturating_add(folder.pages()?);
            max_size = folder.max_size();
            backing = Some(KBox::new(folder, GFP_KERNEL)? as KBox<dyn Backing>);
        }
        let default = Config::default();
        let config = Config {
            limit: options.size.unwrap_or(room),
            batch: options.batch.unwrap_or(default.batch),
            order: options.order.unwrap_or(default.order),
            shadows: options.shadows,
        };
        let pool = Pool::new(config, backing)?;
        let mount = Self {
            stats: Stats::new(device, pool.clone())?,
            backing: options.backing.take(),
            pool,
        };
        Ok((mount, max_size))
    }

    fn change(&self, options: &Options) -> Result<(), Refusal> {
        let config = self.pool.config();
        // `mount -o remount` repeats the options in force.
        let fixed = [
            (
                "backing",
                options.backing.is_some() && options.backing.as_deref() != self.backing.as_deref(),
            ),
            (
                "order",
                options.order.is_some_and(|order| order != config.order),
            ),
            (
                "shadows",
                options.shadows.is_some() && options.shadows != config.shadows,
            ),
        ];
        if let Some((name, _)) = fixed.into_iter().find(|(_, changed)| *changed) {
            return Err(Refusal::new(
                EINVAL,
                fmt!("a remount cannot change '{name}'"),
            ));
        }
        if options
            .size
            .is_some_and(|size| size < self.pool.counters().used.load(Relaxed))
        {
            return Err(Refusal::new(
                EINVAL,
                fmt!("'size' is less than what is in use"),
            ));
        }
        self.pool.set_batch(options.batch.unwrap_or(config.batch))?;
        self.pool.set_limit(options.size.unwrap_or(config.limit));
        Ok(())
    }
}

const CONTEXT: &bindings::fs_context_operations = &bindings::fs_context_operations {
    free: Some(free_context),
    dup: None,
    parse_param: Some(parse_param),
    parse_monolithic: None,
    get_tree: Some(get_tree),
    reconfigure: Some(reconfigure),
};

const SUPER: &bindings::super_operations = &bindings::super_operations {
    drop_inode: Some(bindings::inode_just_drop),
    evict_inode: Some(inode::evict),
    free_inode: Some(inode::free),
    sync_fs: Some(sync_fs),
    statfs: Some(statfs),
    show_options: Some(show_options),
    ..pin_init::zeroed()
};

/// # Safety
///
/// The VFS calls it as `file_system_type::init_fs_context`.
pub(crate) unsafe extern "C" fn init_fs_context(context: *mut bindings::fs_context) -> c_int {
    from_result(|| {
        let options = KBox::new(Options::default(), GFP_KERNEL_ACCOUNT)?;
        // SAFETY: The context is new and ours. It owns the options until `free_context`.
        unsafe {
            *bindings::fc_private(context) = KBox::into_raw(options).cast();
            bindings::fc_set_ops(context, CONTEXT);
        }
        Ok(0)
    })
}

/// # Safety
///
/// The VFS calls it as `fs_context_operations::free`.
unsafe extern "C" fn free_context(context: *mut bindings::fs_context) {
    // SAFETY: `init_fs_context` put this box there, and the VFS frees a context once.
    drop(unsafe { KBox::from_raw((*bindings::fc_private(context)).cast::<Options>()) });
}

/// Calls `action` with the options of `context`, and tells the user why it refused.
///
/// # Safety
///
/// The caller is an operation of `context`.
unsafe fn with_options(
    context: *mut bindings::fs_context,
    action: impl FnOnce(&mut Options) -> Result<(), Refusal>,
) -> c_int {
    // SAFETY: The context owns the options, and the VFS serialises its operations.
    let options = unsafe { &mut *(*bindings::fc_private(context)).cast::<Options>() };
    let Err(refusal) = action(options) else {
        return 0;
    };
    if let Some(message) = refusal.message {
        // SAFETY: The context is valid, and the message is copied.
        unsafe { bindings::fc_error(context, message.as_char_ptr()) };
    }
    refusal.error.to_errno()
}

/// # Safety
///
/// The VFS calls it as `fs_context_operations::parse_param`.
unsafe extern "C" fn parse_param(
    context: *mut bindings::fs_context,
    parameter: *mut bindings::fs_parameter,
) -> c_int {
    // SAFETY: The key, and the value unless it is null, are strings that outlast the call.
    unsafe {
        let key = CStr::from_char_ptr(bindings::fs_param_key(parameter));
        let value = bindings::fs_param_string(parameter);
        let value = (!value.is_null()).then(|| CStr::from_char_ptr(value));
        with_options(context, |options| options.set(key, value))
    }
}

/// # Safety
///
/// The VFS calls it as `fs_context_operations::get_tree`.
unsafe extern "C" fn get_tree(context: *mut bindings::fs_context) -> c_int {
    // SAFETY: The context is valid.
    unsafe { bindings::get_tree_nodev(context, Some(fill_super)) }
}

/// # Safety
///
/// `get_tree_nodev` calls it with a new superblock.
unsafe extern "C" fn fill_super(
    sb: *mut bindings::super_block,
    context: *mut bindings::fs_context,
) -> c_int {
    let fill = |options: &mut Options| {
        // SAFETY: The superblock is new, and locked for us.
        let (mount, max_size) = Mount::new(options, unsafe { (*sb).s_dev })?;
        let mount = KBox::new(mount, GFP_KERNEL)?;
        // SAFETY: As above. From here on `kill_sb` frees the mount, even after a failure.
        unsafe {
            (*sb).s_fs_info = KBox::into_raw(mount).cast();
            (*sb).s_op = SUPER;
            (*sb).s_magic = MAGIC as c_ulong;
            (*sb).s_maxbytes = max_size as i64;
            (*sb).s_blocksize = PAGE_SIZE;
            (*sb).s_blocksize_bits = PAGE_SHIFT as u8;
            (*sb).s_time_gran = 1;
            (*sb).s_d_flags |= bindings::dentry_flags_DCACHE_DONTCACHE;
            (*sb).s_root = inode::make_root(sb, options.mode.unwrap_or(ROOT_MODE))?;
        }
        Ok(())
    };
    // SAFETY: This is part of the context's `get_tree`.
    unsafe { with_options(context, fill) }
}

/// # Safety
///
/// The VFS calls it as `fs_context_operations::reconfigure`.
unsafe extern "C" fn reconfigure(context: *mut bindings::fs_context) -> c_int {
    // SAFETY: The context of a remount holds the root of its superblock.
    unsafe {
        let mount = Mount::of(bindings::fc_super(context));
        with_options(context, |options| mount.change(options))
    }
}

/// # Safety
///
/// The VFS calls it as `file_system_type::kill_sb`.
pub(crate) unsafe extern "C" fn kill_sb(sb: *mut bindings::super_block) {
    // SAFETY: Once the inodes are gone nothing refers to the mount, which `fill_super` boxed, if it
    // got that far.
    unsafe {
        let mount = (*sb).s_fs_info.cast::<Mount>();
        // Its name in debugfs is the device number, which the next mount may get.
        if !mount.is_null() {
            (*mount).stats.hide();
        }
        bindings::kill_anon_super(sb);
        if !mount.is_null() {
            drop(KBox::from_raw(mount));
        }
    }
}

/// # Safety
///
/// The VFS calls it as `super_operations::sync_fs`.
unsafe extern "C" fn sync_fs(sb: *mut bindings::super_block, wait: c_int) -> c_int {
    // SAFETY: The VFS syncs only a superblock that was filled, and keeps it from `kill_sb`'s end.
    let pool = unsafe { &Mount::of(sb).pool };
    from_result(|| match wait {
        0 => Ok(0),
        _ => pool.write_back().map(|()| 0),
    })
}

/// # Safety
///
/// The VFS calls it as `super_operations::statfs`.
unsafe extern "C" fn statfs(
    dentry: *mut bindings::dentry,
    stats: *mut kernel::bindings::kstatfs,
) -> c_int {
    // SAFETY: The dentry keeps its superblock, and `stats` is the caller's to be filled.
    let (mount, stats) = unsafe {
        bindings::simple_statfs(dentry, stats);
        (
            Mount::of((*dentry).d_sb),
            &mut *stats.cast::<bindings::kstatfs>(),
        )
    };
    let limit = mount.pool.config().limit;
    if limit != u64::MAX {
        stats.f_blocks = limit;
        stats.f_bfree = limit.saturating_sub(mount.pool.counters().used.load(Relaxed));
        stats.f_bavail = stats.f_bfree;
    }
    0
}

/// # Safety
///
/// The VFS calls it as `super_operations::show_options`.
unsafe extern "C" fn show_options(
    seq: *mut bindings::seq_file,
    root: *mut bindings::dentry,
) -> c_int {
    // SAFETY: The dentry keeps its superblock, and the file is the caller's to be written.
    let (mount, out) = unsafe { (Mount::of((*root).d_sb), SeqFile::from_raw(seq)) };
    let config = mount.pool.config();
    let kib = config.limit.checked_mul(PAGE / 1024).unwrap_or(0);
    seq_print!(
        out,
        ",size={}k,batch={},order={}",
        kib,
        config.batch,
        config.order
    );
    if let Some(shadows) = config.shadows {
        seq_print!(out, ",shadows={}", shadows);
    }
    if let Some(folder) = &mount.backing {
        // SAFETY: The file and both strings are valid.
        unsafe { bindings::seq_show_option(seq, c"backing".as_char_ptr(), folder.as_char_ptr()) };
    }
    0
}
