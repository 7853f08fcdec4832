// SPDX-License-Identifier: GPL-2.0

//! The tree and its C interface, built into a kernel in place of `lib/maple_tree.c`.

use kernel::{str::CStrExt, sync::SetOnce};

#[path = "../capi/mod.rs"]
mod capi;
// Some of it serves only the module, where these lints see all of its users.
#[allow(dead_code, unused_imports)]
#[path = "../tree/mod.rs"]
pub mod tree;

/// The part of the module's glue that a tree needs.
#[path = "../linux"]
pub mod linux {
    mod counters;
    mod env;

    pub(crate) use counters::{counters_file, CountersFile};
    pub use env::Kernel;
    pub(crate) use env::NodeCache;
}

#[cfg(CONFIG_DEBUG_MAPLE_TREE)]
const __LOG_PREFIX: &[u8] = b"maple_rs\0";

/// Called once by `start_kernel()`, as soon as the slab allocator works.
#[no_mangle]
#[link_section = ".init.text"]
extern "C" fn maple_tree_init() {
    // SAFETY: No tree has a node yet, and the cache is never dropped.
    match unsafe { linux::NodeCache::new(c"maple_node") } {
        Ok(cache) => core::mem::forget(cache),
        // SAFETY: The format is a C string that takes no arguments.
        Err(_) => unsafe { kernel::bindings::panic(c"no maple node cache".as_char_ptr()) },
    }
}

/// Called once by `counters.c`, when debugfs works. The file stays for good.
#[no_mangle]
#[link_section = ".init.text"]
extern "C" fn maple_rs_show_counters() -> kernel::ffi::c_int {
    static FILE: SetOnce<linux::CountersFile> = SetOnce::new();
    let made = linux::counters_file(c"maple_tree").map(|file| FILE.populate(file));
    made.map_or_else(kernel::error::Error::to_errno, |_| 0)
}
