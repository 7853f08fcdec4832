// SPDX-License-Identifier: GPL-2.0

//! The command lines of QEMU and um. Both run in the boot's folder, and name its files from there.

use super::{Accel, Guest};
use crate::{cmd, Arch, Kernel};
use std::{path::Path, process::Command};

pub(super) const INITRAMFS: &str = "initramfs";
pub(super) const DISK: &str = "disk";
/// The console's text, where it does not come to the runner.
pub(super) const CONSOLE: &str = "console";
/// The files that receive the script's output.
pub(super) const STREAMS: [&str; 2] = ["stdout", "stderr"];

/// What the emulator's standard input and output are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Link {
    /// The kernel's log comes out.
    Log,
    /// A person uses the console.
    Terminal,
    /// gdb talks to QEMU.
    Gdb,
}

/// The command that boots `guest`.
pub(super) fn command(guest: &Guest, kernel: &Kernel, folder: &Path, link: Link) -> Command {
    let interactive = link == Link::Terminal;
    // It must not outlive the runner, however that ends.
    let mut command = cmd!("setpriv", "--pdeathsig=KILL");
    command.current_dir(folder);
    let mut cmdline = vec!["oops=panic", "panic=-1", "printk.devkmsg=on"];
    cmdline.push(if interactive {
        "loglevel=5"
    } else {
        "loglevel=7"
    });
    cmdline.extend(guest.cmdline.iter().map(String::as_str));

    if kernel.target.arch == Arch::Um {
        // um signals its whole process group as it ends, and a panic would dump core.
        command
            .args(["setsid", "prlimit", "--core=0"])
            .args(&guest.wrapper);
        command.arg(kernel.image()).env("TMPDIR", "/dev/shm");
        command.arg(format!("mem={}M", guest.memory));
        command.arg(format!("initrd={INITRAMFS}"));
        command.args(["hostfs=/proc/self/cwd/", "uml_dir=.", "con=null"]);
        command.arg(if interactive {
            "con0=fd:0,fd:1"
        } else {
            "con0=null,fd:1"
        });
        command.args(guest.disk.map(|_| format!("ubd0={DISK}")));
        command.args(cmdline);
        return command;
    }

    command.args(&guest.wrapper);
    let (program, board, cpu, console) = match kernel.target.arch {
        Arch::Powerpc => (
            "qemu-system-ppc64",
            "pseries,x-vof=on,cap-hpt-max-page-size=16M,cap-cfpc=broken,cap-sbbc=broken,\
             cap-ibs=broken,cap-ccf-assist=off",
            "power9",
            "console=hvc0",
        ),
        // Later processors have pointer authentication and SVE, which are slow to emulate.
        Arch::Arm64 => (
            "qemu-system-aarch64",
            "virt",
            "neoverse-n1",
            "console=ttyAMA0",
        ),
        _ if guest.accel == Accel::Kvm => ("qemu-system-x86_64", "pc", "max", "console=ttyS0"),
        // QEMU runs and counts `rep movsb` byte by byte, so the guest is better off with words.
        _ => (
            "qemu-system-x86_64",
            "pc",
            "max,-erms,-fsrm,-fsrs",
            "console=ttyS0",
        ),
    };
    cmdline.push(console);
    if kernel.target.arch == Arch::X86_64 {
        // On a busy host, the kernel would take its timer for broken, and panic.
        cmdline.push("no_timer_check");
    }
    if kernel.target.arch == Arch::X86_64 && guest.accel == Accel::Icount {
        // Calibrating that timer polls through a hundred million slow instructions.
        cmdline.push("nolapic_timer");
    }
    command.args([program, "-M", board, "-cpu", cpu]);
    command.args(["-nodefaults", "-display", "none", "-no-reboot"]);
    command.args(match guest.accel {
        Accel::Kvm => ["-accel", "kvm"],
        Accel::Icount => ["-icount", "shift=0,sleep=off"],
        Accel::Tcg | Accel::Best => ["-accel", "tcg,thread=multi"],
    });
    // Without ACPI, a PC's kernel finds one processor in each socket.
    let cpus = if guest.accel == Accel::Icount {
        1
    } else {
        guest.cpus
    };
    command.args(["-smp", &format!("{cpus},sockets={cpus}")]);
    command.args(["-m", &format!("{}M", guest.memory)]);
    command.arg("-kernel").arg(kernel.image());
    if folder.join(INITRAMFS).exists() {
        command.args(["-initrd", INITRAMFS]);
    }
    command.args(["-append", &cmdline.join(" ")]);

    command.args(["-serial", "chardev:console", "-chardev"]);
    match link {
        Link::Log => command.arg("stdio,id=console"),
        Link::Terminal => command.arg(format!("stdio,id=console,signal=off,logfile={CONSOLE}")),
        Link::Gdb => command.args([
            &format!("file,id=console,path={CONSOLE}"),
            "-S",
            "-gdb",
            "stdio",
        ]),
    };
    command.args(["-device", "virtio-serial-pci,max_ports=3"]);
    for stream in STREAMS {
        command.args(["-chardev", &format!("file,id={stream},path={stream}")]);
        command.args([
            "-device",
            &format!("virtserialport,chardev={stream},name={stream}"),
        ]);
    }
    for (name, _, writable) in guest.folders.exports() {
        let access = if writable { "" } else { ",readonly=on" };
        let options = "security_model=none,multidevs=remap";
        command.arg("-virtfs");
        command.arg(format!(
            "local,path={name},mount_tag={name},{options}{access}"
        ));
    }
    if guest.disk.is_some() {
        command.args([
            "-drive",
            &format!("file={DISK},format=raw,if=virtio,cache=unsafe"),
        ]);
    }
    command
}
