// SPDX-License-Identifier: GPL-2.0

//! How a run of items is cut into nodes. Planning counts the nodes by it, and filling follows it.

#![forbid(unsafe_code)]

/// The items that the nodes of one level get, from the one that is being filled on.
#[derive(Clone, Copy)]
pub(super) struct Shares {
    /// The items of the present node.
    quota: u32,
    /// The nodes that are to follow, and the items that they share evenly.
    later: u32,
    rest: u32,
}

impl Shares {
    /// A run of unknown length, whose nodes each get `capacity`.
    pub(super) const fn full(capacity: u32) -> Self {
        let (quota, later, rest) = (capacity, u32::MAX, 0);
        Self { quota, later, rest }
    }

    /// Cuts `len` items evenly into as few nodes of at most `most` as it can, but at least one.
    #[inline(always)]
    pub(super) fn even(len: u32, most: u32) -> Self {
        match len <= most {
            true => Self::among(len, 1),
            false => Self::among(len, len.div_ceil(most)),
        }
    }

    #[inline(always)]
    fn among(len: u32, nodes: u32) -> Self {
        let quota = if nodes > 1 { len / nodes } else { len };
        let (later, rest) = (nodes.wrapping_sub(1), len.wrapping_sub(quota));
        Self { quota, later, rest }
    }

    /// Gives the first node `quota` items, and the others what is left.
    #[inline(always)]
    pub(super) fn starting_with(self, quota: u32) -> Self {
        let rest = self.len().wrapping_sub(quota);
        Self {
            quota,
            rest,
            ..self
        }
    }

    #[inline(always)]
    fn len(self) -> u32 {
        self.quota.wrapping_add(self.rest)
    }

    #[inline(always)]
    pub(super) fn nodes(self) -> u32 {
        self.later.wrapping_add(1)
    }

    #[inline(always)]
    pub(super) fn quota(self) -> u32 {
        self.quota
    }

    /// Returns the shares from the next node on, if there is one.
    #[inline(always)]
    pub(super) fn next(self) -> Option<Self> {
        match self.later {
            0 => None,
            u32::MAX => Some(self),
            later => Some(Self::among(self.rest, later)),
        }
    }
}
