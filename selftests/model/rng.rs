// SPDX-License-Identifier: GPL-2.0

//! Where a test's choices come from: a seed, or a fuzzer's bytes.

/// A source of choices.
pub trait Source {
    /// A number below `bound`, which should not be 0.
    fn below(&mut self, bound: u64) -> u64;

    /// True once in `n` times.
    fn one_in(&mut self, n: u64) -> bool {
        self.below(n) == n - 1
    }

    /// One of `choices`.
    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.below(N as u64) as usize]
    }
}

/// A seeded generator (SplitMix64), the same in the kernel and on the host.
#[derive(Clone)]
pub struct Rng(pub u64);

impl Source for Rng {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (z ^ (z >> 31)).checked_rem(bound).unwrap_or(0)
    }
}

/// A choice takes as few bytes as it needs; past the end, all bytes are 0.
impl Source for &[u8] {
    fn below(&mut self, bound: u64) -> u64 {
        let needed = (u64::BITS - (bound - 1).leading_zeros()).div_ceil(8) as usize;
        let (taken, rest) = self.split_at(needed.min(self.len()));
        *self = rest;
        taken.iter().fold(0, |n, &byte| n << 8 | u64::from(byte)) % bound
    }
}
