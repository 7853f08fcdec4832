// SPDX-License-Identifier: GPL-2.0

//! What every write needs, and the contract under which it may free nodes.

use super::content::Values;
use super::free::{retire_all, Reclaim};
use super::mark::{Lone, Marks};
use super::meter::Meter;
use super::pool::Pool;
use super::root::{Root, Top, Unrooted};
use super::walk::{Trail, Walker};
use crate::tree::Env;

/// A tree, with the means to change it.
///
/// It is *exclusive* if all this holds, which is what its unsafe methods ask for:
///
/// - Nothing else edits the tree meanwhile.
/// - `walker` has no nodes but those of this tree, and none that has been freed.
/// - Other references to the tree's nodes are not used after an edit, unless a read guard protects
///   them and `reclaim` is [`Reclaim::AfterGracePeriod`].
/// - `meter` is the one that the tree has had since it last had no nodes or was measured whole.
pub(crate) struct Access<'a, 'b, E: Env, T, S> {
    pub(crate) root: &'a Root<E>,
    pub(crate) lone: Lone<'a>,
    pub(crate) walker: &'b mut Walker<'a, E, T>,
    pub(crate) pool: &'b mut Pool<E>,
    /// For the nodes that the pool lacks. Without any, nothing is allocated.
    pub(crate) flags: Option<E::Flags>,
    pub(crate) reclaim: Reclaim,
    pub(crate) meter: Meter<S>,
}

impl<'a, E: Env, T: Trail<'a, E>, S: Copy> Access<'a, '_, E, T, S> {
    /// Lends the access to code out of line, so that it need not be in memory anywhere else.
    #[inline(always)]
    pub(super) fn lend(&mut self) -> Access<'a, '_, E, T, S> {
        Access {
            walker: self.walker,
            pool: self.pool,
            ..*self
        }
    }

    /// Puts another tree in the place of this one, and frees this one. `lone` is for its entry, if it
    /// has no node.
    ///
    /// # Safety
    ///
    /// The access is exclusive, and `values` was made for this tree.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) unsafe fn replace_all(
        &mut self,
        new: Unrooted<E>,
        lone: Marks,
        values: &mut impl Values,
    ) {
        let old = self.root.get();
        if new.is_lone() {
            self.lone.set(lone);
        }
        self.root.set(new);
        self.walker.reset();
        match old {
            Top::Bare(bare) => {
                if let Some(entry) = bare.entry() {
                    // SAFETY: The entry has just left the tree.
                    unsafe { values.removed(entry) }
                }
            }
            // SAFETY: All nodes have just been unlinked, and the walker has forgotten them.
            Top::Node(top) => unsafe { retire_all(top, self.reclaim, values) },
        }
    }
}
