// SPDX-License-Identifier: GPL-2.0

//! Measures how much stack a call uses, by what it overwrites below its caller.

use core::{hint::black_box, mem::MaybeUninit, ptr};

/// How many words are watched. A kernel stack has 2048.
const WORDS: usize = 1024;
const PAINT: u64 = 0x57ac_57ac_57ac_57ac;

/// Paints its own frame, and returns the lowest address of that.
#[inline(never)]
fn paint() -> usize {
    let mut frame = [MaybeUninit::new(PAINT); WORDS];
    black_box(&mut frame).as_ptr().expose_provenance()
}

#[inline(never)]
fn call(work: &mut dyn FnMut()) {
    black_box(work)();
}

/// Returns the bytes that `work` uses, to within a few words. Interrupts are off meanwhile, since
/// they would leave their registers on this stack.
#[inline(never)]
pub(crate) fn used_by(mut work: impl FnMut()) -> usize {
    let _interrupts = kernel::interrupt::local_interrupt_disable();
    let bottom = ptr::with_exposed_provenance::<u64>(paint());
    call(&mut work);
    let mut untouched = 0;
    // SAFETY: These words are part of this task's stack, which is mapped and which no other task
    // uses. Rust knows of no object there any more, which a volatile read allows.
    while untouched < WORDS && unsafe { bottom.wrapping_add(untouched).read_volatile() } == PAINT {
        untouched += 1;
    }
    8 * (WORDS - untouched)
}
