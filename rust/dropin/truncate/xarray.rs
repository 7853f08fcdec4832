// SPDX-License-Identifier: GPL-2.0

//! A mapping's XArray, a node at a time.
//!
//! The XArray's own calls find one entry, or store one. Here a walk from the root yields all the
//! slots of a node that lie in a window, and one store clears any run of them.

use crate::{
    bindings,
    mapping::{Locked, Mapping},
    pipeline::Window,
};
use core::{
    ops::Range,
    ptr, slice,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};
use kernel::sync::rcu;

/// The slots of a node.
pub(crate) const SLOTS: usize = bindings::XA_CHUNK_SIZE;

/// What a slot holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Entry {
    Empty,
    /// The address of a folio. Without the lock, it may have been freed since.
    Folio(*mut bindings::folio),
    /// A shadow, or one of shmem's swap entries.
    Value(usize),
    /// A further slot of the entry before it.
    Sibling,
    /// A child node, or a sign that this node is dead. Either way, walk here from the root.
    Detour,
}

impl Entry {
    #[inline(always)]
    fn from_word(word: usize) -> Self {
        const VALUE: usize = 1;
        const INTERNAL: usize = 2;
        if word & (VALUE | INTERNAL) == 0 {
            match word {
                0 => Self::Empty,
                address => Self::Folio(address as *mut _),
            }
        } else if word & VALUE != 0 {
            Self::Value(word)
        } else if word >> 2 < SLOTS - 1 {
            Self::Sibling
        } else {
            Self::Detour
        }
    }
}

/// A slot of a mapping's XArray. Only a walk yields one.
#[repr(transparent)]
pub(crate) struct Slot(AtomicUsize);

impl Slot {
    /// What it holds. A folio is reached through the address just read, which orders that.
    #[inline(always)]
    pub(crate) fn load(&self) -> Entry {
        Entry::from_word(self.0.load(Relaxed))
    }

    #[inline(always)]
    fn is_sibling(&self) -> bool {
        self.load() == Entry::Sibling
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
    /// The index at which the node begins.
    base: u64,
    /// Each slot covers 2<sup>`shift`</sup> indices.
    shift: u32,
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
    unsafe fn walk(mapping: Mapping<'a>, Window { first, last }: Window) -> Option<Self> {
        let mut state = loop {
            let mut state = state(mapping, first);
            // SAFETY: The state is a fresh one, and the caller keeps the nodes.
            let entry = unsafe { bindings::xas_find(&mut state, last as usize) };
            match Entry::from_word(entry as usize) {
                Entry::Empty => return None,
                Entry::Folio(_) | Entry::Value(_) => break state,
                Entry::Sibling | Entry::Detour => {}
            }
        };
        let node = state.xa_node;
        let (all, shift): (&[Slot], u32) = if node.is_null() {
            state.xa_offset = 0;
            // SAFETY: The mapping is valid, and C reads and writes the head as a whole word.
            let head = unsafe { &*(&raw const (*state.xa).xa_head).cast() };
            (slice::from_ref(head), 0)
        } else {
            // SAFETY: The walk found an entry in this node, which the caller keeps. Its shift
            // never changes, and C reads and writes its slots as whole words.
            unsafe {
                let slots = (&raw const (*node).slots).cast();
                (slice::from_raw_parts(slots, SLOTS), (*node).shift.into())
            }
        };

        let within = (SLOTS as u64 - 1) << shift | !(u64::MAX << shift);
        let base = state.xa_index as u64 & !within;
        let found = usize::from(state.xa_offset);
        let start = found + usize::from(base + ((found as u64) << shift) < first);
        // How many of the node's slots end by `last`.
        let covered = ((last - base).saturating_add(1) >> shift).min(all.len() as u64);
        let mut end = covered as usize;
        while end > start && all.get(end).is_some_and(Slot::is_sibling) {
            end -= 1;
        }
        // A slot that `last` cuts may hold a child, so it gets a walk of its own, but only one.
        let after = base.checked_add(covered << shift);
        // INVARIANT: The slots are `all` from `start` on.
        Some(Self {
            node,
            offset: start,
            slots: all.get(start..end).unwrap_or_default(),
            base,
            shift,
            whole: first <= base && end == SLOTS,
            after: after.filter(|&after| first < after && after <= last && !node.is_null()),
        })
    }

    #[inline(always)]
    pub(crate) fn slots(&self) -> &'a [Slot] {
        self.slots
    }

