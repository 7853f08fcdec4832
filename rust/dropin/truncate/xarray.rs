// SPDX-License-Identifier: GPL-2.0

//! A mapping's XArray, a node at a time.
//!
//! The XArray's own calls find one entry, or store one. Here a walk from the root yields all the
//! slots of a node that lie in a window, and one store clears any run of them.

use crate::{
    bindings,
    geometry::Extent,
    mapping::{Locked, Mapping},
    pipeline::Window,
};
use core::{
    ops::Range,
    ptr, slice,
    sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed},
};
use kernel::sync::rcu;

/// The slots of a node.
pub(crate) const SLOTS: usize = bindings::XA_CHUNK_SIZE;

/// The low bits of a slot tell a folio from a value, and both from the XArray's own words.
const VALUE: usize = 1;
const INTERNAL: usize = 2;
const KIND: usize = VALUE | INTERNAL;

/// A slot of a mapping's XArray. Only a walk yields one.
#[repr(transparent)]
struct Slot(AtomicUsize);

impl Slot {
    /// A folio is reached through the address just read, which orders those reads after this one.
    #[inline(always)]
    fn load(&self) -> usize {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    fn is_sibling(&self) -> bool {
        is_sibling(self.load())
    }
}

/// Whether a word marks a further slot of the entry before it.
#[inline(always)]
fn is_sibling(word: usize) -> bool {
    cfg!(CONFIG_XARRAY_MULTI) && word < (SLOTS - 1) << 2 && word & KIND == INTERNAL
}

/// What was in one or more slots.
#[derive(Clone, Copy)]
pub(crate) enum Entry<'a> {
    Folio(Sighting<'a>),
    /// A shadow, or one of shmem's swap entries.
    Value(usize),
    /// A child node, or a sign that this node is dead. Either way, walk here from the root.
    Detour,
}

/// A folio that was in a slot. Without the lock, it may have been freed since.
///
/// # Invariants
///
/// The address was that of a folio at some time in `'a`, for which RCU or the lock is held.
#[derive(Clone, Copy)]
pub(crate) struct Sighting<'a> {
    slot: &'a Slot,
    address: usize,
}

impl Sighting<'_> {
    #[inline(always)]
    pub(crate) fn as_ptr(self) -> *mut bindings::folio {
        self.address as *mut _
    }

    /// Whether the slot still has it.
    #[inline(always)]
    pub(crate) fn is_current(self) -> bool {
        self.slot.load() == self.address
    }
}

/// The entries of a [`Stretch`], each with the slots that it fills.
pub(crate) struct Entries<'a> {
    slots: &'a [Slot],
    next: usize,
}

impl<'a> Iterator for Entries<'a> {
    type Item = (Range<usize>, Entry<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (start, slot, word) = loop {
            let (nth, slot) = (self.next, self.slots.get(self.next)?);
            self.next = nth + 1;
            let word = slot.load();
            // Only an entry that begins before the stretch has siblings here.
            if word != 0 && !is_sibling(word) {
                break (nth, slot, word);
            }
        };
        while self.slots.get(self.next).is_some_and(Slot::is_sibling) {
            self.next += 1;
        }
        let entry = match word & KIND {
            // INVARIANT: A stretch's slots are borrowed from RCU or the lock.
            0 => Entry::Folio(Sighting {
                slot,
                address: word,
            }),
            INTERNAL => Entry::Detour,
            _ => Entry::Value(word),
        };
        Some((start..self.next, entry))
    }
}

/// Neighbouring slots of one node, none of whose entries reaches outside the window.
///
/// # Invariants
///
/// `slots` are those of `node` from `offset` on, and `node` is kept in memory for `'a`. If it is
/// null, the one slot is the XArray's head.
pub(crate) struct Stretch<'a> {
    node: *mut bindings::xa_node,
    offset: usize,
    slots: &'a [Slot],
    extent: Extent,
    /// Whether all of the node lies in the window.
    whole: bool,
    /// Where the window goes on after these slots, if it does.
    pub(crate) after: Option<u64>,
}

