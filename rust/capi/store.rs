// SPDX-License-Identifier: GPL-2.0

//! Stores and erasures through a state, and the memory for them.

use super::events::event;
use super::state::{State, Status};
use super::{errno, lockdep, Pointer, NULL};
use crate::linux::Kernel;
use crate::tree::raw::{Access, Bare, Editor, Reclaim, Root, Shortage, MAX_NODES_PER_STORE};
use crate::tree::{Entry, Env};
use kernel::alloc::flags::{GFP_ATOMIC, GFP_KERNEL, GFP_NOWAIT};
use kernel::bindings::{self, gfp_t};
use kernel::error::{code::*, Result};
use kernel::{alloc::Flags, ffi::c_int};

/// A value that the root word cannot hold, so that no other needs more nodes.
const DEMANDING: Pointer = 2;

const NOFAIL: gfp_t = 1 << bindings::___GFP_NOFAIL_BIT;

#[inline(always)]
fn has_nodes(root: u64) -> bool {
    Root::<Kernel>::has_nodes(root)
}

impl<'a> State<'a> {
    #[inline(always)]
    pub(super) fn editor(&mut self, flags: Flags) -> Editor<'a, '_, Kernel, (), ()> {
        let (root, meter, reclaim) = (self.root(), self.tree.meter(), Reclaim::AfterGracePeriod);
        let (lone, flags) = (self.tree.lone(), Some(flags));
        let (walker, pool) = self.activate();
        // SAFETY: By the invariants, the lock is held, and the walker's leaf has not been freed.
        // Nodes outlive their readers even without `MT_FLAGS_USE_RCU`, as C's do. C sets
        // `MT_FLAGS_ALLOC_RANGE` only on an empty tree.
        unsafe {
            Editor::new(Access {
                root,
                lone,
                walker,
                pool,
                flags,
                reclaim,
                meter,
            })
        }
    }

    /// As [`State::write`], and a store of null leaves the state on the whole hole.
    #[inline(always)]
    pub(super) fn store(&mut self, entry: Pointer, flags: Flags) -> Result {
        self.write(entry, flags)?;
        if entry == NULL && self.status == Status::Active {
            match self.walker().cleared() {
                Some(hole) => (self.index, self.last) = hole,
                None => _ = self.seek(),
            }
        }
        Ok(())
    }

    /// Stores `entry` in the state's range. Nodes that the pool lacks are allocated with `flags`,
    /// which do not sleep.
    #[inline(never)]
    pub(super) fn write(&mut self, entry: Pointer, flags: Flags) -> Result {
        let (first, last, root) = (self.index, self.last, self.root());
        if first > last {
            return Err(self.fail(EINVAL));
        }
        let before = root.word();
        let edit = Entry::new(first, last, (entry != NULL).then_some(entry));
        // SAFETY: The tree does nothing with C's words but to keep them.
        if let Err(shortage) = unsafe { self.editor(flags).write(edit, &mut ()) } {
            return Err(self.lack(shortage));
        }
        if !has_nodes(before) || root.word() != before {
            self.settle(before, entry);
        }
        Ok(())
    }

    /// Ends a write that changed the root word from `before`, or that found no node there.
    #[inline(always)]
    fn settle(&mut self, before: Pointer, entry: Pointer) {
        match (has_nodes(before), has_nodes(self.root().word())) {
            (false, false) if entry != NULL => self.status = Status::Start,
            (false, false) if before != NULL => self.status = Status::Root,
            (false, false) => self.status = Status::Nowhere,
            (_, keeps_nodes) => {
                self.tree.note_height();
                if !keeps_nodes {
                    if entry == NULL {
                        self.seek();
                    }
                    self.status = Status::Start;
                }
            }
        }
    }

    #[cold]
    fn lack(&mut self, shortage: Shortage) -> kernel::error::Error {
        const { assert!(MAX_NODES_PER_STORE < u8::MAX as usize) };
        self.wanted = match shortage {
            Shortage::Nodes(nodes) => u8::try_from(nodes).unwrap_or(u8::MAX),
            Shortage::Hopeless => u8::MAX,
        };
        self.fail(ENOMEM)
    }

