// SPDX-License-Identifier: GPL-2.0

//! The cache outside the checkout, which several checkouts can use at once.
//!
//! An entry is a folder. `NAME.lock` beside it is held while it is made, and `NAME.done` appears
//! last, so that interrupted work is never taken for finished.

use crate::process::{file_name, list, note, print, Run};
use crate::{cmd, settings};
use anyhow::{Context, Result};
use rustix::fs::{flock, FlockOperation};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Locked by every runner, shared, and exclusively to clear the cache.
const IN_USE: &str = "in-use";

/// The cache's folder.
pub fn folder() -> Result<PathBuf> {
    let path = |name| settings::get(name).map(PathBuf::from);
    let folder = path("MAPLE_RS_CACHE")
        .or_else(|| Some(path("XDG_CACHE_HOME")?.join("maple-rs")))
        .or_else(|| Some(path("HOME")?.join(".cache/maple-rs")))
        .context("set MAPLE_RS_CACHE to a folder for the kernels")?;
    fs::create_dir_all(&folder).with_context(|| format!("cannot create the cache {folder:?}"))?;
    Ok(folder.canonicalize()?)
}

/// A short hash of everything that an entry depends on.
pub fn key<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = sha1_smol::Sha1::new();
    for part in parts {
        hash.update(part.as_ref());
        hash.update(&[0]);
    }
    hash.digest().to_string()[..10].to_owned()
}

fn open(path: &Path) -> Result<File> {
    File::create(path).with_context(|| format!("cannot create {path:?}"))
}

fn beside(entry: &Path, suffix: &str) -> PathBuf {
    entry.with_file_name(file_name(entry) + suffix)
}

/// Keeps other runners away from `folder` until the result is dropped.
pub fn lock(folder: &Path) -> Result<File> {
    let file = open(&beside(folder, ".lock"))?;
    if flock(&file, FlockOperation::NonBlockingLockExclusive).is_err() {
        note(&format!("waiting for another user of {}", folder.display()));
        flock(&file, FlockOperation::LockExclusive)?;
    }
    Ok(file)
}

/// Keeps the cache from being cleared while this process lives.
pub fn hold() -> Result<()> {
    static HELD: OnceLock<File> = OnceLock::new();
    let file = open(&folder()?.join(IN_USE))?;
    flock(&file, FlockOperation::LockShared)?;
    HELD.get_or_init(|| file);
    Ok(())
}

/// The entry `name`. Unless it is finished, `make` is run on what earlier attempts have left.
pub fn entry(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    entry_at(&folder()?.join(name), make)
}

/// Whether the entry `name` is finished.
pub fn has(name: &str) -> Result<bool> {
    Ok(is_finished(&folder()?.join(name)))
}

fn is_finished(entry: &Path) -> bool {
    beside(entry, ".done").exists() && entry.exists()
}

/// Like [`entry`], but `make` always starts from an empty folder.
pub fn fresh_entry(name: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    entry(name, |folder| {
        fs::remove_dir_all(folder)?;
        fs::create_dir(folder)?;
        make(folder)
    })
}

fn entry_at(entry: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let done = beside(entry, ".done");
    if !is_finished(entry) {
        let _lock = lock(entry)?;
        if !is_finished(entry) {
            remove(&done)?;
            fs::create_dir_all(entry)?;
            make(entry)?;
            open(&done)?;
        }
    }
    Ok(entry.canonicalize()?)
}

fn remove(path: &Path) -> Result<()> {
    cmd!("rm", "-rf", "--", path).run()
}

/// The entries, finished or not. Whatever else shares their folder is not ours.
fn entries() -> Result<Vec<PathBuf>> {
    let locks = list(folder()?, ".lock")?;
    let entries = locks.iter().map(|lock| lock.with_extension(""));
    Ok(entries.filter(|entry| entry.is_dir()).collect())
}

/// Removes the entries that `unwanted` picks by name.
pub fn forget(unwanted: impl Fn(&str) -> bool) -> Result<()> {
    for entry in entries()? {
        if unwanted(&file_name(&entry)) {
            remove(&beside(&entry, ".done"))?;
            remove(&entry)?;
            remove(&beside(&entry, ".lock"))?;
        }
    }
    Ok(())
}

/// Prints the cache's folder, and each entry with its size.
pub fn show() -> Result<()> {
    print(folder()?.display())?;
    for entry in entries()? {
        let usage = cmd!("du", "-shH", entry).read()?;
        let size = usage.split('\t').next().unwrap_or_default();
        let finished = beside(&entry, ".done").exists();
        let state = if finished { "" } else { " (unfinished)" };
        print(format!("{size:>6}  {}{state}", file_name(&entry)))?;
    }
    Ok(())
}

/// Empties the cache, unless a runner is using it.
pub fn clear() -> Result<()> {
    let file = open(&folder()?.join(IN_USE))?;
    flock(&file, FlockOperation::NonBlockingLockExclusive)
        .context("the cache is in use by another command")?;
    forget(|_| true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicUsize, Ordering};

    #[test]
    fn an_interrupted_entry_is_made_again_and_a_finished_one_is_not() {
        let cache = tempfile::tempdir().unwrap();
        let entry = cache.path().join("linux-7.3");
        assert!(entry_at(&entry, |_| anyhow::bail!("interrupted")).is_err());
        entry_at(&entry, |folder| Ok(fs::write(folder.join("file"), "")?)).unwrap();
        assert!(entry.join("file").exists());
        entry_at(&entry, |_| anyhow::bail!("made twice")).unwrap();
    }

    #[test]
    fn of_several_users_one_makes_the_entry() {
        let cache = tempfile::tempdir().unwrap();
        let made = AtomicUsize::new(0);
        let make = |_: &Path| {
            made.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(std::time::Duration::from_millis(50));
            Ok(())
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| entry_at(&cache.path().join("entry"), make).unwrap());
            }
        });
        assert_eq!(made.into_inner(), 1);
    }
}
