// SPDX-License-Identifier: GPL-2.0

//! Benchmarks the tree beside its peers when it is loaded, and prints the results to the log.

mod clock;
mod contest;
mod jvm;
mod keys;
mod map;
mod peer;
mod rust;
mod scaling;
mod shim;
mod workloads;

use contest::{Contest, Implementation};
use kernel::prelude::*;
use shim::List;

module! {
    type: Bench,
    name: "bench_tree",
    description: "Benchmarks of maple_rs beside the kernel's own trees",
    license: "GPL",
    params: {
        rounds: usize {
            default: 7,
            description: "Rounds that count, for each implementation",
        },
        counting: u8 {
            default: 0,
            description: "1 where the clock counts instructions, to leave out what takes minutes there",
        },
        operations: usize {
            default: 20000,
            description: "Writes in a round",
        },
    },
}

const fn implementation(
    name: &'static str,
    create: fn(usize, bool) -> Result<KBox<dyn map::Map>>,
    defers: bool,
) -> Implementation {
    Implementation {
        name,
        create,
        defers,
    }
}

const RUST: &Implementation = &implementation("rust", rust::create::<false>, true);
const MAPLE: &Implementation = &implementation(
    "c-maple",
    |n, readers| peer::maple_peer.create(n, readers),
    true,
);
const CAPI: &Implementation = &implementation(
    "capi",
    |n, readers| peer::capi_peer.create(n, readers),
    true,
);
const RBTREE: &Implementation = &implementation(
    "rbtree",
    |n, readers| peer::rbtree_peer.create(n, readers),
    false,
);
const XARRAY: &Implementation = &implementation(
    "xarray",
    |n, readers| peer::xarray_peer.create(n, readers),
    true,
);
/// The controls: one must come out as the C tree does, and the other behind the Rust one.
const AGAIN: &Implementation = &implementation("c-maple-again", MAPLE.create, true);
const SLOWED: &Implementation = &implementation("rust-slowed", rust::create::<true>, true);

type Field = &'static [&'static Implementation];
const TREES: Field = &[RUST, CAPI, MAPLE, RBTREE];
const ALL: Field = &[RUST, CAPI, MAPLE, RBTREE, XARRAY];
const CONTROLS: Field = &[RUST, SLOWED, MAPLE, AGAIN];

const SIZES: &[usize] = &[64, 1000, 65_000];
const WITH_MILLION: &[usize] = &[64, 1000, 65_000, 1_000_000];
const SCALES: &[usize] = &[1000, 10_000, 100_000, 1_000_000, 10_000_000];
/// A slot for each page of more entries than this takes hundreds of megabytes.
const XARRAY_LIMIT: usize = 100_000;

type Workload = (
    &'static str,
    fn(&mut Contest<'_>) -> Result,
    Field,
    &'static [usize],
);

#[rustfmt::skip]
const WORKLOADS: &[Workload] = &[
    ("lookup", workloads::lookup::<false>, ALL, WITH_MILLION),
    ("lookup-same", workloads::lookup::<true>, ALL, SIZES),
    ("lookup-chained", workloads::lookup_chained, TREES, SIZES),
    ("iterate", workloads::iterate::<false>, TREES, SIZES),
    ("iterate-back", workloads::iterate::<true>, TREES, SIZES),
    ("map-unmap", workloads::map_unmap::<false, true>, ALL, SIZES),
    ("map-unmap-same", workloads::map_unmap::<true, true>, ALL, SIZES),
    ("map-unmap-private", workloads::map_unmap::<false, false>, TREES, SIZES),
    ("grow-shrink", workloads::grow_shrink, TREES, SIZES),
    ("overwrite", workloads::overwrite, ALL, SIZES),
    ("brk", workloads::brk, TREES, SIZES),
    ("span", workloads::span, TREES, SIZES),
    ("gap", workloads::gap, TREES, SIZES),
    ("gap-churn", workloads::gap_churn, TREES, SIZES),
    ("append", workloads::append, TREES, SIZES),
    ("gap-first", workloads::gap_first, TREES, SIZES),
    ("gap-aligned", workloads::gap_aligned, &[RUST, CAPI, MAPLE], SIZES),
    ("dup", workloads::dup, TREES, SIZES),
    ("jvm", jvm::jvm, TREES, &[0]),
    ("bytes", workloads::bytes::<2>, &[RUST, MAPLE, RBTREE], WITH_MILLION),
    ("bytes-packed", workloads::bytes::<20>, &[RUST, MAPLE, RBTREE], WITH_MILLION),
    ("control-lookup", workloads::lookup::<false>, CONTROLS, &[1000]),
    ("control-map-unmap", workloads::map_unmap::<false, true>, CONTROLS, &[1000]),
    ("scale-lookup", scaling::lookup, &[RUST], SCALES),
    ("scale-store", scaling::store, &[RUST], SCALES),
    ("scale-build", workloads::append, &[RUST], SCALES),
    ("scale-copy", scaling::copy, &[RUST], SCALES),
    ("scale-destroy", scaling::destroy, &[RUST], SCALES),
    ("scale-truncate", scaling::truncate, &[RUST], SCALES),
];

/// Fails if `list` has a word that `known` rejects.
fn check(list: List, what: &str, known: impl Fn(&str) -> bool) -> Result {
    let Some(word) = list.words().find(|word| !known(word)) else {
        return Ok(());
    };
    pr_err!("`{}` is not {}\n", word, what);
    Err(EINVAL)
}

fn run() -> Result {
    let [workloads, implementations, sizes] = List::parameters()?;
    let size = |word: &str| word.parse().ok().filter(|n| (2..=20_000_000).contains(n));
    check(workloads, "a workload", |word| {
        WORKLOADS.iter().any(|w| w.0 == word)
    })?;
    check(sizes, "a size from 2 to 20000000", |word| {
        size(word).is_some()
    })?;
    let counting = module_parameters::counting.value() != 0;
    let mut chosen = KVec::new();
    for entries in sizes.words().filter_map(size) {
        chosen.push(entries, GFP_KERNEL)?;
    }

    // A guest's memory costs a fault on the host when it is first used. Nobody is to pay for that.
    if !counting {
        drop(KVVec::from_elem(1u64, 16 << 20, GFP_KERNEL)?);
    }
    // SAFETY: This is the only one, since the module is initialised once.
    let mut deferred = unsafe { clock::Deferred::new()? };

    for &(name, workload, field, usual) in WORKLOADS.iter().filter(|w| workloads.selects(w.0)) {
        let sizes = if chosen.is_empty() || usual == [0] {
            usual
        } else {
            &chosen
        };
        let affordable =
            |&&entries: &&usize| !counting || !chosen.is_empty() || entries < 1_000_000;
        for &entries in sizes.iter().filter(affordable) {
            let mut taking_part = KVec::new();
            for &one in field {
                if implementations.selects(one.name)
                    && (one.name != XARRAY.name || entries <= XARRAY_LIMIT)
                {
                    taking_part.push(one, GFP_KERNEL)?;
                }
            }
            workload(&mut Contest {
                name,
                entries,
                operations: module_parameters::operations.value().clamp(16, 10_000_000),
                rounds: module_parameters::rounds.value(),
                counting,
                implementations: &taking_part,
                deferred: &mut deferred,
                random: keys::Random(entries as u64),
            })
            .inspect_err(|error| pr_err!("{} at {} entries: {:?}\n", name, entries, error))?;
        }
    }
    Ok(())
}

struct Bench;

impl kernel::Module for Bench {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let result = run();
        // No callback may outlive the module.
        shim::settle();
        result.map(|()| Self)
    }
}
