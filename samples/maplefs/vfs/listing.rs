// SPDX-License-Identifier: GPL-2.0

//! A listing of a directory that is under way.

use super::Kind;
use core::marker::PhantomData;
use kernel::prelude::*;
use maple_rs::linux::bindings;

/// The buffer and the position of one `getdents`.
///
/// # Invariants
///
/// The context is ours for `'a`.
pub(crate) struct Listing<'a>(*mut bindings::dir_context, PhantomData<&'a mut ()>);

impl Listing<'_> {
    /// # Safety
    ///
    /// `context` is the caller's for as long as the result lives.
    pub(super) unsafe fn from_raw(context: *mut bindings::dir_context) -> Self {
        Self(context, PhantomData)
    }

    pub(crate) fn position(&self) -> u64 {
        // SAFETY: By the invariant the context is ours.
        unsafe { (*self.0).pos as u64 }
    }

    /// Sets where the next name is, and where the next call goes on if that does not fit.
    pub(crate) fn set_position(&mut self, position: u64) {
        // SAFETY: By the invariant the context is ours.
        unsafe { (*self.0).pos = position as i64 };
    }

    /// Adds a name, and says whether it fitted.
    pub(crate) fn emit(&mut self, name: &[u8], number: u64, kind: Kind) -> bool {
        let Ok(length) = c_int::try_from(name.len()) else {
            return false;
        };
        // SAFETY: By the invariant the context is ours, and the name has that many bytes.
        unsafe { bindings::dir_emit_mode(self.0, name.as_ptr(), length, number, kind.0) }
    }
}
