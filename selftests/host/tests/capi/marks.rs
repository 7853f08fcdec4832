// SPDX-License-Identifier: GPL-2.0

//! The functions of `maple_marks.h`, against a map.

use crate::c::*;
use maple_selftests::{model::Source, run::seeds};
use std::collections::BTreeMap;

#[test]
fn marks_agree_with_a_map() {
    seeds(60, |rng| {
        let (mut tree, mut marked) = (Tree::new(), BTreeMap::new());
        let (len, stride) = (rng.pick([1, 2, 40, 400]), rng.pick([1, 5]));
        for _ in 0..8 * len + 40 {
            let (mt, at, mark) = (tree.0, stride * rng.below(len), rng.below(3) as u32);
            let (mas, bit, end) = (&mut tree.state(at, at), 1 << mark, at + rng.below(100));
            // SAFETY: The tree and its state are valid, and each function has the lock or takes it.
            unsafe {
                match rng.below(12) {
                    0..=3 => {
                        assert_eq!(mtree_store(mt, at, VALUE, GFP_KERNEL), 0);
                        marked.entry(at).or_insert(0);
                    }
                    4 => assert_eq!(mtree_erase(mt, at) != 0, marked.remove(&at).is_some()),
                    call @ 5..=8 => {
                        let found = match call {
                            5 => mtree_set_mark(mt, at, mark),
                            6 => tree.locked(|| mas_set_mark(mas, mark)),
                            7 => mtree_clear_mark(mt, at, mark),
                            _ => tree.locked(|| mas_clear_mark(mas, mark)),
                        };
                        let known = marked.get_mut(&at);
                        assert_eq!(found, known.is_some());
                        known
                            .into_iter()
                            .for_each(|it| *it = if call < 7 { *it | bit } else { *it & !bit });
                    }
                    9 => {
                        tree.locked(|| mas_copy_marks(mas, end, mark, 2));
                        let chosen = marked.range_mut(at..=end).filter(|it| *it.1 & bit != 0);
                        chosen.for_each(|(_, marks)| *marks |= 4);
                    }
                    10 => assert!(!mtree_set_mark(mt, at, 3) && !mtree_get_mark(mt, at, 3)),
                    _ => {
                        let copy = Tree::new();
                        assert_eq!(mtree_dup(mt, copy.0, GFP_KERNEL), 0);
                        tree = copy;
                    }
                }

                let has = |it: &(&u64, &u8)| it.1 & bit != 0;
                let is_marked = marked.get_key_value(&at).is_some_and(|it| has(&it));
                assert_eq!(mtree_get_mark(tree.0, at, mark), is_marked);
                assert_eq!(mtree_marked(tree.0, mark), marked.iter().any(|it| has(&it)));
                let (up, down) = (&mut tree.state(at, at), &mut tree.state(end, end));
                let expected = || marked.range(at..=end).filter(has).map(|it| *it.0);
                for (low, high) in expected().zip(expected().rev()) {
                    assert_eq!((mas_find_marked(up, end, mark), up.index), (VALUE, low));
                    assert_eq!(
                        (mas_find_marked_rev(down, at, mark), down.last),
                        (VALUE, high)
                    );
                }
                assert_eq!(
                    mas_find_marked(up, end, mark) | mas_find_marked_rev(down, at, mark),
                    0
                );
                // A state that has found a mark steps on as any other.
                if let Some(last) = expected().next_back() {
                    let next = marked.range(last + 1..).next().map(|it| *it.0);
                    assert_eq!((mas_find(up, u64::MAX) != 0).then_some(up.index), next);
                }
            }
            assert_eq!(tree.validate(), marked.len());
        }
    });
}
