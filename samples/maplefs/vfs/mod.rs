// SPDX-License-Identifier: GPL-2.0

//! The kernel's file system interface, as types that state their invariants.
//!
//! A file system is one type, which holds the state of a mount and implements the traits from
//! [`FileSystem`] up to [`Mounts`]. Each module here has one of those traits, the types that its
//! methods are given, and the C callbacks that make those types from the kernel's pointers. A
//! callback's safety rests on `Documentation/filesystems/locking.rst`, which says what is locked.

mod acl;
mod attributes;
mod context;
pub(crate) mod debugfs;
mod directory;
mod file;
mod folder;
mod inode;
mod listing;
mod mapping;
mod open;
mod superblock;
mod user;
mod worker;
mod xattr;

pub(crate) use attributes::{Attributes, Changes, Existing, Reply, Stat};
pub(crate) use context::{FileSystemType, Registration};
pub(crate) use directory::{Directories, Name, Place};
pub(crate) use file::{Advice, Allocation, Files, Seek};
pub(crate) use folder::{Folder, UnnamedFile};
pub(crate) use inode::{FileSystem, Inode, Kind, Locked, Time};
pub(crate) use listing::Listing;
pub(crate) use mapping::{Fault, Handled, Mappings, Writes};
pub(crate) use open::{File, Request};
pub(crate) use superblock::{Mounts, Refusal, Root, ShownOptions, Usage};
pub(crate) use user::{is_administrator, Gid, Uid};
pub(crate) use worker::Worker;
