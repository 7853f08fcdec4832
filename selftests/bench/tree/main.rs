// SPDX-License-Identifier: GPL-2.0

//! Benchmarks the tree beside its peers when it is loaded, and prints the results to the log.

mod clock;
mod contest;
mod indices;
mod keys;
mod map;
mod peer;
mod processes;
mod rust;
mod scaling;
mod shim;
mod traces;
mod workloads;

use contest::{Contest, Implementation};
use kernel::{prelude::*, str::CString};
use map::Mode;
use shim::List;
use workloads::map_unmap;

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
    create: fn(usize, Mode) -> Result<KBox<dyn map::Map>>,
    defers: bool,
) -> Implementation {
    Implementation {
        name,
        create,
        defers,
        limit: usize::MAX,
    }
}

const RUST: &Implementation = &implementation("rust", rust::create::<false>, true);
const MAPLE: &Implementation =
    &implementation("c-maple", |n, mode| peer::maple_peer.create(n, mode), true);
const CAPI: &Implementation =
    &implementation("capi", |n, mode| peer::capi_peer.create(n, mode), true);
const RBTREE: &Implementation =
    &implementation("rbtree", |n, mode| peer::rbtree_peer.create(n, mode), false);
const XARRAY: &Implementation = &Implementation {
    // A slot for each page of more entries than this takes hundreds of megabytes.
    limit: 100_000,
    ..implementation("xarray", |n, mode| peer::xarray_peer.create(n, mode), true)
};
const INDEXED: &Implementation = &implementation(
    "xarray",
    |n, mode| peer::xarray_index_peer.create(n, mode),
    true,
);
/// The controls: one must come out as the C tree does, and the other behind the Rust one.
const AGAIN: &Implementation = &implementation("c-maple-again", MAPLE.create, true);
const SLOWED: &Implementation = &implementation("rust-slowed", rust::create::<true>, true);

type Field = &'static [&'static Implementation];
const MAPLES: Field = &[RUST, CAPI, MAPLE];
const INDICES: Field = &[RUST, CAPI, MAPLE, INDEXED];
const TREES: Field = &[RUST, CAPI, MAPLE, RBTREE];
const ALL: Field = &[RUST, CAPI, MAPLE, RBTREE, XARRAY];
const CONTROLS: Field = &[RUST, SLOWED, MAPLE, AGAIN];

const SIZES: &[usize] = &[64, 1000, 65_000];
const WITH_MILLION: &[usize] = &[64, 1000, 65_000, 1_000_000];
const SCALES: &[usize] = &[1000, 10_000, 100_000, 1_000_000, 10_000_000];

type Workload = (
    &'static str,
    fn(&mut Contest<'_>) -> Result,
    Field,
    &'static [usize],
);

/// These run on both layouts. On the packed one, their names end in `-packed`.
#[rustfmt::skip]
const LAID_OUT: &[Workload] = &[
    ("lookup", workloads::lookup::<false>, ALL, WITH_MILLION),
    ("lookup-same", workloads::lookup::<true>, ALL, SIZES),
    ("lookup-chained", workloads::lookup_chained, TREES, SIZES),
    ("lookup-cold", processes::lookup_cold, MAPLES, &[200]),
    ("iterate", workloads::iterate::<false>, TREES, SIZES),
    ("iterate-back", workloads::iterate::<true>, TREES, SIZES),
    ("map-unmap", |contest| map_unmap(contest, Mode::SHARED, false), TREES, SIZES),
    ("map-unmap-plain", |contest| map_unmap(contest, Mode::PLAIN, false), &[RUST, CAPI, MAPLE, XARRAY], SIZES),
    ("map-unmap-same", |contest| map_unmap(contest, Mode::SHARED, true), TREES, SIZES),
    ("map-unmap-private", |contest| map_unmap(contest, Mode::PRIVATE, false), TREES, SIZES),
    ("grow-shrink", workloads::grow_shrink, TREES, SIZES),
    ("overwrite", workloads::overwrite, ALL, SIZES),
    ("brk", workloads::brk, TREES, SIZES),
    ("span", workloads::span, TREES, SIZES),
    ("gap", workloads::gap, TREES, SIZES),
    ("gap-churn", workloads::gap_churn, TREES, SIZES),
    ("append", workloads::append, TREES, SIZES),
    ("gap-first", workloads::gap_first, TREES, SIZES),
    ("gap-aligned", workloads::gap_aligned, MAPLES, SIZES),
    ("dup", workloads::dup, TREES, SIZES),
    ("bytes", workloads::bytes, &[RUST, MAPLE, RBTREE], WITH_MILLION),
];

#[rustfmt::skip]
const OTHERS: &[Workload] = &[
    ("small", processes::small, MAPLES, &[0]),
    ("jvm", traces::jvm, TREES, &[0]),
    ("recorded", traces::recorded, TREES, &[0]),
    ("ids", indices::ids, INDICES, SIZES),
    ("lookup-dense", indices::lookup, INDICES, WITH_MILLION),
    ("marked", indices::marked, &[RUST, CAPI, INDEXED], &[1000, 65_000, 1_000_000]),
    ("bytes-dense", indices::bytes, &[RUST, MAPLE, INDEXED], &[300_000]),
    ("control-lookup", workloads::lookup::<false>, CONTROLS, &[1000]),
    ("control-map-unmap", |contest| map_unmap(contest, Mode::SHARED, false), CONTROLS, &[1000]),
    ("scale-lookup", scaling::lookup, &[RUST], SCALES),
    ("scale-store", scaling::store, &[RUST], SCALES),
    ("scale-build", workloads::append, &[RUST], SCALES),
    ("scale-copy", scaling::copy, &[RUST], SCALES),
    ("scale-destroy", scaling::destroy, &[RUST], SCALES),
    ("scale-truncate", scaling::truncate, &[RUST], SCALES),
];

/// Each workload with its full name, and whether its layout is the packed one.
fn catalogue() -> Result<KVec<(CString, bool, &'static Workload)>> {
    let laid_out = LAID_OUT.iter().flat_map(|one| [(one, false), (one, true)]);
    let mut all = KVec::new();
    let others = OTHERS.iter().map(|one| (one, false));
    for (one, packed) in Iterator::chain(laid_out, others) {
        let suffix = if packed { "-packed" } else { "" };
        let name = CString::try_from_fmt(fmt!("{}{}", one.0, suffix))?;
        all.push((name, packed, one), GFP_KERNEL)?;
    }
    Ok(all)
}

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
    let catalogue = catalogue()?;
    check(workloads, "a workload", |word| {
        catalogue.iter().any(|one| one.0.to_str() == Ok(word))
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

    for &(ref name, packed, &(_, workload, field, usual)) in &catalogue {
        let name = name.to_str()?;
        if !workloads.selects(name) {
            continue;
        }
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
                if implementations.selects(one.name) && entries <= one.limit {
                    taking_part.push(one, GFP_KERNEL)?;
                }
            }
            workload(&mut Contest {
                name,
                packed,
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
