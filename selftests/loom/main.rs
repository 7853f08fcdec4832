// SPDX-License-Identifier: GPL-2.0

//! Loom models of a reader against each kind of write, on the tree's own code.
//!
//! An x86 host hides weak ordering even when it emulates powerpc, so these are the evidence that
//! the orderings suffice. The last test shows that each of them is needed.

mod env;

use env::{Loom, Site, SITES, STARVED, WEAKENED};
use loom::thread;
use maple_rs::tree::{Builder, Key, Mark, Tree, View, Writer};
use maple_selftests::{
    model::{Item, Model, Sample},
    run::{check_scan, Plain},
};
use std::{fs, path::Path, process::Command, sync::atomic::Ordering::Relaxed, sync::Arc};

#[derive(Clone, Copy)]
enum Write {
    Store(u64, u64),
    Clear(u64, u64),
    /// A clear that finds no memory to merge with, and so may leave its leaf empty.
    Starve(u64, u64),
    /// A first gap search, which measures every leaf and tells it so.
    Measure,
    AllowReaders,
    SetMark(u64),
}

#[derive(Clone, Copy)]
enum Read {
    Load(u64),
    Forward(u64, u64),
    Backward(u64, u64),
    Seek(u64),
}

use {Read::*, Write::*};

/// Does the writes, and returns every state that the tree went through.
fn write(writer: &mut Writer<'_, u64, Loom>, mut model: Plain, writes: &[Write]) -> Vec<Plain> {
    let mut states = vec![model.clone()];
    for (value, &write) in (1000..).zip(writes) {
        match write {
            Store(first, last) => {
                writer.store(first..=last, value, ()).unwrap();
                model.set(first, last, Some(value));
            }
            Clear(first, last) | Starve(first, last) => {
                STARVED.set(matches!(write, Starve(..)));
                writer.clear(first..=last, ()).unwrap();
                STARVED.set(false);
                model.set(first, last, None);
            }
            Measure => assert!(writer.gap(500, ..=500, 1).is_err()),
            SetMark(index) => assert!(writer.set_mark(index, Mark::Zero)),
            AllowReaders => {
                // What was removed before may be freed already.
                states.clear();
                writer.allow_readers();
            }
        }
        states.push(model.clone());
    }
    states
}

fn read(view: View<'_, u64, Loom>, read: Read) -> Vec<Item> {
    let mut found: Vec<_> = match read {
        Load(index) => view.load(index).map(u64::item).into_iter().collect(),
        Forward(min, max) => view.iter(min..=max).map(u64::item).collect(),
        Backward(min, max) => view.iter(min..=max).rev().map(u64::item).collect(),
        Seek(index) => {
            let span = view.cursor().seek(index);
            Vec::from_iter(span.value.map(|value| (span.first, span.last, value)))
        }
    };
    if let Backward(..) = read {
        found.reverse();
    }
    found
}

fn check(found: &[Item], read: Read, states: &[Plain]) {
    match read {
        Forward(min, max) | Backward(min, max) => check_scan(found, (min, max), states),
        Load(index) | Seek(index) => {
            let existed = |state: &Plain| state.touching(index, index) == found;
            assert!(states.iter().any(existed), "{found:?} was never at {index}");
        }
    }
}

/// A tree of full leaves, three entries to each unless they are dense, whose values are their indices.
fn tree_of(indices: &[u64], readers: bool) -> (Arc<Tree<u64, Loom>>, Key) {
    let mut builder = Builder::new(());
    indices
        .iter()
        .for_each(|&i| builder.push(i..=i, i).unwrap());
    let mut tree = builder.finish();
    if readers {
        tree.write().allow_readers();
    }
    let key = tree.key();
    (Arc::new(tree), key)
}

/// Loom's own stacks are too small for a tree that was compiled without optimisation.
fn spawn<R: Send + 'static>(work: impl FnOnce() -> R + Send + 'static) -> thread::JoinHandle<R> {
    thread::Builder::new()
        .stack_size(1 << 17)
        .spawn(work)
        .unwrap()
}

