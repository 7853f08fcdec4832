// SPDX-License-Identifier: GPL-2.0

//! The kernels that can be built: an architecture and a flavour.

use crate::settings;
use anyhow::Result;
use std::{fmt, str::FromStr};

/// Defines an enum whose variants are written and read by name.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($(#[$about:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $type { $($(#[$about])* $variant,)* }

        impl $type {
            /// The name that make's variables use.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name())
            }
        }

        impl FromStr for $type {
            type Err = anyhow::Error;

            fn from_str(text: &str) -> Result<Self> {
                match text {
                    $($name => Ok(Self::$variant),)*
                    _ => anyhow::bail!("expected one of {}", [$($name),*].join(", ")),
                }
            }
        }
    };
}

named! {
    /// A kernel's `ARCH`.
    Arch {
        /// 64-bit x86, under QEMU.
        X86_64 = "x86_64",
        /// Little-endian 64-bit pSeries, under QEMU.
        Powerpc = "powerpc",
        /// 64-bit Arm, on QEMU's `virt` board.
        Arm64 = "arm64",
        /// User-Mode Linux, a process on the host.
        Um = "um",
    }
}

named! {
    /// What is added to the common configuration.
    Flavor {
        /// Nothing.
        Stock = "stock",
        /// The kernel's checkers, and fault injection.
        Debug = "debug",
        /// This tree in place of `lib/maple_tree.c`.
        Dropin = "dropin",
        /// Both.
        DebugDropin = "debug-dropin",
    }
}

impl Arch {
    /// Debian's name for the architecture of the guest's programs.
    pub fn debian(self) -> &'static str {
        match self {
            Self::X86_64 | Self::Um => "amd64",
            Self::Powerpc => "ppc64el",
            Self::Arm64 => "arm64",
        }
    }

    /// The processor of the guest's programs, as target triples begin.
    pub fn cpu(self) -> &'static str {
        match self {
            Self::X86_64 | Self::Um => "x86_64",
            Self::Powerpc => "powerpc64le",
            Self::Arm64 => "aarch64",
        }
    }

    /// Whether the guest's programs are for another processor than an x86_64 host's.
    pub fn is_foreign(self) -> bool {
        matches!(self, Self::Powerpc | Self::Arm64)
    }

    /// The C compiler for the guest's programs.
    pub fn gcc(self) -> String {
        format!("{}-linux-gnu-gcc", self.cpu())
    }
}

impl Flavor {
    /// Whether the kernel's checkers are on.
    pub fn is_debug(self) -> bool {
        matches!(self, Self::Debug | Self::DebugDropin)
    }

    /// Whether this tree replaces the C one.
    pub fn is_dropin(self) -> bool {
        matches!(self, Self::Dropin | Self::DebugDropin)
    }
}

/// One kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// Its architecture.
    pub arch: Arch,
    /// Its flavour.
    pub flavor: Flavor,
}

impl Target {
    /// Pairs an architecture with a flavour.
    pub const fn new(arch: Arch, flavor: Flavor) -> Self {
        Self { arch, flavor }
    }

    /// The kernel that `ARCH` and `FLAVOR` name; by default stock x86_64.
    pub fn from_settings() -> Result<Self> {
        Ok(Self {
            arch: settings::parse("ARCH")?.unwrap_or(Arch::X86_64),
            flavor: settings::parse("FLAVOR")?.unwrap_or(Flavor::Stock),
        })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.arch, self.flavor)
    }
}
