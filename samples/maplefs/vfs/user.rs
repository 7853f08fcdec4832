// SPDX-License-Identifier: GPL-2.0

//! Users and groups, and what the calling task may do.

use kernel::prelude::*;
use maple_rs::linux::bindings;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $current:ident, $of_caller:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(crate) struct $name(u32);

        impl $name {
            /// The one that the calling task makes files with.
            pub(crate) fn current() -> Self {
                // SAFETY: It only reads the task's credentials.
                Self(unsafe { bindings::$current() }.val)
            }

            /// The one that has this number in the caller's user namespace.
            pub(crate) fn of_caller(number: u32) -> Option<Self> {
                // SAFETY: It only reads the task's credentials, and takes any number.
                let id = unsafe { bindings::$of_caller(number) }.val;
                (id != u32::MAX).then_some(Self(id))
            }

            /// Its number in the initial user namespace.
            pub(crate) fn number(self) -> u32 {
                self.0
            }
        }
    };
}

id!(
    /// A user.
    Uid, current_fsuid, make_current_kuid
);
id!(
    /// A group.
    Gid, current_fsgid, make_current_kgid
);

/// Whether the calling task has `CAP_SYS_ADMIN` in the initial user namespace.
pub(crate) fn is_administrator() -> bool {
    let capability = bindings::CAP_SYS_ADMIN as c_int;
    // SAFETY: The namespace is static, and the capability exists.
    unsafe { bindings::ns_capable_noaudit(&raw mut bindings::init_user_ns, capability) }
}
