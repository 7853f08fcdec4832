// SPDX-License-Identifier: GPL-2.0

//! Hints, and the steps of a search for which x86 has better instructions than the compiler picks.

/// Returns `condition`, and has the code that depends on it laid out of the way.
#[inline(always)]
pub(super) fn unlikely(condition: bool) -> bool {
    #[cold]
    #[inline(always)]
    fn cold() {}

    if condition {
        cold();
    }
    condition
}

/// Whether [`prefetch`] does anything, and so is worth finding an address for.
pub(super) const PREFETCHES: bool = cfg!(target_arch = "x86_64");

/// Hints that the word `WORDS` places after `address` will soon be read.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) fn prefetch<const WORDS: usize>(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: A prefetch has no effect but on the caches. The intrinsic would need SSE, which the
    // kernel does not let the compiler use.
    unsafe {
        core::arch::asm!(
            "prefetcht0 [{} + 8 * {}]",
            in(reg) address,
            const WORDS,
            options(nostack, readonly, preserves_flags),
        );
    }
}

/// Adds to `base` the number of probes that are below `index`.
///
/// A node is searched in two rounds of three: nothing to mispredict, and cache misses overlap.
#[inline(always)]
pub(super) fn add_below(base: usize, [a, b, c]: [u64; 3], index: u64) -> usize {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: This changes only registers. It adds the three carries, so the sum is as asserted.
    unsafe {
        let mut sum = base;
        core::arch::asm!(
            "cmp {a}, {index}", "adc {sum}, 0",
            "cmp {b}, {index}", "adc {sum}, 0",
            "cmp {c}, {index}", "adc {sum}, 0",
            a = in(reg) a, b = in(reg) b, c = in(reg) c, index = in(reg) index,
            sum = inout(reg) sum,
            options(pure, nomem, nostack),
        );
        core::hint::assert_unchecked(sum <= base.saturating_add(3));
        sum
    }
    #[cfg(not(target_arch = "x86_64"))]
    [a, b, c]
        .iter()
        .fold(base, |sum, &probe| sum + usize::from(probe < index))
}
