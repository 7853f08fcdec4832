// SPDX-License-Identifier: GPL-2.0

//! Writes in which the caller gives a value of its own to what is left of each entry that is cut.

use super::entry::ends;
use super::raw::{Content, Marks, RawEntry};
use super::value::whole;
use super::{Entry, Env, Error, Refused, Value, View, Writer};
use core::ops::RangeBounds;

/// The part of an entry that a write would leave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece<V> {
    /// Its first index.
    pub first: u64,
    /// Its last index.
    pub last: u64,
    /// The entry as it is now.
    pub of: Entry<V>,
}

impl<V> Piece<V> {
    /// Returns how far into its entry it starts.
    pub const fn offset(&self) -> u64 {
        self.first.wrapping_sub(self.of.first)
    }
}

/// What a write would leave of the entries that reach out of its range. Both may be of one entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pieces<V> {
    /// The piece that ends just before the range.
    pub below: Option<Piece<V>>,
    /// The piece that starts just after it.
    pub above: Option<Piece<V>>,
}

/// The values of a [`Writer::remap`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Remap<T> {
    /// For [`Pieces::below`], if there is one.
    pub below: Option<T>,
    /// For the range, which is left empty without one.
    pub inside: Option<T>,
    /// For [`Pieces::above`], if there is one.
    pub above: Option<T>,
}

impl<'a, T: Value, E: Env> View<'a, T, E> {
    /// Returns what a write to `range` would leave of the entries that it trims or splits.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidRange`] if `range` is empty.
    pub fn pieces(self, range: impl RangeBounds<u64>) -> Result<Pieces<T::Ref<'a>>, Error> {
        let ((first, last), mut cursor) = (ends(range)?, self.cursor());
        let piece = |first, last, of| Piece { first, last, of };
        let below = cursor.find(first..=first).filter(|of| of.first < first);
        let above = cursor.find(last..=last).filter(|of| last < of.last);
        Ok(Pieces {
            below: below.map(|of| piece(of.first, first - 1, of)),
            above: above.map(|of| piece(last + 1, of.last, of)),
        })
    }
}

/// The words of a [`Remap`] and their marks, in order, and the range of the middle one.
#[derive(Clone, Copy)]
struct Three {
    words: [Option<u64>; 3],
    marks: [Marks; 3],
    inside: (u64, u64),
}

impl Content for Three {
    fn len(self) -> u32 {
        self.words.iter().flatten().count() as u32
    }

    fn word(self) -> Option<u64> {
        match self.words {
            [None, inside, None] => inside,
            _ => None,
        }
    }

    fn for_each(edit: Entry<Self>, mut each: impl FnMut(RawEntry)) {
        Self::for_each_marked(edit, |entry, _| each(entry));
    }

    fn has_marks(self) -> bool {
        self.marks != [Marks::NONE; 3]
    }

    fn for_each_marked(edit: Entry<Self>, mut each: impl FnMut(RawEntry, Marks)) {
        let Self {
            words,
            marks,
            inside,
        } = edit.value;
        let below = (edit.first, inside.0.wrapping_sub(1));
        let ranges = [below, inside, (inside.1.wrapping_add(1), edit.last)];
        for ((word, marks), (first, last)) in words.into_iter().zip(marks).zip(ranges) {
            if let Some(word) = word {
                each(Entry::new(first, last, word), marks);
            }
        }
    }
}

/// # Safety
///
/// The caller owns the words, which came from `T::into_word`, and gives them up.
unsafe fn into_values<T: Value>(words: [Option<u64>; 3]) -> Remap<T> {
    // SAFETY: The caller vouches for the words.
    let [below, inside, above] = words.map(|word| Some(unsafe { T::from_word(word?) }));
    Remap {
        below,
        inside,
        above,
    }
}

