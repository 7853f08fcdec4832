// SPDX-License-Identifier: GPL-2.0

//! A tree whose lock also disables interrupts.

use super::tree::{Guard, Locking, MapleTree};
use super::Kernel;
use crate::tree::{Tree, Value};
use core::ops::{Deref, DerefMut};
use kernel::interrupt::{local_interrupt_disable, LocalInterruptDisabled};
use kernel::prelude::{CStr, Pin, PinInit};
use kernel::{static_lock_class, sync::LockClassKey};

/// A [`MapleTree`] that interrupt handlers may write to, since its lock disables interrupts.
///
/// On `PREEMPT_RT` the lock sleeps, as any `spinlock_t` does. The handlers that stay in hard
/// interrupts there, such as those with `IRQF_NO_THREAD` and hard timers, may only read.
///
/// # Examples
///
/// ```
/// use maple_rs::tree::{Fit, Tree};
/// use maple_rs::IrqMapleTree;
///
/// let tree = IrqMapleTree::<u64>::disabling_interrupts(Tree::with_readers().keeping_gaps());
/// let tree = KBox::pin_init(tree, GFP_KERNEL)?;
///
/// // In a handler:
/// let first = tree.alloc_fit(Fit::new(4).aligned(4).within(1..).cyclic(), 7, GFP_ATOMIC)?;
/// assert_eq!(tree.lock().erase(first).map(|entry| entry.range()), Some(4..=7));
/// # Ok::<(), Error>(())
/// ```
pub type IrqMapleTree<T> = MapleTree<T, Irq>;

/// The [`Locking`] of an [`IrqMapleTree`], as by `spin_lock_irqsave()`.
pub enum Irq {}

impl Locking for Irq {
    type Context = Option<LocalInterruptDisabled>;
    type Guard<'a, T: Value + 'a> = IrqGuard<'a, T>;

    /// On `PREEMPT_RT` a spinlock sleeps, handlers are threads, and interrupts stay on.
    #[inline(always)]
    fn enter() -> Self::Context {
        (!cfg!(CONFIG_PREEMPT_RT)).then(local_interrupt_disable)
    }

    #[inline(always)]
    fn guard<T: Value>(_context: Self::Context, writer: Guard<'_, T>) -> IrqGuard<'_, T> {
        IrqGuard { writer, _context }
    }
}

/// Not that of the other trees, which lockdep would then expect to disable interrupts too.
#[inline(never)]
fn shared_class() -> (&'static CStr, Pin<&'static LockClassKey>) {
    (c"IrqMapleTree", static_lock_class!())
}

impl<T: Value> IrqMapleTree<T> {
    /// Puts a tree behind a lock that disables interrupts.
    pub fn disabling_interrupts(tree: Tree<T, Kernel>) -> impl PinInit<Self> {
        let (name, class) = shared_class();
        Self::disabling_interrupts_with_lock_class(tree, name, class)
    }

    /// As [`MapleTree::with_lock_class`], for a lock that disables interrupts.
    pub fn disabling_interrupts_with_lock_class(
        tree: Tree<T, Kernel>,
        name: &'static CStr,
        class: Pin<&'static LockClassKey>,
    ) -> impl PinInit<Self> {
        Self::behind_lock(tree, name, class)
    }
}

/// The writer of an [`IrqMapleTree`], which holds its spinlock and keeps interrupts disabled.
pub struct IrqGuard<'a, T: Value> {
    writer: Guard<'a, T>,
    /// Comes last, to be released last.
    _context: <Irq as Locking>::Context,
}

impl<'a, T: Value> Deref for IrqGuard<'a, T> {
    type Target = Guard<'a, T>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.writer
    }
}

impl<T: Value> DerefMut for IrqGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.writer
    }
}