    /// The index at which the `nth` of the slots begins.
    #[inline(always)]
    pub(crate) fn index(&self, nth: usize) -> u64 {
        self.base.wrapping_add(self.pages(self.offset + nth))
    }

    /// How many indices that many slots cover.
    #[inline(always)]
    fn pages(&self, slots: usize) -> u64 {
        (slots as u64) << self.shift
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
        // SAFETY: The lock keeps the nodes, and a stretch is not used after a store.
        let Some(stretch) = (unsafe { Stretch::walk(mapping, Window { first, ..span }) }) else {
            return;
        };
        next = stretch.after;
        let node = stretch.node;
        // SAFETY: A whole stretch has a node, whose counts do not change under the lock.
        let counts = (stretch.whole).then(|| unsafe { ((*node).count, (*node).nr_values) });
        let only_values = counts.filter(|(all, values)| all == values);
        if only_values.is_some_and(|(all, _)| sieve.values(stretch.pages(all.into()))) {
            // SAFETY: The lock is held, and the node has nothing but values that were accepted.
            unsafe { bindings::xa_delete_node(node, update_hook(mapping)) };
            continue;
        }

        let Run { slots, stopped_at } = first_run(&stretch, sieve);
        if let Some(nth) = stopped_at {
            next = Some(stretch.index(nth));
        }
        if slots.len() == SLOTS {
            // SAFETY: The lock is held, and all entries of the node were accepted.
            unsafe { bindings::xa_delete_node(node, update_hook(mapping)) };
        } else if !slots.is_empty() {
            let mut state = bindings::xa_state {
                xa_node: node,
                xa_shift: stretch.shift as u8,
                xa_offset: (stretch.offset + slots.start) as u8,
                xa_sibs: (slots.len() - 1) as u8,
                xa_update: update_hook(mapping),
                ..state(mapping, stretch.index(slots.start))
            };
            // SAFETY: The lock is held. The state describes a range of the node's slots, as those
            // of `xa_store_range()` do, in which is no child and no entry that was not accepted.
            unsafe { bindings::xas_store(&mut state, ptr::null_mut()) };
        }
    }
}

/// What keeps the list of nodes that hold only shadows. shmem's nodes are on none.
#[inline(always)]
fn update_hook(mapping: Mapping<'_>) -> bindings::xa_update_node_t {
    (!mapping.is_shmem()).then_some(bindings::workingset_update_node)
}

/// Slots of a stretch that one store can clear.
struct Run {
    /// They begin and end with an entry, unless there are none.
    slots: Range<usize>,
    /// The slot at which the search stopped, if not at the end of the stretch.
    stopped_at: Option<usize>,
}

/// Offers entries to `sieve` until it refuses one after accepting one.
#[inline(always)]
fn first_run(stretch: &Stretch<'_>, sieve: &mut impl Sieve) -> Run {
    let slots = stretch.slots;
    let mut run = 0..0;
    for (nth, slot) in slots.iter().enumerate() {
        let goes = match slot.load() {
            Entry::Folio(folio) => sieve.folio(folio),
            Entry::Value(value) => {
                let rest = slots.iter().skip(nth + 1);
                let siblings = rest.take_while(|slot| slot.is_sibling()).count();
                sieve.value(value, stretch.pages(1 + siblings))
            }
            Entry::Sibling if run.end == nth && !run.is_empty() => true,
            Entry::Sibling | Entry::Empty => continue,
            Entry::Detour => return stop(run, nth),
        };
        match (goes, run.is_empty()) {
            (true, true) => run = nth..nth + 1,
            (true, false) => run.end = nth + 1,
            (false, true) => {}
            (false, false) => return stop(run, nth),
        }
    }
    Run {
        slots: run,
        stopped_at: None,
    }
}

#[inline(always)]
fn stop(slots: Range<usize>, nth: usize) -> Run {
    Run {
        slots,
        stopped_at: Some(nth),
    }
}
