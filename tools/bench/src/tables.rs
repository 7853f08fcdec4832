// SPDX-License-Identifier: GPL-2.0

//! What there is to measure: the meters, the tables, their workloads and the targets.

use maple_runner::{Accel, Arch, Flavor};

/// A way of measuring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Meter {
    pub name: &'static str,
    pub arch: Arch,
    pub accel: Accel,
}

impl Meter {
    /// Whether the guest's clock counts instructions.
    pub fn counts(self) -> bool {
        self.accel == Accel::Icount
    }

    /// What the guest's nanoseconds are.
    pub fn unit(self) -> &'static str {
        if self.counts() {
            "instructions"
        } else {
            "ns"
        }
    }
}

const fn meter(name: &'static str, arch: Arch, accel: Accel) -> Meter {
    Meter { name, arch, accel }
}

pub const UM: Meter = meter("um", Arch::Um, Accel::Tcg);
pub const KVM: Meter = meter("kvm", Arch::X86_64, Accel::Kvm);
pub const X86_64: Meter = meter("icount-x86_64", Arch::X86_64, Accel::Icount);
pub const POWERPC: Meter = meter("icount-powerpc", Arch::Powerpc, Accel::Icount);
/// No guest at all. It takes only the source from um's kernel.
pub const HOST: Meter = meter("host", Arch::Um, Accel::Tcg);
pub const METERS: &[Meter] = &[UM, KVM, X86_64, POWERPC, HOST];

/// A folder of `selftests/bench/`, whose `run.sh` runs in a guest of its own, or on [`HOST`].
#[derive(Debug, PartialEq, Eq)]
pub struct Suite {
    pub name: &'static str,
    /// The folders of the modules that it needs, beside `rust/`.
    pub modules: &'static [&'static str],
    pub programs: &'static [&'static str],
    pub cmdline: &'static [&'static str],
}

pub const TREE: Suite = Suite {
    name: "tree",
    modules: &["bench"],
    programs: &[],
    cmdline: &[],
};
pub const SPACE: Suite = Suite {
    name: "space",
    ..TREE
};
pub const READERS: Suite = Suite {
    name: "readers",
    modules: &[],
    ..TREE
};
pub const TRUNCATE: Suite = Suite {
    name: "truncate",
    modules: &["bench", "maplefs"],
    programs: &["maplefs-bench"],
    cmdline: &["brd.rd_size=400000"],
};
pub const PAGECACHE: Suite = Suite {
    name: "pagecache",
    modules: &["bench"],
    programs: &["pagecache-bench", "mkfs.ext4"],
    ..TRUNCATE
};
pub const SYSTEM: Suite = Suite {
    name: "system",
    modules: &[],
    programs: &["system-bench"],
    cmdline: &["norandmaps"],
};

impl Suite {
    /// The folder of `selftests/bench/` that has its module.
    pub fn module_folder(&self) -> &'static str {
        if *self == PAGECACHE {
            TRUNCATE.name
        } else {
            self.name
        }
    }

    /// The kernels that it boots, where `FLAVOR` is `chosen`.
    pub fn flavors(&self, chosen: Flavor) -> Vec<Flavor> {
        match *self {
            SYSTEM => vec![Flavor::Stock, Flavor::Dropin],
            READERS => vec![Flavor::Stock],
            PAGECACHE if chosen.is_debug() => vec![Flavor::DebugDropin],
            PAGECACHE => vec![Flavor::Dropin],
            _ => vec![chosen],
        }
    }
}

/// What a ratio should be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    AtLeast(f64),
    /// Within this fraction of 1.
    Even(f64),
    /// Beyond the targets: reaching it is not required.
    Far(f64),
}

/// A ratio to show: `baseline ÷ subject`, as a geometric mean over the sizes.
#[derive(Clone, Copy, Debug)]
pub struct Goal {
    pub workload: &'static str,
    pub subject: &'static str,
    pub baseline: &'static str,
    pub target: Target,
}

