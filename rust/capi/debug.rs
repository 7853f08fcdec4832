// SPDX-License-Identifier: GPL-2.0

//! What `CONFIG_DEBUG_MAPLE_TREE` adds. The caller excludes writers, or is about to crash anyway.

use super::state::State;
use super::tree::MapleTree;
use crate::linux::NodeCache;
use crate::tree::{raw::validate, raw::Walker, Entry};
use kernel::{bindings, pr_err, pr_info, sync::rcu};

#[export_name = symbol!(mt_dump)]
extern "C" fn mt_dump(mt: &MapleTree, format: bindings::mt_dump_format) {
    let _rcu = rcu::read_lock();
    let (flags, height) = (mt.flags(), mt.root.height());
    pr_info!("maple tree: flags {flags:#x}, height {height}\n");
    let (mut walker, mut next) = (Walker::<_, ()>::new(), Some(0));
    while let Some(Entry { first, last, value }) =
        next.and_then(|min| walker.first(&mt.root, min, u64::MAX))
    {
        // As a pointer, the value is hashed like any other in the log.
        let value = value as *const ();
        match format {
            bindings::mt_dump_format_mt_dump_hex => pr_info!("{first:x}-{last:x}: {value:p}\n"),
            _ => pr_info!("{first}-{last}: {value:p}\n"),
        }
        next = last.checked_add(1);
    }
}

#[export_name = symbol!(mt_validate)]
extern "C" fn mt_validate(mt: &MapleTree) {
    if let Err(flaw) = validate(&mt.root, mt.meter()) {
        pr_err!("maple tree: {}\n", format_args!("{flaw}"));
        kernel::warn_on!(true);
    }
}

#[export_name = symbol!(mas_dump)]
extern "C" fn mas_dump(mas: &State<'_>) {
    let (index, last, status) = (mas.index, mas.last, mas.status);
    pr_err!("maple state: {index:x}-{last:x}, {status:?}\n");
}

#[export_name = symbol!(mas_wr_dump)]
extern "C" fn mas_wr_dump(write: &bindings::ma_wr_state) {
    pr_err!("maple write: entry {:p}\n", write.entry);
}

#[export_name = symbol!(mt_cache_shrink)]
extern "C" fn mt_cache_shrink() {
    NodeCache::shrink();
}
