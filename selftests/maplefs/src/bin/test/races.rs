// SPDX-License-Identifier: GPL-2.0

//! Truncation and holes, racing faults, reads, writes and eviction.
//!
//! Each race lasts `RACE_MS` milliseconds (500), and at least a few rounds. `SEED` varies it.

use crate::{assert_fails, tests, Kind};
use fastrand::Rng;
use maplefs_selftests::{page, punch, read, shrink, Map, Mount};
use std::{
    env,
    fs::{self, File},
    io::Write,
    os::unix::fs::FileExt,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::*},
    thread,
    time::{Duration, Instant},
};

tests! {
    Kind::ALL => [
        nothing_stays_mapped_past_a_truncation,
        no_old_byte_shows_after_a_hole_or_a_truncation,
        no_write_beside_a_hole_is_lost,
        a_hole_finishes_while_others_fault_it_in,
        appends_stay_whole_under_truncation,
    ];
}

const PAGES: u64 = 24;

type Rival<'a> = &'a (dyn Fn(&mut Rng) + Sync);

/// Repeats `main` while a thread repeats each of `rivals`, and one more evicts, if `kind` can.
///
/// Afterwards, emptying the file must give back all that it took.
pub(crate) fn race(
    kind: Kind,
    mount: &Mount,
    file: &File,
    rivals: &[Rival],
    mut main: impl FnMut(&mut Rng),
) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
            if thread::panicking() {
                eprintln!("SEED={}", env::var("SEED").unwrap_or("0".into()));
            }
        }
    }
    let setting = |name| env::var(name).ok().map(|text| text.parse().expect(name));
    let (length, seed) = (
        setting("RACE_MS").unwrap_or(500),
        setting("SEED").unwrap_or(0),
    );
    let evict = |_: &mut Rng| {
        file.sync_all().unwrap();
        shrink();
    };
    let backed = Kind::BACKED.contains(&kind);
    let (stop, start) = (AtomicBool::new(false), Instant::now());
    thread::scope(|scope| {
        for (rival, seed) in rivals
            .iter()
            .copied()
            .chain(backed.then_some(&evict as Rival))
            .zip(seed + 1..)
        {
            let stop = Stop(&stop);
            scope.spawn(move || {
                let (stop, mut random) = (stop, Rng::with_seed(seed));
                while !stop.0.load(Relaxed) {
                    rival(&mut random);
                }
            });
        }
        let (stop, mut random) = (Stop(&stop), Rng::with_seed(seed));
        for round in 0.. {
            main(&mut random);
            // A race that eviction never joined would prove less than it says.
            let joined = || !backed || mount.counter("evictions") != 0;
            let late = start.elapsed() > Duration::from_millis(length);
            if stop.0.load(Relaxed) || (late && round >= 10 && joined()) {
                break;
            }
            if late {
                thread::sleep(Duration::from_millis(1));
            }
        }
    });
    file.set_len(0).unwrap();
    let (size, free) = mount.space();
    assert_eq!(free, size);
    if kind != Kind::Tmpfs {
        assert_eq!(["pages", "shadows"].map(|name| mount.counter(name)), [0; 2]);
    }
}

fn stamps(value: u64, length: u64) -> Vec<u8> {
    value.to_ne_bytes().repeat(length as usize / 8)
}

fn nothing_stays_mapped_past_a_truncation(kind: Kind) {
    let (mount, page) = (kind.mount(""), page());
    let (file, size) = (mount.create("file"), PAGES * page);
    let (maps, data) = (
        [Map::shared(&file, size), Map::private(&file, size)],
        stamps(1, size),
    );
    let fault = |random: &mut Rng| {
        let advice = [libc::MADV_POPULATE_READ, libc::MADV_POPULATE_WRITE][random.usize(..2)];
        // It fails past the end of the file.
        let _ = maps[random.usize(..2)].advise(random.u64(..PAGES) * page, page, advice);
    };
    race(kind, &mount, &file, &[&fault, &fault], |random| {
        file.write_all_at(&data, 0).unwrap();
        let end = random.u64(..PAGES);
        file.set_len(end * page).unwrap();
        for (map, index) in maps
            .iter()
            .flat_map(|map| (end..PAGES).map(move |index| (map, index)))
        {
            assert_fails(
                map.advise(index * page, page, libc::MADV_POPULATE_READ),
                libc::EFAULT,
            );
        }
    });
}

