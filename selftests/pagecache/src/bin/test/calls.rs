// SPDX-License-Identifier: GPL-2.0

//! Each way into the pipeline, and what it shows of itself.

use crate::{
    cgroup::{self, Cgroup},
    skip_unless,
    subject::hold,
    Kind, Test,
};
use maplefs_selftests::{page, probe::Probe, punch, read, Map, Mount};
use pagecache_selftests::{
    advise, aligned, counted, direct,
    events::{Event, XARRAY_LOCK},
    evict, number, pin, set, switch, DEBUGFS,
};
use std::{
    fs::{self, File},
    os::unix::fs::{FileExt, MetadataExt},
    slice,
};

pub const TESTS: &[Test] = &[
    ("each_removal_takes_a_leaf_a_batch", Kind::SMALL, leaves),
    ("drop_caches_goes_through_it", Kind::EXT4, drop_caches),
    ("shadows_and_swap_go_in_batches", Kind::SMALL, values),
    ("huge_folios_go_unless_they_are_cut", Kind::LARGE, huge),
    (
        "each_cgroup_gets_its_own_pages_back",
        &[Kind::Tmpfs],
        cgroups,
    ),
    ("invalidation_leaves_what_is_in_use", Kind::EXT4, in_use),
    ("runs_of_busy_folios_end_a_batch", Kind::EXT4, breaks),
    ("far_and_last_indices_go", &[Kind::Tmpfs], far),
    ("the_tracepoints_see_all", Kind::SMALL, tracepoints),
    ("it_takes_fewer_locks", Kind::SMALL, locks),
    ("the_switch_refuses_nonsense", &[Kind::Tmpfs], nonsense),
];

/// Four leaves of the XArray.
const PAGES: u64 = 256;

/// A new file of [`PAGES`] small folios, which are clean unless this is tmpfs.
fn filled(mount: &Mount) -> File {
    pin();
    switch(true);
    let file = mount.create("file");
    fs::remove_file(mount.path("file")).unwrap();
    for index in 0..PAGES {
        let data = vec![index as u8 | 1; page() as usize];
        file.write_all_at(&data, index * page()).unwrap();
    }
    file.sync_all().unwrap();
    file
}

fn census(file: &File) -> (u64, u64) {
    Probe::open().census(slice::from_ref(file))
}

/// The calls that empty the cache of a file on `kind`.
fn removals(kind: Kind) -> Vec<fn(&File)> {
    let mut all: Vec<fn(&File)> = vec![
        |file| file.set_len(0).unwrap(),
        |file| punch(file, 0..PAGES * page()),
        |file| advise(file, 0..0, libc::POSIX_FADV_DONTNEED),
        |file| {
            let mut buffer = vec![0; ((PAGES + 1) * page()) as usize];
            direct(file).write_all_at(aligned(&mut buffer), 0).unwrap();
        },
    ];
    all.truncate(if kind.is_tmpfs() { 2 } else { 4 });
    all
}

fn leaves(kind: Kind) {
    let mount = kind.mount();
    for remove in removals(kind) {
        for (on, expected) in [(true, [4, PAGES, 0]), (false, [0; 3])] {
            let file = filled(&mount);
            switch(on);
            assert_eq!(counted(|| remove(&file)), expected);
            assert_eq!(census(&file), (0, 0));
        }
    }
    let file = filled(&mount);
    assert_eq!(counted(|| drop(file)), [4, PAGES, 0]);
}

fn drop_caches(kind: Kind) {
    let mount = kind.mount();
    let file = filled(&mount);
    let [_, folios, _] = counted(|| set("/proc/sys/vm/drop_caches", "1"));
    assert!(folios >= PAGES, "{folios}");
    assert_eq!(census(&file), (0, 0));
}

fn values(kind: Kind) {
    let mount = kind.mount();
    let file = filled(&mount);
    evict(&Map::shared(&file, PAGES * page()), 0..PAGES * page());
    assert_eq!(census(&file), (0, PAGES));

    // From inside the first leaf to inside the last.
    let went = counted(|| punch(&file, 3 * page()..(PAGES - 5) * page()));
    let batches = if kind.is_tmpfs() { 4 } else { 1 };
    assert_eq!((went, census(&file)), ([batches, 0, PAGES - 8], (0, 8)));
    assert_eq!(file.metadata().unwrap().blocks() * 512, 8 * page());

    // Invalidation counts swap entries, and must not drop them.
    assert_eq!(Probe::open().invalidate(&file), 8);
    assert_eq!(census(&file).1, if kind.is_tmpfs() { 8 } else { 0 });
    assert_eq!(read(&file, 3 * page() - 1..3 * page() + 1), [3, 0]);
}

fn huge(kind: Kind) {
    let mount = kind.mount();
    let size = number("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size");
    let (pages, before) = (size / page(), cgroup::machine());
    pin();
    switch(true);
    let file = mount.create("file");
    file.set_len(6 * size).unwrap();
    file.write_all_at(&vec![7; 6 * size as usize], 0).unwrap();
    file.sync_all().unwrap();
    assert_eq!(census(&file), (6, 0));
    evict(&Map::shared(&file, 6 * size), 2 * size..3 * size);
    assert_eq!(census(&file).0, 5);

    // The first and the fifth are cut, and are left to Linux.
    let hole = size - 3 * page()..4 * size + page();
    assert_eq!(counted(|| punch(&file, hole.clone())), [1, 2, pages]);
    let mut expected = vec![7; 6 * size as usize];
    expected[hole.start as usize..hole.end as usize].fill(0);
    assert!(read(&file, 0..6 * size) == expected);

    file.set_len(0).unwrap();
    for (name, now) in cgroup::machine() {
        assert!(!name.contains("huge") || now == before[&name], "{name}");
    }
}

