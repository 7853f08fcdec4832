// SPDX-License-Identifier: GPL-2.0

//! Shows that the compiler refuses each misuse in `cases.rs`, on its line and for its reason.

use std::{collections::BTreeSet, process::Command};

const OUT: &str = env!("CARGO_TARGET_TMPDIR");

/// Type-checks a library, and returns the errors.
fn check(arguments: &[&str]) -> String {
    let output = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args([
            "--edition=2021",
            "--crate-type=lib",
            "--emit=metadata",
            "--cap-lints=allow",
        ])
        .args(["--error-format=short", "--out-dir", OUT])
        .args(arguments)
        .output()
        .unwrap();
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn misuse_does_not_compile() {
    assert_eq!(check(&["--crate-name=maple_rs", "../../rust/lib.rs"]), "");
    let (library, cases) = (
        format!("--extern=maple_rs={OUT}/libmaple_rs.rmeta"),
        "tests/misuse/cases.rs",
    );
    assert_eq!(check(&[&library, cases]), "");

    let errors = check(&[&library, cases, "--cfg=misuse"]);
    let mut marked = BTreeSet::new();
    for (number, line) in (1..).zip(include_str!("cases.rs").lines()) {
        if let Some((_, error)) = line.split_once("; //~ ") {
            let place = format!("{cases}:{number}:");
            let found = errors
                .lines()
                .any(|line| line.starts_with(&place) && line.contains(error));
            assert!(found, "no {error} at {place}\n{errors}");
            marked.insert(number);
        }
    }
    assert_eq!(
        marked.len(),
        include_str!("cases.rs").matches("#[cfg(misuse)]").count()
    );
}