fn explore(preemptions: usize, model: impl Fn() + Copy + Send + Sync + 'static) {
    let mut loom = loom::model::Builder::new();
    loom.preemption_bound = Some(preemptions);
    loom.max_branches = 10_000;
    loom.check(move || spawn(move || env::execute(model)).join().unwrap());
}

/// The reader stores nothing, and each of its loads may give any value that the orderings allow,
/// however old. So running it after the writer, but not ordered after it, covers every interleaving.
fn race(indices: &'static [u64], writes: &'static [Write], reads: &[Read]) {
    race_after(indices, &[], writes, reads);
}

/// As [`race`], once the `earlier` writes are done.
fn race_after(
    indices: &'static [u64],
    earlier: &'static [Write],
    writes: &'static [Write],
    reads: &[Read],
) {
    for &one in reads {
        explore(0, move || {
            let starts_private = writes.iter().any(|write| matches!(write, AllowReaders));
            let (tree, mut key) = tree_of(indices, !starts_private);
            let mut model = Model::new(vec![Item::default(); 30]);
            indices.iter().for_each(|&i| model.set(i, i, Some(i)));
            let mut states = write(&mut tree.write_with(&mut key).unwrap(), model, earlier);
            let (model, shared) = (states.pop().unwrap(), tree.clone());
            let reader = spawn(move || {
                shared
                    .try_read(&env::pin())
                    .ok()
                    .map(|view| read(view, one))
            });
            let states = write(&mut tree.write_with(&mut key).unwrap(), model, writes);
            match reader.join().unwrap() {
                Some(found) => check(&found, one, &states),
                None => assert!(starts_private),
            }
        });
    }
}

