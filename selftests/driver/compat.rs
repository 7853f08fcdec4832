// SPDX-License-Identifier: GPL-2.0

//! One program, compiled for `kernel::maple_tree` and for `maple_rs::compat`, answers the same.

use crate::rng::{Rng, Source};
use kernel::prelude::*;

/// Answers with an error number, or with an index or a value.
type Answer = Result<Option<usize>>;

macro_rules! program {
    ($name:ident, $($module:ident)::+) => {
        fn $name(mut rng: Rng, span: u64) -> Result<KVVec<Answer>> {
            use $($module)::+::{MaState, MapleGuard, MapleTreeAlloc};

            let tree = KBox::pin_init(MapleTreeAlloc::<KBox<usize>>::new(), GFP_KERNEL)?;
            let mut answers = KVVec::with_capacity(8000, GFP_KERNEL)?;
            for step in 0..1000 {
                let [first, len, size] = [span, 9, 5].map(|bound| rng.below(bound) as usize);
                let (value, end) = (KBox::new(step, GFP_KERNEL)?, first + len);
                let mut say = |answer: Answer| answers.push_within_capacity(answer).map_err(|_| ENOSPC);
                match rng.below(7) {
                    0 => say(tree.insert(first, value, GFP_KERNEL).map(|()| None).map_err(Error::from))?,
                    1 => say(tree.insert_range(first..end, value, GFP_KERNEL).map(|()| None).map_err(Error::from))?,
                    2 | 3 => say(tree.alloc_range(size, value, first..end + len, GFP_KERNEL).map(Some).map_err(Error::from))?,
                    4 => say(Ok(tree.erase(first).map(|value| *value)))?,
                    5 => say(Ok(tree.lock().load(first).map(|value| core::mem::replace(value, step))))?,
                    _ => {
                        let mut guard: MapleGuard<'_, _> = tree.lock();
                        let mut state: MaState<'_, _> = guard.ma_state(first, end);
                        for max in [first.saturating_sub(size), end, end, first, end + 9, usize::MAX, end, usize::MAX] {
                            say(Ok(state.find(max).map(|value| *value)))?;
                        }
                    }
                }
            }
            Ok(answers)
        }
    };
}

program!(on_c, kernel::maple_tree);
program!(on_rust, maple_rs::compat);

#[kunit_tests(maple_rs_compat)]
mod tests {
    use super::*;

    #[test]
    fn random_calls_answer_as_the_kernels_wrapper_does() -> Result {
        for (seed, span) in [(1, 6), (2, 100), (3, 2000)] {
            let (ours, theirs) = (on_rust(Rng(seed), span)?, on_c(Rng(seed), span)?);
            assert!(ours.len() > 1000 && ours.len() == theirs.len());
            (0..)
                .zip(ours.iter().zip(theirs.iter()))
                .try_for_each(|(nth, (ours, theirs))| {
                    crate::same((seed, nth, ours), (seed, nth, theirs))
                })?;
        }
        Ok(())
    }
}