    /// After `ENOMEM`, allocates what the write lacked and says whether to try again. The tree's
    /// own lock is dropped if `flags` may sleep.
    #[cold]
    #[inline(never)]
    fn refill(&mut self, flags: Flags) -> bool {
        if !self.failed_with(ENOMEM) {
            return false;
        }
        let (tree, shortage) = match self.wanted {
            u8::MAX => (self.tree, Shortage::Hopeless),
            nodes => (self.tree, Shortage::Nodes(nodes.into())),
        };
        let unlock = Kernel::may_sleep(flags) && !tree.has(bindings::MT_FLAGS_LOCK_EXTERN);
        if unlock {
            // SAFETY: The tree uses this lock, which is held by the invariants.
            unsafe { bindings::spin_unlock(tree.spinlock()) };
        }
        let filled = self.pool().mend(shortage, flags);
        if unlock {
            // SAFETY: As above. The state holds no node of the tree, since it has failed.
            unsafe { bindings::spin_lock(tree.spinlock()) };
        }
        if filled {
            self.reset(Status::Start);
        } else {
            self.release_unless_preallocated();
        }
        filled
    }

    /// Makes attempts at a write, which must not sleep, and between them waits for memory as far
    /// as `gfp` allows. Each attempt has to look at the tree anew.
    #[inline(always)]
    pub(super) fn with_memory<T>(
        &mut self,
        gfp: gfp_t,
        mut attempt: impl FnMut(&mut Self, Flags) -> Result<T>,
    ) -> Result<T> {
        let flags = Kernel::flags(gfp);
        loop {
            let result = attempt(self, Kernel::nowait(flags));
            if result.is_ok() || !Kernel::may_sleep(flags) || !self.refill(flags) {
                self.release();
                return result;
            }
        }
    }

    /// Removes the entry at `index`, which takes no memory.
    #[inline(always)]
    pub(super) fn erase(&mut self) -> Pointer {
        let (index, last) = (self.index, self.last);
        let entry = self.seek();
        let bare_status = (self.status != Status::Active).then(|| self.bare_status());
        if entry != NULL {
            // An entry lies in one leaf, and clearing it whole adds nothing there.
            let _ = self.store(NULL, GFP_NOWAIT);
        }
        if let Some(status) = bare_status {
            (self.index, self.last, self.status) = (index, last, status);
        }
        self.release();
        entry
    }

    #[inline(never)]
    fn preallocate(&mut self, flags: Flags) -> Result {
        let (first, last) = (self.index, self.last);
        if first > last {
            return Err(EINVAL);
        }
        let mut editor = self.editor(flags);
        let mut needed = Shortage::Nodes(0);
        // The caller may store another entry than it announced. Null fits wherever a value does.
        for value in [Some(DEMANDING), None] {
            needed = needed.max(editor.nodes_needed(Entry::new(first, last, value)));
            if needed == Shortage::Nodes(0) {
                break;
            }
        }
        if !self.pool().mend(needed, flags) {
            self.release();
            self.reset(Status::Start);
            return Err(ENOMEM);
        }
        if self.tree.is_bare() {
            self.status = self.bare_status();
        }
        self.preallocated = true;
        Ok(())
    }

    #[inline(never)]
    fn store_gfp(&mut self, entry: Pointer, gfp: gfp_t) -> c_int {
        let result = self.with_memory(gfp, |mas, flags| mas.store(entry, flags));
        lockdep::relocked(self);
        errno(result)
    }

    /// Gives the entry that the walker stands on a new value, if its range is the state's.
    #[inline(always)]
    fn swap(&mut self, entry: Pointer) -> Option<Pointer> {
        let new = Entry::new(self.index, self.last, entry);
        // SAFETY: The tree does nothing with C's words but to keep them.
        (entry != NULL).then(|| unsafe { self.editor(GFP_NOWAIT).swap(new) })?
    }

