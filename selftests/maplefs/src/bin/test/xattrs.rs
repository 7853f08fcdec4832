// SPDX-License-Identifier: GPL-2.0

//! Extended attributes, access control lists, and overlayfs, which needs them.

use crate::{assert_fails, c_string, let_the_clock_move, pattern, spawn, tests, wait, Kind};
use maplefs_selftests::{check, Map, Mount};
use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{symlink, FileTypeExt, MetadataExt, PermissionsExt},
    sync::atomic::Ordering::Relaxed,
};

tests! {
    &[Kind::Tmpfs, Kind::Plain] => [
        attributes_are_set_read_listed_and_removed,
        attributes_count_against_nr_inodes,
        access_control_lists_are_inherited_and_enforced,
    ];
    Kind::ALL => [it_can_be_the_upper_layer_of_an_overlay];
}

fn set(path: &str, name: &str, value: &[u8], flags: i32) -> io::Result<u64> {
    let (path, name, size) = (c_string(path), c_string(name), value.len());
    // SAFETY: Both are strings, and the value has that many bytes.
    check(unsafe {
        libc::lsetxattr(
            path.as_ptr(),
            name.as_ptr(),
            value.as_ptr().cast(),
            size,
            flags,
        )
    })
}

fn get(path: &str, name: &str, size: usize) -> io::Result<Vec<u8>> {
    let (path, name, mut value) = (c_string(path), c_string(name), vec![0; size]);
    // SAFETY: Both are strings, and the buffer has that many bytes.
    let length = unsafe {
        libc::lgetxattr(
            path.as_ptr(),
            name.as_ptr(),
            value.as_mut_ptr().cast(),
            size,
        )
    };
    value.resize(check(length)? as usize, 0);
    Ok(value)
}

fn remove(path: &str, name: &str) -> io::Result<u64> {
    // SAFETY: Both are strings.
    check(unsafe { libc::lremovexattr(c_string(path).as_ptr(), c_string(name).as_ptr()) })
}

/// The names, sorted, with spaces between them.
fn list(path: &str, size: usize) -> io::Result<String> {
    let mut names = vec![0u8; size];
    // SAFETY: The path is a string, and the buffer has that many bytes.
    let length =
        unsafe { libc::llistxattr(c_string(path).as_ptr(), names.as_mut_ptr().cast(), size) };
    let names = str::from_utf8(&names[..check(length)? as usize]).unwrap();
    let mut names = Vec::from_iter(names.split_terminator('\0'));
    names.sort();
    Ok(names.join(" "))
}

fn as_user(job: impl FnOnce()) {
    let user = spawn(|| {
        // SAFETY: They take no pointer.
        check(unsafe { libc::setgid(1000) | libc::setuid(1000) }).unwrap();
        job();
    });
    assert_eq!(wait(user), 0);
}

fn attributes_are_set_read_listed_and_removed(kind: Kind) {
    let mount = kind.mount("");
    let (file, link, long) = (mount.path("file"), mount.path("link"), pattern(65536));
    mount.create("file");
    symlink("file", &link).unwrap();
    for path in [&file, &mount.folder] {
        assert_fails(
            set(path, "user.a", b"x", libc::XATTR_REPLACE),
            libc::ENODATA,
        );
        set(path, "user.a", b"first", libc::XATTR_CREATE).unwrap();
        assert_fails(set(path, "user.a", b"x", libc::XATTR_CREATE), libc::EEXIST);
        assert_eq!(get(path, "user.a", 5).unwrap(), b"first");
        assert_fails(get(path, "user.a", 4), libc::ERANGE);
        set(path, "user.a", &long, libc::XATTR_REPLACE).unwrap();
        assert_eq!(get(path, "user.a", 0).unwrap().len(), long.len());
        assert!(get(path, "user.a", long.len()).unwrap() == long);
        set(path, "trusted.b", b"", 0).unwrap();
        assert_eq!(get(path, "trusted.b", 9).unwrap(), b"");
        assert_fails(set(path, "other.c", b"x", 0), libc::EOPNOTSUPP);
        assert_eq!(list(path, 17).unwrap(), "trusted.b user.a");
        assert_fails(list(path, 16), libc::ERANGE);
        as_user(|| assert_eq!(list(path, 99).unwrap(), "user.a"));

        let changed = || fs::metadata(path).map(|stat| (stat.ctime(), stat.ctime_nsec()));
        let before = changed().unwrap();
        let_the_clock_move();
        remove(path, "user.a").unwrap();
        assert!(changed().unwrap() > before);
        assert_fails(remove(path, "user.a"), libc::ENODATA);
        assert_fails(get(path, "user.a", 9), libc::ENODATA);
    }
    set(&link, "security.c", b"label", 0).unwrap();
    assert_eq!(list(&link, 99).unwrap(), "security.c");
}