fn no_old_byte_shows_after_a_hole_or_a_truncation(kind: Kind) {
    let (mount, page) = (kind.mount(""), page());
    let (file, size) = (mount.create("file"), PAGES * page);
    let map = Map::shared(&file, size);
    // Each round fills the file with one byte value, and then removes it all.
    let round = AtomicU64::new(0);
    let value = |round: u64| (round % 255) as u8 + 1;
    let reader = |random: &mut Rng| {
        let (first, mut bytes) = (round.load(Acquire), [0; 64]);
        file.read_at(&mut bytes, random.u64(..size)).unwrap();
        let rounds = first..=round.load(Acquire);
        let current = |&byte: &u8| byte == 0 || rounds.clone().any(|round| value(round) == byte);
        assert!(bytes.iter().all(current), "{bytes:?} in rounds {rounds:?}");
    };
    let fault = |random: &mut Rng| {
        let _ = map.advise(random.u64(..PAGES) * page, page, libc::MADV_POPULATE_READ);
    };
    let zeros = vec![0; size as usize];
    race(kind, &mount, &file, &[&reader, &fault], |random| {
        file.write_all_at(&vec![value(round.load(Relaxed)); size as usize], 0)
            .unwrap();
        if random.bool() {
            file.sync_all().unwrap();
        }
        let cut = random.u64(1..size);
        if random.bool() {
            punch(&file, cut..size);
        } else {
            file.set_len(cut).unwrap();
            file.set_len(size).unwrap();
        }
        punch(&file, 0..cut);
        round.fetch_add(1, Release);
        assert!(read(&file, 0..size) == zeros);
        assert_eq!(map.word(random.u64(..size / 8) * 8).load(Relaxed), 0);
    });
}

fn no_write_beside_a_hole_is_lost(kind: Kind) {
    let (mount, page) = (kind.mount(""), page());
    let (file, size, stride) = (mount.create("file"), PAGES * page, 6 * page);
    file.set_len(size).unwrap();
    let map = Map::shared(&file, size);
    // A counter at each end of each stride, in the pages that the hole between them cuts.
    let counts = [(); 2].map(|()| [(); PAGES as usize / 6].map(|()| AtomicU64::new(0)));
    let by_mapping = |random: &mut Rng| {
        let nth = random.usize(..counts[0].len());
        let found = map.word(nth as u64 * stride).fetch_add(1, Relaxed);
        assert_eq!(found, counts[0][nth].fetch_add(1, Relaxed));
        thread::sleep(Duration::from_micros(random.u64(..2000)));
    };
    let by_calls = |random: &mut Rng| {
        let nth = random.usize(..counts[1].len());
        let (at, count) = (
            (nth as u64 + 1) * stride - 8,
            counts[1][nth].fetch_add(1, Relaxed),
        );
        assert_eq!(read(&file, at..at + 8), count.to_ne_bytes());
        file.write_all_at(&(count + 1).to_ne_bytes(), at).unwrap();
    };
    let between = stamps(u64::MAX, stride - 16);
    race(kind, &mount, &file, &[&by_mapping, &by_calls], |random| {
        let start = random.u64(..PAGES / 6) * stride + 8;
        file.write_all_at(&between, start).unwrap();
        punch(&file, start..start + stride - 16);
    });
}

fn a_hole_finishes_while_others_fault_it_in(kind: Kind) {
    let (mount, page) = (kind.mount(""), page());
    let (file, size) = (mount.create("file"), 8 * PAGES * page);
    file.set_len(size).unwrap();
    let map = Map::shared(&file, size);
    let reader = |_: &mut Rng| map.advise(0, size, libc::MADV_POPULATE_READ).unwrap();
    let writer = |random: &mut Rng| {
        map.word(random.u64(..size / page) * page + 8)
            .store(1, Relaxed)
    };
    race(kind, &mount, &file, &[&reader, &writer], |random| {
        let word = map.word(random.u64(..size / page) * page);
        word.store(1, Relaxed);
        punch(&file, 0..size);
        assert_eq!(word.load(Relaxed), 0);
    });
}

fn appends_stay_whole_under_truncation(kind: Kind) {
    let (mount, record) = (kind.mount(""), page() * 3 / 8);
    let file = mount.create("file");
    let log = File::options()
        .append(true)
        .open(mount.path("file"))
        .unwrap();
    let append = |random: &mut Rng| {
        if log.metadata().unwrap().len() < 4 * PAGES * page() {
            (&log).write_all(&stamps(random.u64(1..), record)).unwrap();
        }
    };
    race(kind, &mount, &file, &[&append, &append], |random| {
        let records = fs::metadata(mount.path("file")).unwrap().len() / record;
        for record in read(&file, 0..records * record).chunks(record as usize) {
            assert!(record[..8] != [0; 8] && record[8..] == record[..record.len() - 8]);
        }
        file.set_len(random.u64(..=records) * record).unwrap();
    });
}
