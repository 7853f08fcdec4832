// SPDX-License-Identifier: GPL-2.0

//! The C tree's tracepoints. Only the drop-in has them: beside the module, they are the C tree's.

/// Fires `ma_op`, `ma_read` or `ma_write` in the name of a function. While the tracepoint is off,
/// this is a single no-op.
#[cfg(all(not(MODULE), CONFIG_TRACEPOINTS))]
macro_rules! event {
    ($event:ident, $function:ident, $index:expr, $last:expr, $entry:expr) => {{
        use kernel::{bindings::tracepoint, jump_label::static_branch_unlikely};

        // Only its address is taken, and bindgen's type reaches structures that have no fields.
        #[allow(improper_ctypes)]
        extern "C" {
            #[link_name = concat!("__tracepoint_", stringify!($event))]
            static KEY: tracepoint;
            #[link_name = concat!("maple_rs_", stringify!($event))]
            fn fire(function: *const u8, index: u64, last: u64, entry: u64);
        }
        /// A record has only the address of the name. This section tells its readers the text.
        #[used]
        #[cfg_attr(CONFIG_TRACING, link_section = "__tracepoint_str")]
        static NAME: &u8 = &concat!(stringify!($function), "\0").as_bytes()[0];

        let (index, last, entry) = ($index, $last, $entry);
        // SAFETY: It is always safe to test the key of a tracepoint, which may fire wherever a tree
        // may be used. The name is a C string that is never freed, and the entry is never followed.
        unsafe {
            if static_branch_unlikely!(KEY, tracepoint, key) {
                fire(NAME, index, last, entry);
            }
        }
    }};
}

#[cfg(not(all(not(MODULE), CONFIG_TRACEPOINTS)))]
macro_rules! event {
    ($($ignored:tt)*) => {};
}

pub(super) use event;
