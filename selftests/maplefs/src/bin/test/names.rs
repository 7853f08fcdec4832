// SPDX-License-Identifier: GPL-2.0

//! Directories, and what `stat` and `/proc/mounts` say.

use crate::{assert_fails, c_string, filled, let_the_clock_move, tests, Kind};
use maplefs_selftests::{check, page, Mount};
use std::{
    collections::BTreeMap,
    ffi::CStr,
    fs::{self, File},
    io::{self, Seek, SeekFrom},
    os::{
        fd::AsRawFd,
        unix::fs::{FileExt, FileTypeExt, MetadataExt},
    },
    time::SystemTime,
};

tests! {
    &[Kind::Tmpfs, Kind::Plain] => [
        a_listing_goes_on_from_a_saved_offset_after_unlinks,
        a_listing_ends_while_its_names_are_renamed,
        renames_keep_the_listing_true,
        a_directory_has_a_size,
        each_write_after_a_stat_changes_the_times,
        the_birth_time_stays,
        each_mount_numbers_its_own_inodes,
        the_options_of_tmpfs_are_taken_and_shown,
        nr_inodes_limits_inodes_and_links,
    ];
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Listed {
    number: u64,
    kind: u8,
    /// Where the listing goes on after it.
    next: u64,
}

/// The names that one `getdents64` of `size` bytes gives, dots included.
fn read_names(folder: &File, size: usize) -> Vec<(String, Listed)> {
    let mut buffer = vec![0u8; size];
    // SAFETY: The buffer has that many bytes.
    let length = unsafe {
        libc::syscall(
            libc::SYS_getdents64,
            folder.as_raw_fd(),
            buffer.as_mut_ptr(),
            size,
        )
    };
    let (mut rest, mut names) = (&buffer[..check(length).unwrap() as usize], Vec::new());
    while !rest.is_empty() {
        let word = |at: usize| u64::from_ne_bytes(rest[at..at + 8].try_into().unwrap());
        let name = CStr::from_bytes_until_nul(&rest[19..]).unwrap();
        let listed = Listed {
            number: word(0),
            next: word(8),
            kind: rest[18],
        };
        names.push((name.to_str().unwrap().to_owned(), listed));
        rest = &rest[u16::from_ne_bytes([rest[16], rest[17]]).into()..];
    }
    names
}

pub(crate) fn rename(from: &str, to: &str, flags: u32) -> io::Result<u64> {
    let (from, to, here) = (c_string(from), c_string(to), libc::AT_FDCWD);
    // SAFETY: Both paths are strings.
    check(unsafe {
        libc::syscall(
            libc::SYS_renameat2,
            here,
            from.as_ptr(),
            here,
            to.as_ptr(),
            flags,
        )
    })
}

fn a_listing_goes_on_from_a_saved_offset_after_unlinks(kind: Kind) {
    let mount = kind.mount("");
    (0..300).for_each(|nth| drop(mount.create(&nth.to_string())));
    let (mut offset, mut listed) = (0, 0);
    loop {
        let mut folder = File::open(&mount.folder).unwrap();
        folder.seek(SeekFrom::Start(offset)).unwrap();
        let names = read_names(&folder, 200);
        let Some((_, last)) = names.last() else { break };
        offset = last.next;
        for (name, _) in names.iter().filter(|(name, _)| !name.starts_with('.')) {
            fs::remove_file(mount.path(name)).unwrap();
            listed += 1;
        }
    }
    assert_eq!(listed, 300);
}

fn a_listing_ends_while_its_names_are_renamed(kind: Kind) {
    let mount = kind.mount("");
    (0..100).for_each(|nth| drop(mount.create(&nth.to_string())));
    let (folder, mut listed) = (File::open(&mount.folder).unwrap(), 0);
    while let names @ [_, ..] = &read_names(&folder, 200)[..] {
        for (name, _) in names.iter().filter(|(name, _)| !name.starts_with('.')) {
            fs::rename(mount.path(name), mount.path("away")).unwrap();
            fs::rename(mount.path("away"), mount.path(name)).unwrap();
            listed += 1;
            assert!(listed <= 100);
        }
    }
    assert_eq!(listed, 100);
}

fn renames_keep_the_listing_true(kind: Kind) {
    let mount = kind.mount("");
    let [one, two] = ["one", "two"].map(|name| mount.path(name));
    for folder in [&one, &two, &mount.path("one/folder")] {
        fs::create_dir(folder).unwrap();
    }
    for name in ["one/a", "one/b", "two/c"] {
        mount.create(name);
    }
    // The names, after checking that the listing says of each what `stat` does.
    let names = |folder: &str| {
        let listing = BTreeMap::from_iter(read_names(&File::open(folder).unwrap(), 4096));
        for (name, listed) in &listing {
            let stat = fs::symlink_metadata(format!("{folder}/{name}")).unwrap();
            assert_eq!(
                (listed.number, listed.kind),
                (stat.ino(), (stat.mode() >> 12) as u8)
            );
        }
        assert_eq!(
            fs::metadata(folder).unwrap().len(),
            20 * listing.len() as u64
        );
        Vec::from_iter(listing.into_keys().skip(2)).join(" ")
    };
    for (from, to, flags, expected) in [
        (
            "one/folder",
            "two/c",
            libc::RENAME_EXCHANGE,
            ["a b folder", "c"],
        ),
        (
            "one/a",
            "two/d",
            libc::RENAME_WHITEOUT,
            ["a b folder", "c d"],
        ),
        (
            "one/b",
            "two/d",
            libc::RENAME_WHITEOUT,
            ["a b folder", "c d"],
        ),
        ("one/folder", "one/a", 0, ["a b", "c d"]),
        ("two/c", "one/e", libc::RENAME_NOREPLACE, ["a b e", "d"]),
    ] {
        rename(&mount.path(from), &mount.path(to), flags).unwrap();
        assert_eq!([names(&one), names(&two)], expected, "{from} to {to}");
    }
    let whiteout = fs::metadata(mount.path("one/b")).unwrap();
    assert!(whiteout.file_type().is_char_device() && whiteout.rdev() == 0);
    assert_fails(rename(&mount.path("one/e"), &two, 0), libc::ENOTEMPTY);
    assert_eq!(
        [&one, &two].map(|folder| fs::metadata(folder).unwrap().nlink()),
        [3, 2]
    );
    for folder in [one, two] {
        fs::remove_dir_all(folder).unwrap();
    }
}

fn a_directory_has_a_size(kind: Kind) {
    let mount = kind.mount("");
    let size = || fs::metadata(&mount.folder).unwrap().len();
    assert_eq!(size(), 40);
    mount.create("file");
    fs::hard_link(mount.path("file"), mount.path("link")).unwrap();
    assert_eq!(size(), 80);
    fs::remove_file(mount.path("file")).unwrap();
    assert_eq!(size(), 60);
}

fn each_write_after_a_stat_changes_the_times(kind: Kind) {
    let mount = kind.mount("");
    let file = mount.create("file");
    let times = || {
        let stat = file.metadata().unwrap();
        [
            (stat.mtime(), stat.mtime_nsec()),
            (stat.ctime(), stat.ctime_nsec()),
        ]
    };
    for _ in 0..100 {
        let before = times();
        let_the_clock_move();
        file.write_all_at(b"x", 0).unwrap();
        let after = times();
        assert!(after[0] > before[0] && after[1] > before[1]);
    }
}

fn the_birth_time_stays(kind: Kind) {
    let mount = kind.mount("");
    let file = mount.create("file");
    let new = file.metadata().unwrap();
    assert_eq!(new.created().unwrap(), new.modified().unwrap());
    file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(
        file.metadata().unwrap().created().unwrap(),
        new.created().unwrap()
    );
    fs::metadata(&mount.folder).unwrap().created().unwrap();
}

fn each_mount_numbers_its_own_inodes(kind: Kind) {
    let mounts = [kind.mount("inode64"), kind.mount("inode64")];
    for number in 2..10 {
        for mount in &mounts {
            assert_eq!(mount.create("file").metadata().unwrap().ino(), number);
            fs::remove_file(mount.path("file")).unwrap();
        }
    }
}

fn shown_options(mount: &Mount) -> Vec<String> {
    let mounts = fs::read_to_string("/proc/mounts").unwrap();
    let mut lines = mounts.lines().map(|line| Vec::from_iter(line.split(' ')));
    let line = lines.find(|line| line[1] == mount.folder).unwrap();
    line[3].split(',').map(String::from).collect()
}

fn the_options_of_tmpfs_are_taken_and_shown(kind: Kind) {
    // SAFETY: It takes no pointer.
    let memory = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as u64;
    for (option, pages) in [
        ("size=25%", memory.div_ceil(4)),
        ("size=0x100000", (1 << 20) / page()),
        ("size=1P", (1 << 50) / page()),
        ("nr_blocks=1k", 1024),
    ] {
        assert_eq!(kind.mount(option).space().0, pages * page(), "{option}");
    }
    let options = ["nr_inodes=2048", "mode=750", "uid=12", "gid=34"];
    let mount = kind.mount(&options.join(","));
    let root = fs::metadata(&mount.folder).unwrap();
    assert_eq!(
        (root.mode() & 0o7777, root.uid(), root.gid()),
        (0o750, 12, 34)
    );
    let shown = shown_options(&mount);
    assert!(
        options
            .iter()
            .all(|option| shown.contains(&option.to_string())),
        "{shown:?}"
    );
    // This is what `mount -o remount` does.
    mount.remount(0, &shown[2..].join(",")).unwrap();
    for option in ["uid=4294967295", "gid=x", "nr_inodes=1x", "size=%%"] {
        assert_fails(mount.remount(0, option), libc::EINVAL);
    }
}

fn nr_inodes_limits_inodes_and_links(kind: Kind) {
    let mount = kind.mount("nr_inodes=4");
    let [file, link, other] = ["file", "link", "other"].map(|name| mount.path(name));
    assert_eq!(mount.inodes(), (4, 3));
    filled(&mount, 1);
    fs::hard_link(&file, &link).unwrap();
    fs::create_dir(mount.path("folder")).unwrap();
    assert_fails(File::create(&other), libc::ENOSPC);
    assert_fails(fs::hard_link(&file, &other), libc::ENOSPC);
    assert_fails(rename(&file, &other, libc::RENAME_WHITEOUT), libc::ENOSPC);
    assert_eq!(fs::read_dir(&mount.folder).unwrap().count(), 3);
    assert_fails(mount.remount(0, "nr_inodes=3"), libc::EINVAL);
    mount.remount(0, "nr_inodes=5").unwrap();
    File::create(&other).unwrap();
    fs::rename(&other, &link).unwrap();
    assert_eq!(mount.inodes(), (5, 1));
    for name in [file, link] {
        fs::remove_file(name).unwrap();
    }
    assert_eq!(mount.inodes(), (5, 3));
}
