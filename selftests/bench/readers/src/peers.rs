// SPDX-License-Identifier: GPL-2.0

//! The C peers, from the shared library that `run.sh` builds out of the kernel's source.

use crate::{Extent, Map, ENTRIES};
use std::{error::Error, ffi::c_void, marker::PhantomData};

/// The start of `struct peer`.
#[repr(C)]
struct Peer {
    create: unsafe extern "C" fn(usize, bool, bool) -> *mut c_void,
    destroy: unsafe extern "C" fn(*mut c_void),
    load: unsafe extern "C" fn(*mut c_void, *const u64, usize) -> u64,
    _iterators: [usize; 2],
    store: unsafe extern "C" fn(*mut c_void, *const Extent, usize) -> i32,
}

/// It is never unloaded, since liburcu's thread may still be in it.
pub struct Library(&'static libloading::Library);

/// While this lives, its thread may use the C tree.
pub struct Registered<'a>(&'a Library, PhantomData<*mut ()>);

impl Library {
    pub fn open(path: &str) -> Result<Self, Box<dyn Error>> {
        // SAFETY: This program is only ever given the library that `run.sh` has built.
        Ok(Self(Box::leak(Box::new(unsafe {
            libloading::Library::new(path)
        }?))))
    }

    fn call(&self, name: &str) {
        // SAFETY: `host.c` defines each of the names below as `void name(void)`.
        let function = unsafe { self.0.get::<extern "C" fn()>(name.as_bytes()) };
        function.expect("host.c defines it")();
    }

    pub fn register_thread(&self) -> Registered<'_> {
        self.call("enter_thread");
        Registered(self, PhantomData)
    }

    /// Waits until all that the C tree has retired is freed.
    pub fn settle(&self) {
        self.call("settle");
    }

    pub fn create(&self, name: &str) -> Result<CMap, Box<dyn Error>> {
        // SAFETY: The names are those of constant `struct peer`s, in a library that stays loaded.
        let peer = unsafe { &**self.0.get::<*const Peer>(name.as_bytes())? };
        // SAFETY: The function takes any arguments.
        let data = unsafe { (peer.create)(ENTRIES as usize, true, true) };
        if data.is_null() {
            return Err("out of memory".into());
        }
        Ok(CMap { peer, data })
    }
}

impl Drop for Registered<'_> {
    fn drop(&mut self) {
        self.0.call("leave_thread");
    }
}

/// `data` came from `peer.create`, and is owned.
pub struct CMap {
    peer: &'static Peer,
    data: *mut c_void,
}

// SAFETY: Each peer locks for itself, and every thread of this program registers with liburcu.
unsafe impl Sync for CMap {}

impl Map for CMap {
    fn load(&self, indices: &[u64]) -> u64 {
        // SAFETY: `data` is this peer's, and the rest describes a slice.
        unsafe { (self.peer.load)(self.data, indices.as_ptr(), indices.len()) }
    }

    fn store(&self, extents: &[Extent]) {
        // SAFETY: `data` is this peer's, and the rest describes a slice.
        let error = unsafe { (self.peer.store)(self.data, extents.as_ptr(), extents.len()) };
        assert_eq!(error, 0, "a store failed");
    }
}

impl Drop for CMap {
    fn drop(&mut self) {
        // SAFETY: `data` is this peer's, and is not used again.
        unsafe { (self.peer.destroy)(self.data) }
    }
}