pub struct Table {
    /// For `FILTER`, file names and the manual's markers.
    pub name: &'static str,
    pub title: &'static str,
    pub suite: &'static Suite,
    pub meters: &'static [Meter],
    /// The meters on which the targets hold. On the others, nothing may be slower.
    pub judged_on: &'static [Meter],
    /// The fraction by which a target of 1 may be missed.
    pub tolerance: f64,
    pub goals: Vec<Goal>,
    /// The workloads without a goal.
    pub others: &'static [&'static str],
    /// The target for the geometric mean of all timed goals.
    pub overall: Option<f64>,
}

/// The distinct items, in the order of their first appearance.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = Vec::new();
    for item in items {
        if !seen.contains(&item) {
            seen.push(item);
        }
    }
    seen
}

impl Table {
    pub fn workloads(&self) -> Vec<&'static str> {
        let with_goals = self.goals.iter().map(|goal| goal.workload);
        distinct(with_goals.chain(self.others.iter().copied()))
    }
}

/// Whether a workload is worth running on a meter of its table.
pub fn applies(workload: &str, meter: Meter) -> bool {
    match workload {
        // Nodes are as large everywhere, and emulation takes minutes over a million of them.
        "bytes" | "bytes-packed" => !meter.counts(),
        "mmap1-threads" => meter == KVM,
        // um has no large folios.
        "pagecache-large" => meter != UM,
        _ => true,
    }
}

const fn goal(
    workload: &'static str,
    subject: &'static str,
    baseline: &'static str,
    target: Target,
) -> Goal {
    Goal {
        workload,
        subject,
        baseline,
        target,
    }
}

