// SPDX-License-Identifier: GPL-2.0

//! Unlocking, allocating and trying again, under any lock.

#![forbid(unsafe_code)]

use super::raw::{Pool, Shortage};
use super::{Env, Error, Refused, Value, Writer};
use core::mem;

/// Carries what a write lacked out of the caller's lock, and the nodes for it back in.
///
/// # Examples
///
/// ```
/// use maple_rs::host::Heap;
/// use maple_rs::tree::{Retry, Tree};
///
/// let lock = std::sync::Mutex::new(Tree::<u64, Heap>::new());
/// Retry::run(7, (), |retry, value| {
///     let mut tree = lock.lock().unwrap();
///     let mut writer = tree.write();
///     retry.with(&mut writer, |writer| writer.store(10..20, value, ()))
/// })?;
/// assert!(!lock.lock().unwrap().is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Retry<E: Env> {
    nodes: Pool<E>,
    shortage: Shortage,
}

impl<E: Env> Retry<E> {
    /// Calls `attempt`, which takes the lock and passes `value` to one write inside
    /// [`Retry::with`]. While that fails for lack of nodes, this allocates them with `flags` after
    /// `attempt` has returned and so unlocked, and calls it again.
    ///
    /// The write's own flags must suit the lock. One without a value passes `()`.
    ///
    /// # Errors
    ///
    /// Those of the last attempt; so [`Error::NoMemory`] if an allocation fails without the lock.
    #[inline(always)]
    pub fn run<V, R>(
        mut value: V,
        flags: E::Flags,
        mut attempt: impl FnMut(&mut Self, V) -> Result<R, Refused<V>>,
    ) -> Result<R, Refused<V>> {
        let mut retry = Self {
            nodes: Pool::new(),
            shortage: Shortage::Nodes(0),
        };
        loop {
            match attempt(&mut retry, value) {
                Err(refused) if refused.error == Error::NoMemory && retry.mend(flags) => {
                    value = refused.value
                }
                done => return done,
            }
        }
    }

    /// Lends `writer` the nodes for the time of `write`, and notes what that lacks.
    #[inline(always)]
    pub fn with<'a, T: Value, R>(
        &mut self,
        writer: &mut Writer<'a, T, E>,
        write: impl FnOnce(&mut Writer<'a, T, E>) -> R,
    ) -> R {
        self.lend(writer);
        writer.shortage = Shortage::Nodes(0);
        let result = write(writer);
        mem::swap(&mut self.nodes, &mut writer.pool);
        self.shortage = writer.shortage;
        result
    }

    /// Takes over from a writer whose write has failed, and releases it and its lock.
    #[allow(dead_code, reason = "only the module's own locks use it")]
    #[cold]
    pub(crate) fn after<T: Value>(mut writer: Writer<'_, T, E>) -> Self {
        Self {
            nodes: mem::replace(&mut writer.pool, Pool::new()),
            shortage: writer.shortage,
        }
    }

    #[inline(always)]
    pub(crate) fn lend<T: Value>(&mut self, writer: &mut Writer<'_, T, E>) {
        if !self.nodes.is_empty() {
            writer
                .pool
                .absorb(mem::replace(&mut self.nodes, Pool::new()));
        }
    }

    /// Allocates what the write lacked. If that was not nodes, another attempt would only fail again.
    #[cold]
    pub(crate) fn mend(&mut self, flags: E::Flags) -> bool {
        let shortage = mem::replace(&mut self.shortage, Shortage::Nodes(0));
        shortage != Shortage::Nodes(0) && self.nodes.mend(shortage, flags)
    }
}
