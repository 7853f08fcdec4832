// SPDX-License-Identifier: GPL-2.0

//! The locking checks of the C tree. They are in `lockdep.c`, and nothing without `CONFIG_LOCKDEP`.

use super::state::State;
use super::tree::MapleTree;
use core::ptr;

/// Calls a function of `lockdep.c` on a tree or a state, if there is such a function.
macro_rules! check {
    ($function:ident($($argument:expr)?)) => {{
        #[cfg(CONFIG_LOCKDEP)]
        // SAFETY: The function takes this type, and writes only fields that Rust does not use.
        unsafe {
            $function($($argument.cast())?)
        };
        $(let _ = $argument;)?
    }};
}

#[cfg(CONFIG_LOCKDEP)]
extern "C" {
    fn maple_lockdep_reader(mt: *const kernel::ffi::c_void);
    fn maple_lockdep_writer(mt: *const kernel::ffi::c_void);
    fn maple_lockdep_begin(mas: *mut kernel::ffi::c_void);
    fn maple_lockdep_resume(mas: *mut kernel::ffi::c_void);
    fn maple_lockdep_may_sleep();
    fn maple_lockdep_lock_nested(mt: *const kernel::ffi::c_void);
}

/// Checks that the tree's lock or the RCU read lock is held.
#[inline(always)]
pub(super) fn reader(mt: &MapleTree) {
    check!(maple_lockdep_reader(ptr::from_ref(mt)));
}

/// Checks that the tree's lock is held exclusively.
#[inline(always)]
pub(super) fn writer(mt: &MapleTree) {
    check!(maple_lockdep_writer(ptr::from_ref(mt)));
}

/// Checks that the caller may sleep, which the C tree asks of one who erases.
#[inline(always)]
pub(super) fn may_sleep() {
    check!(maple_lockdep_may_sleep());
}

/// Notes the holding of the lock that the state's next leaf belongs to.
#[inline(always)]
pub(super) fn relocked(mas: &mut State<'_>) {
    check!(maple_lockdep_begin(ptr::from_mut(mas)));
}

/// Checks that the lock has not been dropped since an active state found its leaf.
#[inline(always)]
pub(super) fn resumes<'s, 'a>(mas: &'s mut State<'a>) -> &'s mut State<'a> {
    check!(maple_lockdep_resume(ptr::from_mut(mas)));
    mas
}

/// Makes the checks for a read from where the state stands.
#[inline(always)]
pub(super) fn reads<'s, 'a>(mas: &'s mut State<'a>) -> &'s mut State<'a> {
    reader(mas.tree);
    resumes(mas)
}

/// Makes the checks for a write where the state stands.
#[inline(always)]
pub(super) fn writes<'s, 'a>(mas: &'s mut State<'a>) -> &'s mut State<'a> {
    writer(mas.tree);
    resumes(mas)
}

/// Makes the checks for a read from the root.
#[inline(always)]
pub(super) fn searches<'s, 'a>(mas: &'s mut State<'a>) -> &'s mut State<'a> {
    reader(mas.tree);
    relocked(mas);
    mas
}

/// Makes the checks for `mas_erase()`.
#[inline(always)]
pub(super) fn erases<'s, 'a>(mas: &'s mut State<'a>) -> &'s mut State<'a> {
    if mas.tree.has(kernel::bindings::MT_FLAGS_LOCK_EXTERN) {
        may_sleep();
    }
    writer(mas.tree);
    relocked(mas);
    mas
}

/// Takes the tree's spinlock inside another tree's.
pub(super) fn lock_nested(mt: &MapleTree) {
    check!(maple_lockdep_lock_nested(ptr::from_ref(mt)));
    #[cfg(not(CONFIG_LOCKDEP))]
    core::mem::forget(mt.lock());
}
