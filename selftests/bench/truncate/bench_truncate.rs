// SPDX-License-Identifier: GPL-2.0

//! Times `vfs_truncate` from inside the kernel, for `maplefs-bench`.
//!
//! Each ioctl of `/dev/bench_truncate` takes an array of `u32`: a count, then that many
//! descriptors of regular files.

use kernel::{
    error::to_result,
    fs::{File, LocalFile},
    miscdevice::{MiscDevice, MiscDeviceOptions, MiscDeviceRegistration},
    prelude::*,
    sync::aref::ARef,
    time::{Instant, Monotonic},
    uaccess::UserSlice,
};
use maple_rs::linux::bindings;

/// Truncates the files to nothing, and returns the nanoseconds that it took.
const TRUNCATE: u32 = 0x4d01;
/// Returns how many pages the kernel's page cache has of the files.
const PAGES: u32 = 0x4d02;
/// Returns how many shadows it has.
const SHADOWS: u32 = 0x4d03;

module! {
    type: Bench,
    name: "bench_truncate",
    description: "Times truncation",
    license: "GPL",
    params: {
        marks: bool {
            default: false,
            description: "Spin before and after each truncation, for a profiler to find it",
        },
    },
}

#[pin_data]
struct Bench {
    #[pin]
    _device: MiscDeviceRegistration<Timer>,
}

impl kernel::InPlaceModule for Bench {
    fn init(_module: &'static ThisModule) -> impl PinInit<Self, Error> {
        let name = c"bench_truncate";
        try_pin_init!(Self { _device <- MiscDeviceRegistration::register(MiscDeviceOptions { name }) })
    }
}

struct Timer;

#[vtable]
impl MiscDevice for Timer {
    type Ptr = ();

    fn open(_: &File, _: &MiscDeviceRegistration<Self>) -> Result {
        Ok(())
    }

    fn ioctl((): (), _: &File, command: u32, list: usize) -> Result<isize> {
        let files = files(UserPtr::from_addr(list))?;
        match command {
            TRUNCATE => {
                bench_profile_start();
                let time = truncate(&files);
                bench_profile_stop();
                time
            }
            PAGES | SHADOWS => Ok(files
                .iter()
                .map(|file| count(file, command == SHADOWS))
                .sum()),
            _ => Err(ENOTTY),
        }
    }
}

fn files(list: UserPtr) -> Result<KVVec<ARef<LocalFile>>> {
    let mut reader = UserSlice::new(list, usize::MAX).reader();
    let mut files = KVVec::new();
    for _ in 0..reader.read::<u32>()? {
        let file = LocalFile::fget(reader.read()?)?;
        // SAFETY: The file keeps its inode.
        let mode = unsafe { (*(*file.as_ptr()).f_inode).i_mode };
        if u32::from(mode) & bindings::S_IFMT != bindings::S_IFREG {
            return Err(EINVAL);
        }
        files.push(file, GFP_KERNEL)?;
    }
    Ok(files)
}

fn truncate(files: &[ARef<LocalFile>]) -> Result<isize> {
    let start = Instant::<Monotonic>::now();
    for file in files {
        // SAFETY: The file keeps its path.
        to_result(unsafe {
            bindings::vfs_truncate(&raw const (*file.as_ptr()).__bindgen_anon_1.f_path, 0)
        })?;
    }
    Ok(start.elapsed().as_nanos() as isize)
}

/// Spins for long enough to be sampled, without a call. `make profile` knows the names of the
/// callers, and `tag` keeps the compiler from making them one function.
#[inline(always)]
fn mark(tag: u32) {
    if module_parameters::marks.value() {
        for _ in 0..4_000_000 {
            core::hint::black_box(tag);
        }
    }
}

#[no_mangle]
#[inline(never)]
extern "C" fn bench_profile_start() {
    mark(0);
}

#[no_mangle]
#[inline(never)]
extern "C" fn bench_profile_stop() {
    mark(1);
}

/// Counts the entries of a file's XArray that are shadows, or that are not.
fn count(file: &LocalFile, shadows: bool) -> isize {
    let (mut index, mut count) = (0, 0);
    // SAFETY: The file keeps its mapping. The searches take RCU themselves, and the entries are
    // not dereferenced.
    unsafe {
        let pages = &raw mut (*(*file.as_ptr()).f_mapping).i_pages;
        let mut entry = bindings::xa_find(pages, &mut index, usize::MAX, bindings::XA_PRESENT);
        while !entry.is_null() {
            count += isize::from((entry.addr() & 1 != 0) == shadows);
            bindings::cond_resched();
            entry = bindings::xa_find_after(pages, &mut index, usize::MAX, bindings::XA_PRESENT);
        }
    }
    count
}
