// SPDX-License-Identifier: GPL-2.0

//! What there is to measure: the meters, the tables, their workloads and the targets.

use maple_runner::{Accel, Arch, Flavor};
use Target::{AtLeast, Bytes, Control, Even, Far, Unset};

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
pub const ARM64: Meter = meter("icount-arm64", Arch::Arm64, Accel::Icount);
/// No guest at all. The readers take only the source from um's kernel.
pub const HOST: Meter = meter("host", Arch::Um, Accel::Tcg);
pub const METERS: &[Meter] = &[UM, KVM, X86_64, POWERPC, ARM64, HOST];

/// The meter that works for `arch` on any host.
pub fn usual(arch: Arch) -> Meter {
    match arch {
        Arch::Um => UM,
        Arch::X86_64 => X86_64,
        Arch::Powerpc => POWERPC,
        Arch::Arm64 => ARM64,
    }
}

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
    programs: &["system-bench", "getconf"],
    cmdline: &["norandmaps"],
};
/// Its guests have the host's programs.
pub const PROGRAMS: Suite = Suite {
    name: "programs",
    programs: &["system-bench"],
    ..SYSTEM
};
pub const CALLS: Suite = Suite {
    name: "calls",
    cmdline: SYSTEM.cmdline,
    ..TREE
};
pub const UPSTREAM: Suite = Suite {
    name: "upstream",
    ..TREE
};
pub const SLICES: Suite = Suite {
    name: "slices",
    cmdline: &["disable_radix", "norandmaps"],
    ..TREE
};
pub const CRATE: Suite = Suite {
    name: "crate",
    ..READERS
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

    /// The kernels that it needs, where `FLAVOR` is `chosen`. If they are what it compares, then
    /// `implementations` may name one of them.
    pub fn flavors(&self, chosen: Flavor, implementations: &[String]) -> Vec<Flavor> {
        match *self {
            SYSTEM | PROGRAMS | CALLS => {
                let both = [Flavor::Stock, Flavor::Dropin];
                let is_named = |flavor: &Flavor| implementations.contains(&flavor.to_string());
                let all = !both.iter().any(is_named);
                both.into_iter()
                    .filter(|one| all || is_named(one))
                    .collect()
            }
            CRATE => Vec::new(),
            READERS | UPSTREAM | SLICES => vec![Flavor::Stock],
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
    /// No ratio: the subject's own figure, in bytes, is at most this.
    Bytes(f64),
    /// None, since the baseline is this project's own code with a feature switched off.
    Control,
    /// None: the ratio is only reported.
    Unset,
}

/// A ratio to show: `baseline ÷ subject`, as a geometric mean over the sizes and layouts.
#[derive(Clone, Copy, Debug)]
pub struct Goal {
    pub workload: &'static str,
    pub subject: &'static str,
    pub baseline: &'static str,
    pub target: Target,
}

impl Goal {
    /// Its workload's names, one for each layout.
    pub fn workloads(&self) -> impl Iterator<Item = &'static str> {
        let name = self.workload;
        let is_twin = move |twin: &&str| twin.strip_suffix("-packed") == Some(name);
        let packed = TWO_LAYOUTS.iter().map(|row| row.1).find(is_twin);
        [name].into_iter().chain(packed)
    }

    /// Whether it is a required one about time.
    pub fn is_timed(&self) -> bool {
        matches!(self.target, AtLeast(_)) && !self.workload.starts_with("bytes")
    }
}

/// The fraction by which a target of 1 may be missed.
pub const TOLERANCE: f64 = 0.03;

pub struct Table {
    /// For `FILTER`, file names and the manual's markers.
    pub name: &'static str,
    pub title: &'static str,
    pub suite: &'static Suite,
    pub meters: &'static [Meter],
    /// The meters on which the targets hold. On the others, nothing may be slower.
    pub judged_on: &'static [Meter],
    pub goals: Vec<Goal>,
    /// The workloads without a goal.
    pub others: &'static [&'static str],
    /// The target for the geometric mean of [`Table::timed`].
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
        let with_goals = self.goals.iter().flat_map(Goal::workloads);
        distinct(with_goals.chain(self.others.iter().copied()))
    }

    /// The first timed goal of each workload. A further one is against a second peer.
    pub fn timed(&self) -> Vec<&Goal> {
        let mut timed: Vec<&Goal> = Vec::new();
        for goal in self.goals.iter().filter(|goal| goal.is_timed()) {
            if timed.iter().all(|other| other.workload != goal.workload) {
                timed.push(goal);
            }
        }
        timed
    }
}