impl<'a> Stretch<'a> {
    /// The slots from the first entry of `window` on, without the lock. Any may change at any time.
    #[inline]
    pub(crate) fn find(mapping: Mapping<'a>, window: Window, _: &'a rcu::Guard) -> Option<Self> {
        // SAFETY: RCU keeps the nodes.
        unsafe { Self::walk(mapping, window) }
    }

    /// # Safety
    ///
    /// RCU or the lock keeps the XArray's nodes in memory for `'a`.
    #[inline]
    unsafe fn walk(mapping: Mapping<'a>, window: Window) -> Option<Self> {
        let state = loop {
            let mut state = state(mapping, window.first);
            // SAFETY: The state is a fresh one, and the caller keeps the nodes.
            match unsafe { bindings::xas_find(&mut state, window.last as usize) } as usize {
                0 => return None,
                // It met a dead node, or an entry that went while it was being followed back.
                word if word & KIND == INTERNAL || (state.xa_index as u64) < window.first => {}
                _ => break state,
            }
        };
        let node = state.xa_node;
        if node.is_null() {
            // SAFETY: The mapping is valid, and C reads and writes the head as a whole word.
            let head = unsafe { &*(&raw const (*state.xa).xa_head).cast() };
            // INVARIANT: The one slot is the head.
            return Some(Self {
                node,
                offset: 0,
                slots: slice::from_ref(head),
                extent: Extent::around(0, 0, 1),
                whole: false,
                after: None,
            });
        }
        // SAFETY: The walk found an entry in this node, which the caller keeps. Its shift never
        // changes, and C reads and writes its slots as whole words.
        let (all, shift): (&[Slot; SLOTS], u8) =
            unsafe { (&*(&raw const (*node).slots).cast(), (*node).shift) };
        let extent = Extent::around(state.xa_index as u64, shift.into(), SLOTS);
        let (inside, after) = extent.inside(window);
        let (start, mut end) = (inside.start.max(state.xa_offset.into()), inside.end);
        while end > start && all.get(end).is_some_and(Slot::is_sibling) {
            end -= 1;
        }
        // INVARIANT: The slots are the node's from `start` on.
        Some(Self {
            node,
            offset: start,
            slots: all.get(start..end).unwrap_or_default(),
            extent,
            whole: inside.len() == SLOTS,
            after,
        })
    }

    #[inline(always)]
    pub(crate) fn entries(&self) -> Entries<'a> {
        Entries {
            slots: self.slots,
            next: 0,
        }
    }

    /// How many of the node's slots are in use, and how many of those are values'. Without the
    /// lock these are hints.
    #[inline(always)]
    fn counts(&self) -> (usize, usize) {
        if self.node.is_null() {
            return (1, 0);
        }
        // SAFETY: By the invariant the node is in memory, and C writes these as whole bytes.
        let counts = unsafe { [&raw mut (*self.node).count, &raw mut (*self.node).nr_values] };
        // SAFETY: As above.
        let [all, values] = counts.map(|count| unsafe { AtomicU8::from_ptr(count) }.load(Relaxed));
        (all.into(), values.into())
    }

    /// If these are all the slots of a node that has only values: how many they fill.
    #[inline(always)]
    pub(crate) fn only_values(&self) -> Option<usize> {
        let (all, values) = self.counts();
        (self.whole && all == values).then_some(all)
    }

    /// How many slots it has.
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    /// The index at which the `nth` of the slots begins.
    #[inline(always)]
    pub(crate) fn index(&self, nth: usize) -> u64 {
        self.extent.index(self.offset.wrapping_add(nth))
    }

    /// Empties some of the slots, and clears their marks.
    ///
    /// # Safety
    ///
    /// The lock is held. The slots begin and end with an entry, and none has a child. The node may
    /// be gone afterwards, unless an entry follows them in it.
    #[inline(always)]
    unsafe fn empty(&self, mapping: Mapping<'_>, slots: Range<usize>) {
        if slots.len() == SLOTS {
            // SAFETY: The lock is held, and the node has no child.
            return unsafe { bindings::xa_delete_node(self.node, update_hook(mapping)) };
        }
        let mut state = bindings::xa_state {
            xa_node: self.node,
            xa_shift: self.extent.shift as u8,
            xa_offset: self.offset.wrapping_add(slots.start) as u8,
            xa_sibs: slots.len().wrapping_sub(1) as u8,
            xa_update: update_hook(mapping),
            ..state(mapping, self.index(slots.start))
        };
        // SAFETY: The lock is held, and the state describes a range of the node's slots, as those
        // of `xa_store_range()` do.
        unsafe { bindings::xas_store(&mut state, ptr::null_mut()) };
    }
}