fn goals(
    subject: &'static str,
    baseline: &'static str,
    targets: &[(&'static str, f64)],
) -> Vec<Goal> {
    let one = |&(workload, target)| goal(workload, subject, baseline, Target::AtLeast(target));
    targets.iter().map(one).collect()
}

const TIMED: &[(&str, f64)] = &[
    ("lookup", 1.5),
    ("lookup-same", 1.0),
    ("lookup-chained", 1.0),
    ("iterate", 4.0),
    ("iterate-back", 4.0),
    ("map-unmap", 4.0),
    ("map-unmap-same", 4.0),
    ("map-unmap-private", 2.5),
    ("grow-shrink", 2.0),
    ("overwrite", 1.3),
    ("brk", 1.0),
    ("span", 1.5),
    ("gap", 1.2),
    ("gap-churn", 1.0),
    ("append", 5.0),
    ("dup", 1.1),
    ("jvm", 2.0),
];

const REMOVALS: &[(&str, f64)] = &[
    ("pagecache-shadows", 4.0),
    ("pagecache-dontneed", 1.5),
    ("pagecache-tmpfs", 1.5),
    ("pagecache-clean", 1.25),
    ("pagecache-direct", 1.25),
    ("pagecache-invalidate", 1.25),
    ("pagecache-misses", 1.0),
    ("pagecache-busy", 1.0),
    ("pagecache-swap", 1.0),
    ("pagecache-dirty", 1.0),
    ("pagecache-mapped", 1.0),
    ("pagecache-written", 1.0),
    ("pagecache-large", 1.0),
    ("pagecache-sparse", 1.0),
    ("pagecache-small", 1.0),
    ("pagecache-small-tmpfs", 1.0),
];

const CALLS: &[(&str, f64)] = &[
    ("mmap1", 1.2),
    ("brk1", 1.0),
    ("page_test", 1.0),
    ("malloc1", 1.1),
    ("mprotect", 1.2),
    ("page_fault1", 1.0),
    ("fork", 1.0),
];

/// Every table, in the order in which they are shown.
pub fn all() -> Vec<Table> {
    use Target::{AtLeast, Even, Far};
    let table = |name, title, suite, goals: &[&[Goal]]| Table {
        name,
        title,
        suite,
        meters: &[UM, KVM, X86_64, POWERPC],
        judged_on: &[UM, KVM],
        tolerance: 0.0,
        goals: goals.concat(),
        others: &[],
        overall: None,
    };
    let tree = [
        &goals("rust", "c-maple", TIMED)[..],
        &goals("rust", "c-maple", &[("bytes", 0.9)]),
        &[
            goal("map-unmap", "rust", "rbtree", Far(1.0)),
            goal("bytes-packed", "rust", "c-maple", Far(1.0)),
            goal("gap-first", "rust", "c-maple", AtLeast(1.0)),
            goal("gap-aligned", "rust", "c-maple", AtLeast(1.0)),
        ],
    ];
    let never_slower: Vec<_> = TIMED.iter().map(|&(name, _)| (name, 1.0)).collect();
    let controls = [
        goal("control-lookup", "c-maple", "c-maple-again", Even(0.05)),
        goal("control-map-unmap", "c-maple", "c-maple-again", Even(0.05)),
        goal("control-lookup", "rust", "rust-slowed", AtLeast(1.1)),
        goal("control-map-unmap", "rust", "rust-slowed", AtLeast(1.1)),
    ];
    let truncation = [
        goal("truncate-pages", "batched", "unbatched", AtLeast(1.4)),
        goal("truncate-pages", "batched", "tmpfs", AtLeast(1.5)),
        goal("truncate-shadows", "batched", "unbatched", AtLeast(1.4)),
        goal("truncate-shadows", "batched", "ext2", AtLeast(3.0)),
        goal("truncate-small", "batched", "tmpfs", AtLeast(1.5)),
    ];
    let ordinary = [
        ("maplefs-read", 0.9),
        ("maplefs-write", 0.9),
        ("maplefs-append", 0.9),
        ("maplefs-fault", 0.9),
    ];
    let far_calls = [
        goal("mmap1", "dropin", "stock", Far(1.67)),
        goal("mmap1-threads", "dropin", "stock", Far(1.67)),
    ];
    vec![
        Table {
            overall: Some(2.0),
            ..table("tree", "The tree", &TREE, &tree)
        },
        table(
            "capi",
            "The C interface",
            &TREE,
            &[&goals("capi", "c-maple", &never_slower)],
        ),
        table("controls", "Controls", &TREE, &[&controls]),
        Table {
            meters: &[UM, KVM],
            others: &[
                "scale-lookup",
                "scale-store",
                "scale-build",
                "scale-copy",
                "scale-destroy",
                "scale-truncate",
            ],
            ..table("scaling", "Scaling", &TREE, &[])
        },
        Table {
            meters: &[HOST],
            others: &["readers-alone", "readers-random", "readers-same-leaf"],
            ..table("readers", "Readers beside a writer", &READERS, &[])
        },
        Table {
            tolerance: 0.03,
            ..table(
                "pagecache",
                "Linux's page cache",
                &PAGECACHE,
                &[&goals("rust", "c", REMOVALS)],
            )
        },
        Table {
            others: &["truncate-backing"],
            ..table(
                "truncation",
                "Truncation on maplefs",
                &TRUNCATE,
                &[&truncation],
            )
        },
        Table {
            judged_on: &[UM, KVM, X86_64, POWERPC],
            others: &["maplefs-fault-first"],
            ..table(
                "maplefs",
                "Ordinary work on maplefs",
                &TRUNCATE,
                &[&goals("maplefs", "tmpfs", &ordinary)],
            )
        },
        Table {
            others: &["space-brk", "space-map-unmap"],
            ..table(
                "space",
                "The address space",
                &SPACE,
                &[&goals("cached", "recomputed", &[("slicemask", 2.0)])],
            )
        },
        Table {
            meters: &[KVM, X86_64, POWERPC],
            judged_on: &[X86_64, POWERPC],
            tolerance: 0.02,
            overall: Some(1.1),
            ..table(
                "system",
                "The whole system",
                &SYSTEM,
                &[&goals("dropin", "stock", CALLS), &far_calls],
            )
        },
    ]
}

/// The name of every implementation.
pub fn implementations() -> Vec<&'static str> {
    let goals = all().into_iter().flat_map(|table| table.goals);
    distinct(
        goals
            .flat_map(|goal| [goal.subject, goal.baseline])
            .chain(["xarray", "backed"]),
    )
}
