// SPDX-License-Identifier: GPL-2.0

//! A mount: making it, changing it, and what it says of itself.

#![forbid(unsafe_code)]

use crate::{
    backing::BackingFolder,
    budget::{Budget, Charge, INODE},
    node::Node,
    options::Options,
    vfs::{
        debugfs::Stats, FileSystem, Gid, Kind, Mounts, Refusal, Root, ShownOptions, Time, Uid,
        Usage,
    },
};
use kernel::{
    prelude::*,
    str::CString,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};
use maple_rs::{
    cache::{Backing, Config, Pool, PAGE},
    linux::mm::total_pages,
};

/// As on tmpfs.
const ROOT_MODE: u16 = 0o1777;

pub(crate) struct Mount {
    pool: Arc<Pool>,
    pub(crate) budget: Arc<Budget>,
    /// The number of the next inode. With 64 bits, none is given out twice.
    next_number: Atomic<u64>,
    /// As it was made.
    root: Root,
    backing: Option<CString>,
    stats: Stats,
}

/// As on tmpfs.
fn default_inodes() -> u64 {
    total_pages() / 2
}

impl FileSystem for Mount {
    type Node = Node;

    fn pool(&self) -> &Arc<Pool> {
        &self.pool
    }

    fn new_node(&self, kind: Kind, now: Time) -> Result<(u64, impl PinInit<Node>)> {
        let node = Node::new(kind, now, Charge::new(&self.budget, INODE)?)?;
        Ok((self.next_number.fetch_add(1, Relaxed), node))
    }
}

impl Mounts for Mount {
    type Options = Options;

    /// "mapl"
    const MAGIC: u32 = 0x6d61_706c;

    fn set_option(options: &mut Options, key: &CStr, value: Option<&CStr>) -> Result<(), Refusal> {
        options.set(key, value)
    }

    fn mount(options: &mut Options, device: u32) -> Result<Self, Refusal> {
        let (mut room, mut backing) = (total_pages() / 2, None);
        if let Some(name) = &options.backing {
            let folder = BackingFolder::open(name)?;
            room = room.saturating_add(folder.pages()?);
            backing = Some(KBox::new(folder, GFP_KERNEL)? as KBox<dyn Backing>);
        }
        let default = Config::default();
        let config = Config {
            limit: options.size.unwrap_or(room),
            batch: options.batch.unwrap_or(default.batch),
            order: options.order.unwrap_or(default.order),
            shadows: options.shadows,
        };
        let pool = Pool::new(config, backing)?;
        Ok(Self {
            budget: Budget::new(options.inodes.unwrap_or_else(default_inodes))?,
            next_number: Atomic::new(1),
            root: Root {
                mode: options.mode.unwrap_or(ROOT_MODE),
                uid: options.uid.unwrap_or_else(Uid::current),
                gid: options.gid.unwrap_or_else(Gid::current),
            },
            stats: Stats::new(device, pool.clone())?,
            backing: options.backing.take(),
            pool,
        })
    }

    fn root(&self) -> Root {
        self.root
    }

    /// As on tmpfs, it ignores the options for the root.
    fn remount(&self, options: &Options) -> Result<(), Refusal> {
        let config = self.pool.config();
        // `mount -o remount` repeats the options in force.
        let backing = options.backing.as_deref();
        let fixed = [
            (
                "backing",
                backing.is_some() && backing != self.backing.as_deref(),
            ),
            (
                "order",
                options.order.is_some_and(|order| order != config.order),
            ),
            (
                "shadows",
                options.shadows.is_some() && options.shadows != config.shadows,
            ),
        ];
        if let Some((name, _)) = fixed.into_iter().find(|(_, changed)| *changed) {
            return Err(Refusal::new(
                EINVAL,
                fmt!("a remount cannot change '{name}'"),
            ));
        }
        let limits = [
            (
                "size",
                options.size,
                self.pool.counters().used.load(Relaxed),
            ),
            (
                "nr_inodes",
                options.inodes.filter(|&inodes| inodes != 0),
                self.budget.used(),
            ),
        ];
        for (name, limit, used) in limits {
            if limit.is_some_and(|limit| limit < used) {
                return Err(Refusal::new(
                    EINVAL,
                    fmt!("'{name}' is less than what is in use"),
                ));
            }
        }
        self.pool.set_batch(options.batch.unwrap_or(config.batch))?;
        self.pool.set_limit(options.size.unwrap_or(config.limit));
        self.budget
            .set_limit(options.inodes.unwrap_or(self.budget.limit()));
        Ok(())
    }

    fn begin_unmount(&self) {
        // Its name in debugfs is the device number, which the next mount may get.
        self.stats.hide();
    }

    fn sync_all(&self) -> Result {
        self.pool.write_back()
    }

    fn usage(&self) -> Usage {
        let pages = Some(self.pool.config().limit).filter(|&limit| limit != u64::MAX);
        let (pages, inodes) = (pages.unwrap_or(0), self.budget.limit());
        Usage {
            pages,
            free_pages: pages.saturating_sub(self.pool.counters().used.load(Relaxed)),
            inodes,
            free_inodes: inodes.saturating_sub(self.budget.used()),
        }
    }

    fn show_options(&self, out: &ShownOptions<'_>) {
        let (config, Root { mode, uid, gid }) = (self.pool.config(), self.root);
        let kib = config.limit.checked_mul(PAGE / 1024).unwrap_or(0);
        out.add(fmt!("size={kib}k"));
        if self.budget.limit() != default_inodes() {
            out.add(fmt!("nr_inodes={}", self.budget.limit()));
        }
        if mode != ROOT_MODE {
            out.add(fmt!("mode={mode:03o}"));
        }
        for (name, id) in [("uid", uid.number()), ("gid", gid.number())] {
            if id != 0 {
                out.add(fmt!("{name}={id}"));
            }
        }
        out.add(fmt!("batch={},order={}", config.batch, config.order));
        if let Some(shadows) = config.shadows {
            out.add(fmt!("shadows={shadows}"));
        }
        if let Some(folder) = &self.backing {
            out.add_escaped(c"backing", folder);
        }
    }
}
