// SPDX-License-Identifier: GPL-2.0

//! Keeping the entries that a write removes, so that they can be dropped after unlocking.

use super::{Entry, Env, Error, Value, Writer};
use core::alloc::Layout;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ops::RangeBounds;
use core::ptr::NonNull;

/// Entries that have left a tree, in the order in which they did. It yields them as an iterator,
/// and drops the rest when it is dropped.
///
/// # Examples
///
/// ```
/// use maple_rs::host::Heap;
/// use maple_rs::tree::{Removed, Tree};
///
/// let lock = std::sync::Mutex::new(Tree::<Box<&str>, Heap>::new());
/// lock.lock().unwrap().write().insert(10..20, Box::new("buffer"), ())?;
///
/// let mut removed = Removed::new();
/// {
///     let mut tree = lock.lock().unwrap();
///     let mut writer = tree.write();
///     let keep = removed.keep(&writer, 0..100, ())?;
///     writer.drain(0..100, keep);
/// }
/// assert!(removed.map(|entry| *entry.value).eq(["buffer"]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Invariants
///
/// - It owns the chunks of the lists `first` and `spare`, which came from `E::alloc`.
/// - `last` is the last chunk of `first`, if that has any.
/// - It owns the entries from `start` to `end` of each chunk, of which a spare one has none.
pub struct Removed<T, E: Env> {
    first: Link<T>,
    last: Link<T>,
    spare: Link<T>,
    len: usize,
    /// How many more entries fit into the last chunk and the spare ones.
    room: usize,
    /// The room that `keep` last asked for.
    wanted: usize,
    owns: PhantomData<(T, fn(E))>,
}

type Link<T> = Option<NonNull<Chunk<T>>>;

/// With values of one word, a chunk fits into 512 bytes.
const CHUNK: usize = 20;

struct Chunk<T> {
    next: Link<T>,
    start: usize,
    end: usize,
    entries: [MaybeUninit<Entry<T>>; CHUNK],
}

// SAFETY: It owns its entries and their memory.
unsafe impl<T: Send, E: Env> Send for Removed<T, E> {}
// SAFETY: A shared one only tells its length and its room.
unsafe impl<T, E: Env> Sync for Removed<T, E> {}

impl<T, E: Env> Removed<T, E> {
    /// Creates an empty list, without room.
    pub const fn new() -> Self {
        Self {
            first: None,
            last: None,
            spare: None,
            len: 0,
            room: 0,
            wanted: 0,
            owns: PhantomData,
        }
    }

    /// Returns how many more entries it takes without allocating.
    pub fn room(&self) -> usize {
        self.room
    }

    /// Allocates until it has room for `count` more entries.
    ///
    /// # Errors
    ///
    /// [`Error::NoMemory`] if an allocation fails.
    pub fn reserve(&mut self, count: usize, flags: E::Flags) -> Result<(), Error> {
        while self.room < count {
            let chunk = E::alloc(Layout::new::<Chunk<T>>(), flags).ok_or(Error::NoMemory)?;
            let chunk = chunk.cast::<Chunk<T>>();
            // SAFETY: The memory has just been allocated for a chunk, whose entries may hold anything.
            unsafe {
                (&raw mut (*chunk.as_ptr()).next).write(self.spare);
                (&raw mut (*chunk.as_ptr()).start).write(0);
                (&raw mut (*chunk.as_ptr()).end).write(0);
            }
            // INVARIANT: The chunk is empty.
            (self.spare, self.room) = (Some(chunk), self.room + CHUNK);
        }
        Ok(())
    }

    /// Makes room for the entries that meet `range`, and returns the closure that keeps them, for
    /// the next write there: `store_with`, `clear_with`, `drain`, `remap` or a `commit`.
    ///
    /// It allocates as `writer` would, unless [`Removed::reserve`] has. Should the closure be given
    /// more entries than there is room for, it drops those at once.
    ///
    /// # Errors
    ///
    /// [`Error::NoMemory`] if an allocation fails, or is needed and the writer never allocates.
    pub fn keep<R: RangeBounds<u64>>(
        &mut self,
        writer: &Writer<'_, T, E>,
        range: R,
        flags: E::Flags,
    ) -> Result<impl FnMut(Entry<T>) + use<'_, T, E, R>, Error>
    where
        T: Value,
    {
        self.wanted = writer.view().iter(range).count();
        if self.room < self.wanted {
            self.reserve(self.wanted, writer.for_nodes(flags).ok_or(Error::NoMemory)?)?;
        }
        Ok(|entry| self.push(entry))
    }

    /// Allocates the room that [`Removed::keep`] lacked. Says whether there was any, and it worked.
    #[allow(dead_code, reason = "only the module's own locks use it")]
    pub(crate) fn mend(&mut self, flags: E::Flags) -> bool {
        self.room < self.wanted && self.reserve(self.wanted, flags).is_ok()
    }

    fn push(&mut self, entry: Entry<T>) {
        // SAFETY: By the invariants it owns the chunks, and each is borrowed once here.
        let open = |chunk: NonNull<Chunk<T>>| unsafe { &mut *chunk.as_ptr() };
        if self.last.is_none_or(|last| open(last).end == CHUNK) {
            let Some(fresh) = self.spare else { return };
            self.spare = open(fresh).next.take();
            match self.last.replace(fresh) {
                Some(full) => open(full).next = Some(fresh),
                None => self.first = Some(fresh),
            }
        }
        let Some(chunk) = self.last.map(open) else {
            return;
        };
        if let Some(place) = chunk.entries.get_mut(chunk.end) {
            place.write(entry);
            // INVARIANT: The entry has just been written.
            chunk.end += 1;
            (self.len, self.room) = (self.len + 1, self.room - 1);
        }
    }
}

impl<T, E: Env> Default for Removed<T, E> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T, E: Env> Iterator for Removed<T, E> {
    type Item = Entry<T>;

    fn next(&mut self) -> Option<Entry<T>> {
        // SAFETY: By the invariants it owns the chunk.
        let chunk = unsafe { self.first?.as_mut() };
        let entry = chunk.entries.get(chunk.start..chunk.end)?.first()?;
        // SAFETY: By the invariants it owns the entry, which the next line gives up.
        let entry = unsafe { entry.assume_init_read() };
        (chunk.start, self.len) = (chunk.start + 1, self.len - 1);
        if chunk.start == chunk.end {
            self.room += chunk.end;
            (chunk.start, chunk.end) = (0, 0);
            let next = core::mem::replace(&mut chunk.next, self.spare);
            self.spare = core::mem::replace(&mut self.first, next);
            self.last = next.and(self.last);
        }
        Some(entry)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }
}

impl<T, E: Env> ExactSizeIterator for Removed<T, E> {}

impl<T, E: Env> Drop for Removed<T, E> {
    fn drop(&mut self) {
        self.for_each(drop);
        while let Some(chunk) = self.spare {
            // SAFETY: By the invariants it owns the chunk, which came from `E::alloc` and is empty.
            unsafe {
                self.spare = chunk.as_ref().next;
                E::free(chunk.cast(), Layout::new::<Chunk<T>>());
            }
        }
    }
}