fn attributes_count_against_nr_inodes(kind: Kind) {
    let mount = kind.mount("nr_inodes=10");
    let file = mount.path("file");
    mount.create("file");
    set(&file, "user.a", &[1; 5000], 0).unwrap();
    assert_eq!(mount.inodes(), (10, 3));
    assert_fails(set(&file, "user.a", &[2; 5000], 0), libc::ENOSPC);
    assert_eq!(get(&file, "user.a", 5000).unwrap(), [1; 5000]);
    set(&file, "user.a", b"short", 0).unwrap();
    assert_eq!(mount.inodes(), (10, 7));
    fs::remove_file(&file).unwrap();
    assert_eq!(mount.inodes(), (10, 9));
}

fn access_control_lists_are_inherited_and_enforced(kind: Kind) {
    let mount = kind.mount("");
    // Owner, user 1000, group, mask and others: a tag, permissions and a number for each.
    let entries = [
        (1, 6, !0),
        (2, 4, 1000),
        (4, 0, !0),
        (0x10, 6, !0),
        (0x20, 0, !0),
    ];
    let words = entries
        .into_iter()
        .flat_map(|(tag, may, id): (u32, u32, u32)| [tag | may << 16, id]);
    let acl = Vec::from_iter([2].into_iter().chain(words).flat_map(u32::to_le_bytes));
    // SAFETY: It takes no pointer.
    unsafe { libc::umask(0o027) };
    assert_eq!(
        mount.create("plain").metadata().unwrap().mode() & 0o777,
        0o640
    );
    set(&mount.folder, "system.posix_acl_default", &acl, 0).unwrap();
    assert_eq!(
        mount.create("file").metadata().unwrap().mode() & 0o777,
        0o660
    );
    let (file, plain) = (mount.path("file"), mount.path("plain"));
    assert_eq!(list(&file, 99).unwrap(), "system.posix_acl_access");
    as_user(|| {
        File::open(&file).unwrap();
        assert_fails(File::open(&plain), libc::EACCES);
    });
    fs::set_permissions(&file, Permissions::from_mode(0o600)).unwrap();
    set(&plain, "system.posix_acl_access", &acl, 0).unwrap();
    assert_eq!(fs::metadata(&plain).unwrap().mode() & 0o777, 0o660);
    as_user(|| {
        File::open(&plain).unwrap();
        assert_fails(File::open(&file), libc::EACCES);
    });
}

fn it_can_be_the_upper_layer_of_an_overlay(kind: Kind) {
    let (lower, mount) = (Kind::Tmpfs.mount(""), kind.mount(""));
    for folder in [
        lower.path("folder"),
        lower.path("moved"),
        mount.path("upper"),
        mount.path("work"),
    ] {
        fs::create_dir(folder).unwrap();
    }
    for name in [
        "changed",
        "removed",
        "renamed",
        "folder/hidden",
        "moved/inside",
    ] {
        fs::write(lower.path(name), "lower...").unwrap();
    }
    set(&lower.path("changed"), "user.kept", b"yes", 0).unwrap();
    let (lower, top) = (&lower.folder, &mount.folder);
    let options =
        format!("lowerdir={lower},upperdir={top}/upper,workdir={top}/work,redirect_dir=on");

    let overlay = Mount::new("overlay", &options).unwrap();
    let changed = File::options()
        .read(true)
        .write(true)
        .open(overlay.path("changed"));
    let word = u64::from_ne_bytes(*b"upper...");
    Map::shared(&changed.unwrap(), 8)
        .word(0)
        .store(word, Relaxed);
    fs::remove_file(overlay.path("removed")).unwrap();
    fs::rename(overlay.path("renamed"), overlay.path("new")).unwrap();
    fs::rename(overlay.path("moved"), overlay.path("elsewhere")).unwrap();
    fs::remove_dir_all(overlay.path("folder")).unwrap();
    fs::create_dir(overlay.path("folder")).unwrap();
    drop(overlay);

    let whiteout = fs::metadata(mount.path("upper/renamed")).unwrap();
    assert!(whiteout.file_type().is_char_device());
    assert_eq!(
        get(&mount.path("upper/folder"), "trusted.overlay.opaque", 9).unwrap(),
        b"y"
    );
    let overlay = Mount::new("overlay", &options).unwrap();
    let count = |name| fs::read_dir(overlay.path(name)).unwrap().count();
    assert_eq!([count(""), count("folder"), count("elsewhere")], [4, 0, 1]);
    assert_eq!(fs::read(overlay.path("changed")).unwrap(), b"upper...");
    assert_eq!(fs::read(overlay.path("new")).unwrap(), b"lower...");
    assert_eq!(
        get(&overlay.path("changed"), "user.kept", 9).unwrap(),
        b"yes"
    );
}