/// Whether a workload is worth running on a meter of its table.
pub fn applies(workload: &str, meter: Meter) -> bool {
    match workload {
        // Nodes are as large everywhere, and emulation takes minutes over a million of them.
        "bytes" | "bytes-packed" | "bytes-dense" => !meter.counts(),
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
    let one = |&(workload, target)| goal(workload, subject, baseline, AtLeast(target));
    targets.iter().map(one).collect()
}

fn reported(subject: &'static str, baseline: &'static str, names: &[&'static str]) -> Vec<Goal> {
    let one = |&workload| goal(workload, subject, baseline, Unset);
    names.iter().map(one).collect()
}

/// Gives each row the name that its workload has on the packed layout.
macro_rules! with_packed {
    ($(($name:literal, $target:literal),)*) => {
        &[$(($name, concat!($name, "-packed"), $target)),*]
    };
}

const TWO_LAYOUTS: &[(&str, &str, f64)] = with_packed![
    ("lookup", 2.0),
    ("lookup-same", 1.5),
    ("lookup-chained", 1.7),
    ("lookup-cold", 1.3),
    ("iterate", 5.0),
    ("iterate-back", 5.0),
    ("map-unmap", 3.5),
    ("map-unmap-plain", 4.0),
    ("map-unmap-same", 5.0),
    ("map-unmap-private", 3.5),
    ("grow-shrink", 5.0),
    ("overwrite", 2.4),
    ("brk", 5.0),
    ("span", 4.0),
    ("gap", 1.5),
    ("gap-churn", 3.0),
    ("gap-first", 1.0),
    ("gap-aligned", 1.0),
    ("append", 15.0),
    ("dup", 1.6),
];

const ONE_LAYOUT: &[(&str, f64)] = &[
    ("small", 2.0),
    ("jvm", 3.0),
    ("recorded", 3.0),
    ("ids", 3.0),
    ("lookup-dense", 2.0),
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

const SYSTEM_CALLS: &[(&str, f64)] = &[
    ("mmap1", 1.5),
    ("brk1", 1.6),
    ("page_test", 1.0),
    ("malloc1", 1.2),
    ("mprotect", 1.8),
    ("page_fault1", 1.0),
    ("fork", 1.4),
    ("exec", 1.0),
];

const YARDSTICKS: &[&str] = &[
    "upstream-slot-store",
    "upstream-node-store",
    "upstream-awalk",
    "upstream-walk",
    "upstream-load",
    "upstream-mt-for-each",
    "upstream-mas-for-each",
    "upstream-mas-prev",
    "upstream-fork",
    "upstream-regions",
];

/// The crate's workloads, with their targets against `rangemap` and against `BTreeMap`.
const COLLECTIONS: &[(&str, Target, Target)] = &[
    ("crate-lookup", AtLeast(3.0), AtLeast(3.0)),
    ("crate-lookup-dense", AtLeast(3.0), AtLeast(3.0)),
    ("crate-iterate", AtLeast(1.0), AtLeast(1.0)),
    ("crate-iterate-dense", AtLeast(1.0), AtLeast(1.0)),
    ("crate-insert", AtLeast(1.0), Far(1.0)),
    ("crate-insert-dense", Unset, Unset),
    ("crate-erase", Unset, Unset),
    ("crate-erase-dense", AtLeast(1.0), Far(1.0)),
];

/// Every table, in the order in which they are shown.
pub fn all() -> Vec<Table> {
    let table = |name, title, suite, goals: &[&[Goal]]| Table {
        name,
        title,
        suite,
        meters: &[UM, KVM, X86_64, POWERPC, ARM64],
        judged_on: &[UM, KVM],
        goals: goals.concat(),
        others: &[],
        overall: None,
    };
    let laid_out = TWO_LAYOUTS.iter().map(|&(name, _, target)| (name, target));
    let timed: Vec<_> = laid_out.chain(ONE_LAYOUT.iter().copied()).collect();
    let writes = [
        "map-unmap",
        "grow-shrink",
        "overwrite",
        "brk",
        "span",
        "gap-churn",
    ];
    let tree = [
        &goals("rust", "c-maple", &timed)[..],
        &goals("rust", "xarray", &[("ids", 1.0), ("marked", 1.0)]),
        &[
            goal("bytes", "rust", "c-maple", AtLeast(0.9)),
            goal("bytes-packed", "rust", "c-maple", Far(1.0)),
            goal("bytes-dense", "rust", "", Bytes(11.0)),
        ],
        &writes.map(|name| goal(name, "rust", "rbtree", Far(1.0))),
    ];
    let never_slower: Vec<_> = timed.iter().map(|&(name, _)| (name, 1.0)).collect();
    let capi = [
        &goals("capi", "c-maple", &never_slower)[..],
        &goals("capi", "xarray", &[("marked", 1.0)]),
    ];
    let controls = [
        goal("control-lookup", "c-maple", "c-maple-again", Even(0.05)),
        goal("control-map-unmap", "c-maple", "c-maple-again", Even(0.05)),
        goal("control-lookup", "rust", "rust-slowed", AtLeast(1.1)),
        goal("control-map-unmap", "rust", "rust-slowed", AtLeast(1.1)),
    ];
    let truncation = [
        goal("truncate-pages", "batched", "unbatched", Control),
        goal("truncate-pages", "batched", "tmpfs", AtLeast(1.5)),
        goal("truncate-shadows", "batched", "unbatched", Control),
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
    let collections = COLLECTIONS.iter().flat_map(|&(name, of_map, of_tree)| {
        [
            goal(name, "map", "rangemap", of_map),
            goal(name, "tree", "btreemap", of_tree),
        ]
    });
    let paced = [
        ("readers-random-paced", 1.0),
        ("readers-same-leaf-paced", 1.0),
    ];
    vec![
        Table {
            overall: Some(3.0),
            ..table("tree", "The tree", &TREE, &tree)
        },
        Table {
            overall: Some(2.5),
            ..table("capi", "The C interface", &TREE, &capi)
        },
        table(
            "upstream",
            "The kernel's own benchmarks",
            &UPSTREAM,
            &[&reported("capi", "c-maple", YARDSTICKS)],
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
            judged_on: &[HOST],
            others: &["readers-alone", "readers-random", "readers-same-leaf"],
            ..table(
                "readers",
                "Readers beside a writer",
                &READERS,
                &[&goals("rust", "c-maple", &paced)],
            )
        },
        Table {
            meters: &[HOST],
            judged_on: &[HOST],
            ..table(
                "crate",
                "The crate",
                &CRATE,
                &[&collections.collect::<Vec<_>>()],
            )
        },
        table(
            "pagecache",
            "Linux's page cache",
            &PAGECACHE,
            &[&goals("rust", "c", REMOVALS)],
        ),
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
            judged_on: &[UM, KVM, X86_64, POWERPC, ARM64],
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
                &[&[goal("slicemask", "cached", "recomputed", Control)]],
            )
        },
        Table {
            meters: &[POWERPC],
            ..table(
                "slices",
                "Placement in slices",
                &SLICES,
                &[&reported("rust", "powerpc", &["slice-placement"])],
            )
        },
        Table {
            meters: &[KVM, X86_64, POWERPC, ARM64],
            judged_on: &[X86_64, POWERPC, ARM64],
            overall: Some(1.1),
            ..table(
                "system",
                "The whole system",
                &SYSTEM,
                &[&goals("dropin", "stock", SYSTEM_CALLS), &far_calls],
            )
        },
        Table {
            meters: &[UM, KVM],
            ..table(
                "calls",
                "Mapping calls, from inside",
                &CALLS,
                &[&reported(
                    "dropin",
                    "stock",
                    &["vm-mmap", "vm-mmap-crowded"],
                )],
            )
        },
        Table {
            meters: &[UM, KVM, X86_64],
            ..table(
                "programs",
                "Real programs",
                &PROGRAMS,
                &[&reported("dropin", "stock", &["start-jvm", "compile"])],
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
            .filter(|name| !name.is_empty())
            .chain(["backed"]),
    )
}