    #[inline(never)]
    fn exchange(&mut self, entry: Pointer) -> Pointer {
        let (root, index) = (self.root(), self.index);
        let old = self.walker().first(root, index, index);
        let stored = self.swap(entry).is_some() || self.store(entry, GFP_NOWAIT).is_ok();
        self.release_unless_preallocated();
        old.filter(|_| stored).map_or(NULL, |old| old.value)
    }

    /// C's allocations are all or nothing, so its callers skip `mas_destroy()` after a failure.
    #[inline(always)]
    fn release_unless_preallocated(&mut self) {
        if !self.preallocated {
            self.release();
        }
    }
}

#[export_name = symbol!(mas_store)]
extern "C" fn mas_store(mas: &mut State<'_>, entry: Pointer) -> Pointer {
    let mas = lockdep::writes(mas);
    event!(ma_write, mas_store, mas.index, mas.last, entry);
    // `fork()` puts a copy in the place of each entry that it visits.
    if mas.status == Status::Active && mas.pool().is_empty() {
        if let Some(old) = mas.swap(entry) {
            return old;
        }
    }
    mas.exchange(entry)
}

#[export_name = symbol!(mas_store_gfp)]
extern "C" fn mas_store_gfp(mas: &mut State<'_>, entry: Pointer, gfp: gfp_t) -> c_int {
    let mas = lockdep::writes(mas);
    event!(ma_write, mas_store_gfp, mas.index, mas.last, entry);
    // `munmap()` gathers what it removes in an empty tree, from index 0 on.
    if mas.index == 0 && mas.root().is_empty() && mas.pool().is_empty() {
        let only = Entry::new(0, mas.last, entry);
        if let Some(bare) = Bare::of(only) {
            // SAFETY: The tree is empty, and does nothing with C's words but to keep them.
            unsafe { mas.editor(GFP_NOWAIT).begin_with(bare) };
            mas.reset(Status::Start);
            return 0;
        }
    }
    mas.store_gfp(entry, gfp)
}

#[export_name = symbol!(mas_preallocate)]
extern "C" fn mas_preallocate(mas: &mut State<'_>, _entry: Pointer, gfp: gfp_t) -> c_int {
    let (first, last) = (mas.index, mas.last);
    if lockdep::writes(mas).walker().has_room(first, last) && first <= last {
        mas.preallocated = true;
        return 0;
    }
    errno(mas.preallocate(Kernel::flags(gfp)))
}

#[export_name = symbol!(mas_store_prealloc)]
extern "C" fn mas_store_prealloc(mas: &mut State<'_>, entry: Pointer) {
    event!(ma_write, mas_store_prealloc, mas.index, mas.last, entry);
    // Only a caller that has changed the range or the tree since can lack a node.
    let result = lockdep::writes(mas).store(entry, GFP_ATOMIC);
    kernel::warn_on!(result.is_err());
    mas.release();
}

#[export_name = symbol!(mas_erase)]
extern "C" fn mas_erase(mas: &mut State<'_>) -> Pointer {
    event!(ma_op, mas_erase, mas.index, mas.last, NULL);
    lockdep::erases(mas).erase()
}

#[export_name = symbol!(mas_nomem)]
extern "C" fn mas_nomem(mas: &mut State<'_>, gfp: gfp_t) -> bool {
    mas.refill(Kernel::flags(gfp))
}

#[export_name = symbol!(mas_nomem_nofail)]
extern "C" fn mas_nomem_nofail(mas: &mut State<'_>, index: u64, last: u64) -> bool {
    let again = mas.refill(GFP_KERNEL | Kernel::flags(NOFAIL));
    if again {
        (mas.index, mas.last) = (index, last);
    }
    again
}

#[export_name = symbol!(mas_destroy)]
extern "C" fn mas_destroy(mas: &mut State<'_>) {
    mas.release();
}