impl<'a, T: Value, E: Env> Writer<'a, T, E> {
    /// Removes every entry that meets `range`, whole, and passes them to `removed` in order. In
    /// their place it stores `values` in the range and in its [`View::pieces`].
    ///
    /// This is `drm_gpuvm`'s unmap, remap and map steps as one write, so readers see all of it or
    /// none. It needs no more nodes than a store can, and works with values that cannot be shared.
    /// The pieces keep their marks.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidRange`] if `range` is empty.
    /// - [`Error::Occupied`] if a piece has no value, and [`Error::Vacant`] if a value has no piece.
    /// - [`Error::NoMemory`] if an allocation fails.
    ///
    /// # Examples
    ///
    /// Each value is an offset into a buffer, which the upper piece must not inherit:
    ///
    /// ```
    /// use maple_rs::host::Heap;
    /// use maple_rs::tree::{Entry, Piece, Remap, Tree};
    ///
    /// let mut tree = Tree::<u64, Heap>::new();
    /// let mut writer = tree.write();
    /// writer.insert(100..200, 5000, ())?;
    ///
    /// let pieces = writer.view().pieces(130..150)?;
    /// let offset = |piece: Piece<u64>| piece.of.value + piece.offset();
    /// let (below, above) = (pieces.below.map(offset), pieces.above.map(offset));
    /// writer.remap(130..150, Remap { below, inside: None, above }, (), drop)?;
    ///
    /// assert!(writer.view().iter(..).eq([Entry::new(100, 129, 5000), Entry::new(150, 199, 5050)]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn remap(
        &mut self,
        range: impl RangeBounds<u64>,
        values: Remap<T>,
        flags: E::Flags,
        removed: impl FnMut(Entry<T>),
    ) -> Result<(), Refused<Remap<T>>> {
        let write = |writer: &mut Self, edit| {
            // SAFETY: The words are values that a failed write leaves alone, and it cuts no entry.
            unsafe { writer.apply(edit, flags, whole::<T, true>(removed)) }
        };
        // SAFETY: As above.
        unsafe { self.offer_three(range, values, write) }
    }

    /// Allocates exactly the nodes that a [`Writer::remap`] needs, and changes nothing yet.
    ///
    /// # Errors
    ///
    /// The same.
    pub fn prepare_remap(
        &mut self,
        range: impl RangeBounds<u64>,
        values: Remap<T>,
        flags: E::Flags,
    ) -> Result<PreparedRemap<'_, 'a, T, E>, Refused<Remap<T>>> {
        let provide = |writer: &mut Self, edit| writer.provide_for(edit, flags).map(|()| edit);
        // SAFETY: Counting nodes takes no word.
        let edit = unsafe { self.offer_three(range, values, provide) }?;
        // INVARIANT: The words were not handed back, and the nodes have been provided.
        Ok(PreparedRemap { writer: self, edit })
    }

    /// Passes the edit for `values` to `take`, and hands them back if that or the edit fails.
    ///
    /// # Safety
    ///
    /// If `take` fails, it has neither kept the words nor taken them back.
    unsafe fn offer_three<R>(
        &mut self,
        range: impl RangeBounds<u64>,
        values: Remap<T>,
        take: impl FnOnce(&mut Self, Entry<Three>) -> Result<R, Error>,
    ) -> Result<R, Refused<Remap<T>>> {
        let words =
            [values.below, values.inside, values.above].map(|value| value.map(T::into_word));
        let edit = ends(range).and_then(|inside| self.widen(inside, words));
        edit.and_then(|edit| take(self, edit)).map_err(|error| {
            // SAFETY: The caller says that the words are still ours.
            let value = unsafe { into_values(words) };
            Refused { error, value }
        })
    }

    /// Returns the edit that covers the entries which reach out of the range too.
    fn widen(
        &mut self,
        inside: (u64, u64),
        words: [Option<u64>; 3],
    ) -> Result<Entry<Three>, Error> {
        let ((min, max), [below, _, above]) = (inside, words);
        let last = self.meet(max, max).map_or(max, |entry| entry.last);
        let first = self.meet(min, min).map_or(min, |entry| entry.first);
        for (has_piece, word) in [(first < min, below), (max < last, above)] {
            match (has_piece, word) {
                (true, None) => return Err(Error::Occupied),
                (false, Some(_)) => return Err(Error::Vacant),
                _ => {}
            }
        }
        let (root, lone) = self.tree.anchor();
        let of = |piece: Option<u64>, index| piece.map_or(Marks::NONE, |_| root.marks(lone, index));
        let marks = [of(below, min), Marks::NONE, of(above, max)];
        Ok(Entry::new(
            first,
            last,
            Three {
                words,
                marks,
                inside,
            },
        ))
    }
}

/// A remap that can no longer fail. Dropping it leaves the tree as it is, and drops the values.
///
/// # Invariants
///
/// It owns the words of `edit`, which cuts no entry, and the writer's pool has the nodes for it.
#[must_use]
pub struct PreparedRemap<'w, 'a, T: Value, E: Env> {
    writer: &'w mut Writer<'a, T, E>,
    edit: Entry<Three>,
}

impl<T: Value, E: Env> PreparedRemap<'_, '_, T, E> {
    /// Does the write, and passes the entries that it removes to `removed`, in order.
    pub fn commit(mut self, removed: impl FnMut(Entry<T>)) {
        let (edit, flags) = (self.edit, self.writer.tree.merge_flags);
        self.edit.value.words = [None; 3];
        // SAFETY: By the invariants this owned the words, and the write meets only whole entries.
        let written = unsafe { self.writer.apply(edit, flags, whole::<T, true>(removed)) };
        // Nothing could change the tree since the nodes were counted, so they suffice.
        debug_assert!(written.is_ok());
    }
}

impl<T: Value, E: Env> Drop for PreparedRemap<'_, '_, T, E> {
    fn drop(&mut self) {
        // SAFETY: By the invariants, this owns the words.
        drop(unsafe { into_values::<T>(self.edit.value.words) });
    }
}
