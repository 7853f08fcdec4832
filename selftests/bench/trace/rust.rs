// SPDX-License-Identifier: GPL-2.0

//! The steps of a trace on this project's tree, with the locks that `maple.c` takes.

use crate::step::{Op, Step};
use kernel::{prelude::*, sync::rcu, task::might_sleep};
use maple_rs::linux::Kernel;
use maple_rs::tree::{Entry, Tree};
use maple_rs::MapleTree;

struct Replay {
    tree: Pin<KBox<MapleTree<u64>>>,
    next: u64,
    searches: bool,
}

fn shared(mut tree: Tree<u64, Kernel>, searches: bool) -> Result<Pin<KBox<MapleTree<u64>>>> {
    if searches {
        tree.write().keep_gaps();
    }
    tree.write().allow_readers();
    KBox::pin_init(MapleTree::from_tree(tree), GFP_KERNEL)
}

fn found(entry: Option<Entry<u64>>) -> u64 {
    entry.map_or(0, |entry| entry.value + 1)
}

fn add(sum: u64, entry: Entry<u64>) -> u64 {
    let ends = entry.first.wrapping_add(entry.last);
    sum.wrapping_add(ends).wrapping_add(entry.value + 1)
}

impl Replay {
    #[inline(always)]
    fn answer(&mut self, step: &Step) -> Result<u64> {
        let (
            tree,
            &Step {
                min,
                max,
                size,
                value,
                ..
            },
        ) = (&*self.tree, step);
        if min > max {
            return Err(EINVAL);
        }
        let range = min..=max;
        Ok(match step.op {
            Op::Store => tree.store(range, value, GFP_KERNEL).map(|()| 0)?,
            Op::Insert => tree.insert(range, value, GFP_KERNEL).map(|()| 0)?,
            Op::Clear => tree.clear(range, GFP_KERNEL).map(|()| 0)?,
            Op::Erase => found(tree.erase(min)),
            Op::Load => found(tree.try_read(&rcu::read_lock())?.load(min)),
            Op::First => {
                (tree.try_read(&rcu::read_lock())?.first(range)).map_or(0, |one| add(0, one))
            }
            Op::Last => {
                (tree.try_read(&rcu::read_lock())?.last(range)).map_or(0, |one| add(0, one))
            }
            Op::List => tree.try_read(&rcu::read_lock())?.iter(range).fold(0, add),
            Op::Gap => tree.lock().gap(size, range, value)?,
            Op::Rgap => tree.lock().gap_back(size, range, value)?,
            Op::Alloc => tree.alloc(size, range, value, GFP_KERNEL)?,
            Op::Ralloc => tree.alloc_back(size, range, value, GFP_KERNEL)?,
            Op::Cyclic => tree.alloc_cyclic(&mut self.next, range, value, GFP_KERNEL)?,
            Op::Fill => {
                for i in 0..value {
                    tree.store(i * size..=i * size + max, i, GFP_KERNEL)?;
                    pace(i as usize);
                }
                0
            }
            Op::Dup => {
                let copy = tree.lock().duplicate(GFP_NOWAIT)?;
                self.tree = shared(copy, self.searches)?;
                0
            }
            Op::Reset => {
                (self.tree, self.next) = (shared(Tree::new(), self.searches)?, 0);
                0
            }
        })
    }
}

#[inline(always)]
fn pace(step: usize) {
    if step % 1024 == 1023 {
        might_sleep();
    }
}

pub(crate) fn replay(steps: &[Step], searches: bool, answers: &mut [u64]) -> Result {
    let tree = shared(Tree::new(), searches)?;
    let mut replay = Replay {
        tree,
        next: 0,
        searches,
    };
    for (i, (step, answer)) in steps.iter().zip(answers).enumerate() {
        *answer = (replay.answer(step)).unwrap_or_else(|error| error.to_errno() as u64);
        pace(i);
    }
    Ok(())
}
