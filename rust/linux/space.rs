// SPDX-License-Identifier: GPL-2.0

//! Lets `?` turn the errors of an address space into the kernel's.

impl From<crate::space::Error> for kernel::error::Error {
    #[inline]
    fn from(error: crate::space::Error) -> Self {
        Self::from_errno(-error.errno())
    }
}
