// SPDX-License-Identifier: GPL-2.0

//! `make gdb`: a guest under the debugger, with the modules' symbols.

use crate::process::{note, Run};
use crate::setup::{build_folder, packages};
use crate::{cmd, settings, Accel, Arch, Guest, Machine, Target};
use anyhow::{bail, Context, Result};
use std::os::unix::process::CommandExt;
use std::{env, fs};

/// Writes the gdb commands that load the modules' symbols, and then runs into gdb's breakpoint.
const LIST_SYMBOLS: &str = r#"
for folder in /sys/module/*/sections; do
    module=${folder%/*}
    printf 'add-symbol-file %s.ko' "${module##*/}"
    for section in "$folder"/.[a-z]* "$folder"/_*; do
        case ${section##*/} in .strtab | .symtab) continue ;; esac
        [ -f "$section" ] && printf ' -s %s %s' "${section##*/}" "$(cat "$section")"
    done
    echo
done >&2
sleep 1
sync
exec 2>&1
"#;

/// Boots under gdb, and stops when the modules are loaded. `continue` runs `CMD`.
pub fn gdb() -> Result<u8> {
    let gdb = match Target::from_settings()?.arch {
        Arch::X86_64 => "gdb",
        Arch::Powerpc | Arch::Arm64 => "gdb-multiarch",
        Arch::Um => bail!("`make gdb` needs QEMU: use ARCH=x86_64, powerpc or arm64"),
    };
    packages::need(&[(gdb, gdb)])?;
    env::set_var("DEBUG_INFO", "1");
    let mut guest = Guest::from_settings("gdb")?;
    let machine = Machine::from_settings()?;
    guest.accel = Accel::Tcg;
    guest.cmdline.push("nokaslr".into());
    let command = settings::get("CMD").unwrap_or("while sleep 60; do :; done".into());
    let script = LIST_SYMBOLS.to_owned() + &settings::undouble_dollars(&command);

    let folder = build_folder("gdb")?;
    let stub = guest.gdb_stub(&machine, &script, &folder)?;
    let modules = machine.root.path().join("lib/modules");
    cmd!("find", modules, "-name", "*.ko", "-exec", "cp", "-t", folder, "{}", "+").run()?;

    let mut debugger = cmd!(gdb, "-q", machine.kernel.folder.join("vmlinux"));
    debugger.args(["-iex", "set auto-load python-scripts off"]);
    if let Some(script) = machine.kernel.gdb_scripts()? {
        debugger.arg("-x").arg(script);
    }
    debugger.arg("-x").arg(fs::canonicalize("scripts/gdb.py")?);
    let (connect, enter) = (
        format!("target remote | exec {stub}"),
        format!("cd {}", folder.display()),
    );
    let steps = ["set confirm off", "set pagination off", &enter, &connect];
    let stop = ["thbreak sync_bdevs", "continue", "source stderr"];
    debugger.args(steps.iter().chain(&stop).flat_map(|step| ["-ex", step]));
    drop(machine);
    note("`continue` runs the guest; its output and console are files in build/gdb/");
    // gdb takes this process's place, since ^C is meant for it alone.
    Err(debugger.exec()).context("cannot start gdb")
}
