// SPDX-License-Identifier: GPL-2.0

//! The kernel's files of named counters.

use crate::{has_large_folios, set};
use std::{collections::BTreeMap, fs, path::Path};

/// Counters by name.
pub type Counters = BTreeMap<String, u64>;

/// The counters `names` of a file. Only those of huge pages may be missing.
pub fn read(path: &str, names: &[&str]) -> Counters {
    let text = fs::read_to_string(path).expect(path);
    let lines = text.lines().filter_map(|line| line.split_once(' '));
    let found: Counters = lines
        .filter(|(name, _)| names.contains(name))
        .map(|(name, value)| (name.into(), value.parse().expect(name)))
        .collect();
    let is_huge = |name: &str| name.contains("thp") || name.contains("huge");
    for name in names.iter().filter(|name| !found.contains_key(**name)) {
        assert!(is_huge(name) && !has_large_folios(), "{path} lacks {name}");
    }
    found
}

/// Counters of `/proc/vmstat`.
pub fn vmstat(names: &[&str]) -> Counters {
    // With one processor there is nothing to add up.
    const REFRESH: &str = "/proc/sys/vm/stat_refresh";
    if Path::new(REFRESH).exists() {
        set(REFRESH, "1");
    }
    read("/proc/vmstat", names)
}