/// A state that has yet to walk to `index`.
#[inline(always)]
fn state(mapping: Mapping<'_>, index: u64) -> bindings::xa_state {
    bindings::xa_state {
        // SAFETY: The mapping is valid.
        xa: unsafe { &raw mut (*mapping.as_ptr()).i_pages },
        xa_index: index as usize,
        xa_shift: 0,
        xa_sibs: 0,
        xa_offset: 0,
        xa_pad: 0,
        xa_node: bindings::XAS_RESTART as *mut _,
        xa_alloc: ptr::null_mut(),
        xa_update: None,
        xa_lru: ptr::null_mut(),
    }
}

/// Says which entries [`clear`] removes. Each that it accepts is removed.
pub(crate) trait Sieve {
    fn folio(&mut self, folio: *mut bindings::folio) -> bool;

    /// A value that covers `pages` indices.
    fn value(&mut self, value: usize, pages: u64) -> bool;

    /// All values of a node at once, unseen. If they are refused, they are offered one by one.
    fn values(&mut self, pages: u64) -> bool;
}

/// Removes the entries that lie wholly in `span` and that `sieve` accepts, with their marks.
///
/// # Safety
///
/// The caller takes over what each removed entry owned, and detaches its folio before unlocking.
#[inline]
pub(crate) unsafe fn clear(locked: &mut Locked<'_>, span: Window, sieve: &mut impl Sieve) {
    let mapping = locked.mapping();
    let mut next = Some(span.first);
    while let Some(first) = next {
        // SAFETY: The lock keeps a node until a store leaves nothing after the slots emptied, and
        // the stretch is not used after that.
        let Some(stretch) = (unsafe { Stretch::walk(mapping, Window { first, ..span }) }) else {
            return;
        };
        next = stretch.after;
        if (stretch.only_values()).is_some_and(|slots| sieve.values(stretch.extent.pages(slots))) {
            // SAFETY: The lock is held, and the node has nothing but values that were accepted.
            unsafe { bindings::xa_delete_node(stretch.node, update_hook(mapping)) };
            continue;
        }

        let (mut run, mut unseen) = (None::<Range<usize>>, stretch.counts().0);
        for (slots, entry) in stretch.entries() {
            unseen = unseen.saturating_sub(slots.len());
            let goes = match entry {
                Entry::Folio(folio) => sieve.folio(folio.as_ptr()),
                Entry::Value(value) => sieve.value(value, stretch.extent.pages(slots.len())),
                Entry::Detour => {
                    next = Some(stretch.index(slots.start));
                    break;
                }
            };
            if goes {
                run = Some(run.map_or(slots.start, |run| run.start)..slots.end);
            } else if let Some(run) = run.take() {
                // SAFETY: The lock is held, the run has only accepted entries, and this one follows.
                unsafe { stretch.empty(mapping, run) };
            }
            if unseen == 0 {
                break;
            }
        }
        if let Some(run) = run {
            // SAFETY: The lock is held, the run has only accepted entries, and the stretch is done.
            unsafe { stretch.empty(mapping, run) };
        }
    }
}

/// What keeps the list of nodes that hold only shadows. shmem's nodes are on none.
#[inline(always)]
fn update_hook(mapping: Mapping<'_>) -> bindings::xa_update_node_t {
    (!mapping.is_shmem()).then_some(bindings::workingset_update_node)
}
