// SPDX-License-Identifier: GPL-2.0

//! Allocating a range with an alignment, from either end or in turn.

use super::entry::ends;
use super::{Env, Error, Refused, Value, Writer};
use core::ops::RangeBounds;
use core::sync::atomic::Ordering::Relaxed;

/// What [`Writer::alloc_fit`] looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Fit {
    size: u64,
    align: u64,
    window: Result<(u64, u64), Error>,
    order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Order {
    Lowest,
    Highest,
    Cyclic,
}

impl Fit {
    /// Asks for the lowest `size` free indices.
    #[inline]
    pub const fn new(size: u64) -> Self {
        Self {
            size,
            align: 1,
            window: Ok((0, u64::MAX)),
            order: Order::Lowest,
        }
    }

    /// They must start at a multiple of `align`, which is a power of two.
    #[inline]
    pub const fn aligned(self, align: u64) -> Self {
        Self { align, ..self }
    }

    /// They must lie inside `window`.
    #[inline]
    pub fn within(self, window: impl RangeBounds<u64>) -> Self {
        let window = ends(window);
        Self { window, ..self }
    }

    /// Takes the highest that will do.
    #[inline]
    pub const fn highest(self) -> Self {
        let order = Order::Highest;
        Self { order, ..self }
    }

    /// Takes the first that will do after the tree's last cyclic allocation, or else the lowest.
    ///
    /// The tree remembers that place itself. A copy of it starts from 0.
    #[inline]
    pub const fn cyclic(self) -> Self {
        let order = Order::Cyclic;
        Self { order, ..self }
    }
}

impl<T: Value, E: Env> Writer<'_, T, E> {
    /// Stores `value` in free indices that suit `fit`, and returns the first. The search costs what
    /// [`Writer::gap`] does.
    ///
    /// # Errors
    ///
    /// Those of [`Writer::gap`], and [`Error::NoMemory`] if an allocation fails.
    ///
    /// # Examples
    ///
    /// ```
    /// use maple_rs::host::Heap;
    /// use maple_rs::tree::{Fit, Tree};
    ///
    /// let mut tree = Tree::<u64, Heap>::new();
    /// let mut writer = tree.write();
    /// let fit = Fit::new(3).aligned(4).within(1..12).cyclic();
    /// assert_eq!(writer.alloc_fit(fit, 1, ())?, 4);
    /// writer.erase(4);
    /// assert_eq!(writer.alloc_fit(fit, 2, ())?, 8);
    /// assert_eq!(writer.alloc_fit(fit, 3, ())?, 4);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn alloc_fit(&mut self, fit: Fit, value: T, flags: E::Flags) -> Result<u64, Refused<T>> {
        let Fit { size, align, .. } = fit;
        let first = fit.window.and_then(|(min, max)| match fit.order {
            Order::Lowest => self.gap(size, min..=max, align),
            Order::Highest => self.gap_back(size, min..=max, align),
            Order::Cyclic => {
                let next = self.tree.next_cyclic.load(Relaxed);
                self.gap_cyclic(next, size, (min, max), align)
            }
        });
        // SAFETY: The search has just found them free.
        let first = unsafe { self.claim(first, size, value, flags) }?;
        if fit.order == Order::Cyclic {
            self.tree
                .next_cyclic
                .store(first.wrapping_add(size), Relaxed);
        }
        Ok(first)
    }
}