/// Checks that a reader which has `found` the result of `write` also sees what came before that.
fn after_finding(
    indices: &'static [u64],
    write: fn(&mut Writer<'_, u64, Loom>),
    found: fn(View<'_, u64, Loom>) -> bool,
) {
    explore(0, move || {
        let (tree, mut key) = tree_of(indices, true);
        let earlier = Arc::new(loom::sync::atomic::AtomicBool::new(false));
        let (shared, seen) = (tree.clone(), earlier.clone());
        let reader = spawn(move || {
            assert!(!found(shared.try_read(&env::pin()).unwrap()) || seen.load(Relaxed));
        });
        earlier.store(true, Relaxed);
        write(&mut tree.write_with(&mut key).unwrap());
        reader.join().unwrap();
    });
}

const ONE_LEAF: &[u64] = &[10, 20, 30];
const TWO_LEAVES: &[u64] = &[10, 20, 30, 40, 50, 60];
const THREE_LEAVES: &[u64] = &[10, 20, 30, 40, 50, 60, 70, 80, 90];
const DENSE: &[u64] = &[10, 11, 12, 14, 15];
const FOUR_LEAVES: &[u64] = &[10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 110, 120];

macro_rules! models {
    ($(fn $name:ident() $body:block)*) => {
        mod models {
            use super::*;
            $(#[test] fn $name() $body)*
        }
        const MODELS: &[fn()] = &[$(|| $body),*];
    };
}

models! {
    fn edits_in_a_leaf() {
        race(&[10, 20], &[Store(15, 15)], &[Load(15), Forward(0, 99)]);
        race(&[10, 20], &[Clear(10, 10), Store(25, 26)], &[Load(10), Load(20), Seek(25), Backward(0, 99)]);
        race(ONE_LEAF, &[Store(20, 21), Store(9, 10)], &[Load(20), Load(10)]);
    }

    fn edits_around_a_gap_search() {
        race(TWO_LEAVES, &[Store(20, 21), Measure, Store(9, 10)], &[Load(20)]);
    }

    fn swapping_a_value() {
        race(ONE_LEAF, &[Store(20, 20), Store(20, 20)], &[Load(20), Forward(0, 99)]);
        race(DENSE, &[Store(12, 12)], &[Load(12)]);
        // Who finds the new value sees what was done before it was stored.
        after_finding(ONE_LEAF, |writer| writer.store(20..=20, 1, ()).unwrap(), |view| {
            view.load(20).is_some_and(|entry| entry.value == 1)
        });
    }

    fn edits_in_a_dense_leaf() {
        race(DENSE, &[Store(13, 13)], &[Load(13), Forward(12, 14)]);
        race(DENSE, &[Clear(11, 12), Store(12, 12)], &[Load(12), Seek(11), Backward(10, 14)]);
    }

    fn changes_of_kind() {
        race(&[10, 11, 12], &[Store(13, 13)], &[Load(11), Forward(0, 99)]);
        race(DENSE, &[Store(12, 13)], &[Load(12), Load(15), Backward(11, 14)]);
    }

    // The marks take the place of the word that ends a search.
    fn the_first_mark_of_a_leaf() {
        race(&[10, u64::MAX], &[SetMark(10)], &[Load(u64::MAX)]);
    }

    // A reader that has found a mark by its index finds it in a search too.
    fn setting_a_mark() {
        explore(0, || {
            let (tree, mut key) = tree_of(TWO_LEAVES, true);
            // The leaf says already that it has had marks.
            assert!(tree.write_with(&mut key).unwrap().set_mark(40, Mark::One));
            let shared = tree.clone();
            let reader = spawn(move || {
                let guard = env::pin();
                let view = shared.try_read(&guard).unwrap();
                assert!(!view.is_marked(50, Mark::Zero) || view.first_marked(.., Mark::Zero).is_some());
            });
            assert!(tree.write_with(&mut key).unwrap().set_mark(50, Mark::Zero));
            reader.join().unwrap();
        });
    }

    // The slot of a marked entry is used again.
    fn marks_beside_edits() {
        for indices in [&[10, 20][..], DENSE] {
            explore(0, move || {
                let (tree, mut key) = tree_of(indices, true);
                let (shared, last) = (tree.clone(), indices[indices.len() - 1]);
                let mut writer = tree.write_with(&mut key).unwrap();
                assert!(writer.set_mark(10, Mark::Zero) && writer.set_mark(last, Mark::Zero));
                let reader = spawn(move || {
                    let guard = env::pin();
                    let found = shared.try_read(&guard).unwrap().iter_marked(.., Mark::Zero);
                    let values = Vec::from_iter(found.map(|entry| entry.value));
                    assert!(values == [10, last] || values == [last], "{values:?}");
                });
                writer.erase(10).unwrap();
                writer.insert(10..=10, 1, ()).unwrap();
                reader.join().unwrap();
            });
        }
    }

    fn emptying_a_leaf() {
        race_after(FOUR_LEAVES, &[Starve(70, 90)], &[Starve(40, 60)], &[Backward(30, 95)]);
    }

    // A reader that has found an entry by its index finds it in a scan too.
    fn filling_an_empty_leaf() {
        explore(0, || {
            let (tree, mut key) = tree_of(FOUR_LEAVES, true);
            let (model, shared) = (Model::new(vec![Item::default(); 4]), tree.clone());
            write(&mut tree.write_with(&mut key).unwrap(), model, &[Starve(40, 60), Starve(70, 90)]);
            let reader = spawn(move || {
                let guard = env::pin();
                let view = shared.try_read(&guard).unwrap();
                assert!(view.load(80).is_none() || view.first(35..=85).is_some());
            });
            tree.write_with(&mut key).unwrap().insert(80..=80, 1, ()).unwrap();
            reader.join().unwrap();
        });
    }

    // Retiring the parent makes its first two children look empty.
    fn passing_empty_leaves_in_a_parent_that_is_replaced() {
        race_after(FOUR_LEAVES, &[Starve(70, 90)], &[Clear(100, 100)], &[Backward(55, 85)]);
    }

    // The middle one of three parents goes with its leaves, which are not marked dead.
    fn abandoning_a_subtree() {
        const NINE_LEAVES: &[u64] = &{
            let (mut indices, mut i) = ([0; 27], 0);
            while i < 27 {
                indices[i] = 10 * (i as u64 + 1);
                i += 1;
            }
            indices
        };
        const EMPTYING: &[Write] = &[Starve(130, 150), Starve(160, 180), Starve(190, 210), Starve(220, 240)];
        race_after(NINE_LEAVES, EMPTYING, &[Store(115, 255)], &[Load(170), Seek(200)]);
    }

    fn splits() {
        race(ONE_LEAF, &[Store(25, 25)], &[Load(10), Load(30), Forward(0, 99)]);
        race(TWO_LEAVES, &[Store(45, 45)], &[Load(40), Backward(30, 50)]);
    }

    fn merges() {
        race(THREE_LEAVES, &[Clear(40, 50)], &[Load(60), Forward(30, 70)]);
        race(&[10, 20, 30, 40], &[Clear(10, 20)], &[Load(30), Load(40)]);
    }

    fn spanning_stores() {
        race(THREE_LEAVES, &[Store(25, 75)], &[Load(50), Forward(20, 80), Backward(20, 80)]);
    }

    fn replacements_below_the_root() {
        race(TWO_LEAVES, &[Store(39, 41), Store(40, 50)], &[Load(60)]);
        race(&[4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 70], &[Store(65, 65)], &[Load(70)]);
    }

    fn changes_of_the_root() {
        race(&[], &[Store(0, 0), Store(5, 5)], &[Load(0), Forward(0, 99)]);
        race(&[0, 5], &[Clear(5, 5), Clear(0, 0)], &[Load(0), Backward(0, 99)]);
    }

    fn allowing_readers() {
        race(ONE_LEAF, &[Store(25, 25), AllowReaders], &[Load(10)]);
        race(ONE_LEAF, &[Clear(10, 10), AllowReaders], &[Load(10)]);
    }

    fn turning_private() {
        explore(1, || {
            let (tree, mut key) = tree_of(&[10], true);
            let [first, second, third] = [(); 3].map(|()| tree.clone());
            let threads = [
                spawn(move || {
                    if let Ok(view) = first.try_read(&env::pin()) {
                        assert!(matches!(read(view, Load(10))[..], [] | [(10, 10, 10)]));
                    }
                }),
                spawn(move || second.make_private()),
                spawn(move || third.write_with(&mut key).unwrap().replace_all(Tree::new())),
            ];
            threads.into_iter().for_each(|thread| thread.join().unwrap());
        });
    }
}

/// Counts the lines under `path` that ask a `Word` for an ordering. `RcuArc` counts its owners as
/// `Arc` does, with the atomics of `core`, which loom cannot see.
fn orderings_in(path: &Path) -> usize {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .map(|file| orderings_in(&file.unwrap().path()))
            .sum();
    }
    let orders = |line: &&str| {
        ["Acquire", "Release", "AcqRel", "SeqCst"]
            .iter()
            .any(|name| line.contains(name))
    };
    let is_code = |line: &&str| !line.starts_with("use ") && !line.starts_with("//");
    match path.ends_with("rcu_arc.rs") {
        true => 0,
        false => fs::read_to_string(path)
            .unwrap()
            .lines()
            .map(str::trim)
            .filter(is_code)
            .filter(orders)
            .count(),
    }
}

#[test]
#[ignore = "runs the models again for each ordering; part of `make test-all`"]
fn weakening_any_ordering_fails_a_model() {
    // A broken tree may crash, so each gets a process of its own.
    if let Ok(site) = std::env::var("WEAKEN") {
        let (file, line) = site.leak().rsplit_once(':').unwrap();
        WEAKENED.set(Some((file, line.parse().unwrap())));
        println!("weakened");
        return MODELS.iter().for_each(|model| model());
    }

    MODELS.iter().for_each(|model| model());
    let sites = SITES.take();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../rust/tree");
    assert_eq!(
        sites.len(),
        orderings_in(&source),
        "the models reach only {sites:#?}"
    );

    let survives = |(file, line): &Site| {
        let output = Command::new(std::env::current_exe().unwrap())
            .args(["weakening_any_ordering", "--nocapture", "--ignored"])
            .env("WEAKEN", format!("{file}:{line}"))
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("weakened"));
        let errors = String::from_utf8_lossy(&output.stderr);
        let cause = errors
            .lines()
            .skip_while(|line| !line.contains("panicked"))
            .nth(1);
        println!("{file}:{line}: {}", cause.unwrap_or("no panic"));
        output.status.success()
    };
    let needless: Vec<_> = sites.into_iter().filter(survives).collect();
    assert!(needless.is_empty(), "no model needs {needless:?}");
}