fn cgroups(kind: Kind) {
    pin();
    switch(true);
    let (mount, before) = (kind.mount(), cgroup::machine());
    let (file, payers) = (mount.create("file"), [Cgroup::new(), Cgroup::new()]);
    for (payer, remainders) in payers.iter().zip([0..1, 1..3]) {
        let indices = (0..PAGES).filter(|index| remainders.contains(&(index % 3)));
        payer.run(|| indices.for_each(|index| file.write_all_at(b"x", index * page()).unwrap()));
    }
    assert_eq!(counted(|| file.set_len(0).unwrap()), [4, PAGES, 0]);
    payers.iter().for_each(|payer| payer.assert_empty(&before));
}

fn in_use(kind: Kind) {
    let (mount, probe) = (kind.mount(), Probe::open());
    let file = filled(&mount);
    let map = Map::shared(&file, PAGES * page());
    // A write fault maps no neighbours, and the page is clean again afterwards.
    let populated = map.advise(70 * page(), page(), libc::MADV_POPULATE_WRITE);
    populated.unwrap();
    file.sync_all().unwrap();
    let _three_pages = hold(&file, 10 * page()).unwrap();
    file.write_all_at(b"dirty", 200 * page()).unwrap();

    assert_eq!(probe.invalidate(&file), PAGES - 5);
    let went = counted(|| {
        let error = probe.invalidate_hard(&file).unwrap_err();
        assert_eq!(error.raw_os_error(), Some(libc::EBUSY));
    });
    assert_eq!((went, census(&file)), ([1, 4, 0], (1, 0)));
    assert_eq!(read(&file, 200 * page()..200 * page() + 5), b"dirty");
}

fn breaks(kind: Kind) {
    let (mount, probe) = (kind.mount(), Probe::open());
    // Clean and dirty runs take turns. A batch ends after nine dirty ones, or 64 folios.
    for (run, batches) in [(1, PAGES.div_ceil(18)), (16, PAGES / 64)] {
        let file = filled(&mount);
        for index in (0..PAGES).filter(|index| index / run % 2 == 1) {
            file.write_all_at(b"dirty", index * page()).unwrap();
        }
        let went = counted(|| assert_eq!(probe.invalidate(&file), PAGES / 2));
        assert_eq!(went, [batches, PAGES / 2, 0], "runs of {run}");
    }
}

fn far(kind: Kind) {
    switch(true);
    let mount = kind.mount();
    let file = mount.create("file");
    let last = i64::MAX as u64 - 1;
    let places: Vec<_> = (17..63).map(|bits| 1 << bits).chain([0, last]).collect();
    for &at in &places {
        file.write_all_at(b"x", at).unwrap();
    }
    // Nothing is clean, so this only has to get to the end.
    assert_eq!(Probe::open().invalidate(&file), 0);
    assert_eq!(counted(|| punch(&file, 1 << 40..1 << 50))[1], 10);
    assert_eq!(read(&file, 1 << 50..(1 << 50) + 1), b"x");
    let [batches, folios, _] = counted(|| file.set_len(0).unwrap());
    assert_eq!((folios, census(&file)), (places.len() as u64 - 10, (0, 0)));
    assert!(batches <= 3, "{batches} batches");
}

fn tracepoints(kind: Kind) {
    let batch = Event::new("truncate_rs/truncate_rs_batch");
    let deletion = Event::new("filemap/mm_filemap_delete_from_page_cache");
    skip_unless(deletion.exists());
    let mount = kind.mount();
    let file = filled(&mount);
    let (hits, lines) = batch.during(|| file.set_len(0).unwrap());
    let inode = file.metadata().unwrap().ino();
    let second = format!("ino={inode} first=64 last=127 folios=64 shadows=0");
    assert!(hits == 4 && lines.contains(&second), "{lines}");

    let file = filled(&mount);
    assert_eq!(deletion.during(|| file.set_len(0).unwrap()).0, PAGES);
}

fn locks(kind: Kind) {
    skip_unless(XARRAY_LOCK.exists());
    let mount = kind.mount();
    for remove in removals(kind) {
        let [linux, pipeline] = [false, true].map(|on| {
            let file = filled(&mount);
            switch(on);
            XARRAY_LOCK.during(|| remove(&file)).0
        });
        assert!((4..linux).contains(&pipeline), "{pipeline}, {linux}");
    }
}

fn nonsense(_: Kind) {
    let path = format!("{DEBUGFS}/enabled");
    for (text, shown) in [
        ("off\n", "N\n"),
        ("on\n", "Y\n"),
        ("0", "N\n"),
        ("Y", "Y\n"),
    ] {
        set(&path, text);
        for nonsense in ["2", "maybe", "\n", "0000000000000000"] {
            let error = fs::write(&path, nonsense).unwrap_err();
            assert_eq!(error.raw_os_error(), Some(libc::EINVAL));
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), shown);
    }
}
