// SPDX-License-Identifier: GPL-2.0

//! What a write puts into its range, and who is told what it takes out.

use super::mark::Marks;
use super::RawEntry;
use crate::tree::Entry;

/// What a range is to hold. An edit is an [`Entry`] with this for its value.
pub(crate) trait Content: Copy {
    /// Returns the number of entries, which is below 2³¹.
    fn len(self) -> u32;
    /// Returns the word of the one entry that is known to fill the range.
    fn word(self) -> Option<u64>;
    /// Passes the entries of `edit` to `each`, in order.
    fn for_each(edit: Entry<Self>, each: impl FnMut(RawEntry));

    /// Whether an entry brings marks along.
    #[inline(always)]
    fn has_marks(self) -> bool {
        false
    }

    /// As [`Content::for_each`], with the marks of each entry.
    #[inline(always)]
    fn for_each_marked(edit: Entry<Self>, mut each: impl FnMut(RawEntry, Marks)) {
        Self::for_each(
            edit,
            #[inline(always)]
            |entry| each(entry, Marks::NONE),
        );
    }
}

/// One entry over the whole range, or none.
impl Content for Option<u64> {
    #[inline(always)]
    fn len(self) -> u32 {
        self.is_some().into()
    }

    #[inline(always)]
    fn word(self) -> Option<u64> {
        self
    }

    #[inline(always)]
    fn for_each(edit: Entry<Self>, mut each: impl FnMut(RawEntry)) {
        if let Some(value) = edit.value {
            each(edit.map(|_| value));
        }
    }
}

/// The owner of the values, who is told what a write does with them.
pub(crate) trait Values {
    /// Whether `removed` does anything, so that leaves must be read before they are freed.
    const OWNED: bool = true;
    /// Whether a leaf that is left with just an entry at index 0 gives way to the root word.
    /// C callers can tell the two apart, and expect the leaf to stay.
    const SHRINK_TO_ROOT: bool = true;

    /// Returns the word for the second half of an entry that is cut in two.
    ///
    /// # Safety
    ///
    /// `word` is in the tree that this was made for.
    unsafe fn share(&mut self, word: u64) -> u64;

    /// Takes an entry that has left the tree. Entries come in order, after the write took effect.
    ///
    /// # Safety
    ///
    /// The tree that this was made for has given the word up, and gives it to nobody else.
    unsafe fn removed(&mut self, entry: RawEntry);
}

/// Values that the write need not care for, such as C's.
impl Values for () {
    const OWNED: bool = false;
    const SHRINK_TO_ROOT: bool = false;

    #[inline(always)]
    unsafe fn share(&mut self, word: u64) -> u64 {
        word
    }

    #[inline(always)]
    unsafe fn removed(&mut self, _: RawEntry) {}
}
