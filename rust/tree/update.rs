// SPDX-License-Identifier: GPL-2.0

//! Changing the value of one entry.

use super::{Entry, Env, Error, Value, Writer};
use core::ops::Deref;

impl<T: Value, E: Env> Writer<'_, T, E> {
    /// Returns the entry at `index`, with its value lent as the writer may have it: a box as
    /// `&mut`, and a counted pointer so that it can be cloned.
    ///
    /// It does not compile for a value that would be lent as a copy, such as `u64`; for those there
    /// is [`Writer::update`].
    ///
    /// # Examples
    ///
    /// ```
    /// use maple_rs::{host::Heap, tree::Tree};
    ///
    /// let mut tree = Tree::<Box<u32>, Heap>::new();
    /// let mut writer = tree.write();
    /// writer.insert(0..8, Box::new(1), ())?;
    /// *writer.entry_mut(3).unwrap().value += 41;
    /// assert_eq!(writer.view().load(0).unwrap().value, &42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// ```compile_fail,E0277
    /// let mut tree = maple_rs::tree::Tree::<u64, maple_rs::host::Heap>::new();
    /// tree.write().entry_mut(0).unwrap().value += 41;
    /// ```
    #[inline]
    pub fn entry_mut<'b>(&'b mut self, index: u64) -> Option<Entry<T::Mut<'b>>>
    where
        T::Mut<'b>: Deref,
    {
        self.lend_mut(index)
    }

    /// Returns the entry at `index`, with its value lent mutably if the type allows that.
    #[deprecated(note = "it lends a copy of a `u64`; use `entry_mut` or `update`")]
    #[inline]
    pub fn get_mut(&mut self, index: u64) -> Option<Entry<T::Mut<'_>>> {
        self.lend_mut(index)
    }

    /// Gives the entry at `index` the value that `change` makes of its own, and returns the old one.
    ///
    /// # Errors
    ///
    /// As for [`Writer::replace`]. The new value, if one was made, is dropped.
    ///
    /// # Examples
    ///
    /// ```
    /// use maple_rs::{host::Heap, tree::Tree};
    ///
    /// let mut tree = Tree::<u64, Heap>::new();
    /// let mut writer = tree.write();
    /// writer.insert(0..8, 1, ())?;
    /// assert_eq!(writer.update(3, |count| count + 41)?.value, 1);
    /// assert_eq!(writer.view().load(0).unwrap().value, 42);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn update(
        &mut self,
        index: u64,
        change: impl FnOnce(T::Mut<'_>) -> T,
    ) -> Result<Entry<T>, Error> {
        let value = change(self.lend_mut(index).ok_or(Error::Vacant)?.value);
        Ok(self.replace(index, value)?)
    }

    #[inline(always)]
    fn lend_mut(&mut self, index: u64) -> Option<Entry<T::Mut<'_>>> {
        let entry = self.meet(index, index)?;
        // SAFETY: The only writer is borrowed exclusively; `RcuValue` covers lock-free readers.
        Some(entry.map(|word| unsafe { T::borrow_mut(word) }))
    }
}
