// SPDX-License-Identifier: GPL-2.0

//! What the tests and benchmarks of truncation need from inside the kernel.
//!
//! Each ioctl of `/dev/bench_truncate` takes an array of `u32`: a count, then that many
//! descriptors of regular files. `selftests/maplefs/src/probe.rs` is the other end.

#[path = "../tree/clock.rs"]
mod clock;
mod latency;
#[expect(dead_code, reason = "the workloads are chosen in user space")]
#[path = "../tree/shim.rs"]
mod shim;

use kernel::{
    error::to_result,
    fs::{File, LocalFile},
    miscdevice::{MiscDevice, MiscDeviceOptions, MiscDeviceRegistration},
    new_mutex,
    prelude::*,
    sync::{aref::ARef, global_lock, Mutex},
    uaccess::UserSlice,
};
use latency::Watch;
use maple_rs::linux::bindings;

/// Truncates the files to nothing, and returns the nanoseconds that it took.
const TRUNCATE: u32 = 0x4d01;
/// Returns how many pages the kernel's page cache has of the files.
const PAGES: u32 = 0x4d02;
/// Returns how many shadows it has.
const SHADOWS: u32 = 0x4d03;
/// Drops what is clean and unused, and returns what `invalidate_mapping_pages()` does.
const INVALIDATE: u32 = 0x4d04;
/// Calls `invalidate_inode_pages2()`, and fails as that does.
const INVALIDATE_HARD: u32 = 0x4d05;
/// Waits for the freeing that is left over from earlier work, ahead of something to be timed.
const START: u32 = 0x4d06;
/// Returns the nanoseconds of the freeing that it left to RCU.
const STOP: u32 = 0x4d07;
/// Starts to watch for stretches with interrupts off.
const WATCH: u32 = 0x4d08;
/// Stops that, and returns the longest in nanoseconds.
const UNWATCH: u32 = 0x4d09;

global_lock! {
    // SAFETY: It is initialised before the device is registered.
    unsafe(uninit) static DEFERRED: Mutex<Option<clock::Deferred>> = None;
}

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
    _device: MiscDeviceRegistration<Probe>,
}

impl kernel::InPlaceModule for Bench {
    fn init(_module: &'static ThisModule) -> impl PinInit<Self, Error> {
        // SAFETY: This is the only call.
        unsafe { DEFERRED.init() };
        let name = c"bench_truncate";
        try_pin_init!(Self { _device <- MiscDeviceRegistration::register(MiscDeviceOptions { name }) })
    }
}

#[pin_data]
struct Probe {
    #[pin]
    watch: Mutex<Option<Watch>>,
}

#[vtable]
impl MiscDevice for Probe {
    type Ptr = Pin<KBox<Self>>;

    fn open(_: &File, _: &MiscDeviceRegistration<Self>) -> Result<Self::Ptr> {
        KBox::pin_init(pin_init!(Self { watch <- new_mutex!(None) }), GFP_KERNEL)
    }

    fn ioctl(this: Pin<&Self>, _: &File, command: u32, list: usize) -> Result<isize> {
        let files = files(UserPtr::from_addr(list))?;
        let mappings = files.iter().map(|file| mapping(file));
        match command {
            TRUNCATE => {
                bench_profile_start();
                let (result, time) = clock::time(|| files.iter().try_for_each(|f| truncate(f)));
                bench_profile_stop();
                result.map(|()| time as isize)
            }
            PAGES | SHADOWS => Ok(files
                .iter()
                .map(|file| count(file, command == SHADOWS))
                .sum()),
            INVALIDATE => Ok(mappings
                // SAFETY: The file keeps its mapping.
                .map(|mapping| unsafe { bindings::invalidate_mapping_pages(mapping, 0, !0) })
                .sum::<usize>() as isize),
            INVALIDATE_HARD => mappings
                // SAFETY: The file keeps its mapping.
                .map(|mapping| unsafe { bindings::invalidate_inode_pages2(mapping) })
                .try_fold(0, |none, status| to_result(status).map(|()| none)),
            START => {
                let mut deferred = DEFERRED.lock();
                if deferred.is_none() {
                    // SAFETY: The only one is kept in this place.
                    *deferred = Some(unsafe { clock::Deferred::new() }?);
                }
                shim::settle();
                bench_profile_start();
                Ok(0)
            }
            STOP => {
                bench_profile_stop();
                Ok(DEFERRED.lock().as_mut().ok_or(EINVAL)?.collect() as isize)
            }
            WATCH => {
                *this.watch.lock() = Some(Watch::start()?);
                Ok(0)
            }
            UNWATCH => Ok(this.watch.lock().take().ok_or(EINVAL)?.stop() as isize),
            _ => Err(ENOTTY),
        }
    }
}

fn mapping(file: &LocalFile) -> *mut bindings::address_space {
    // SAFETY: The file is valid, and its mapping never changes.
    unsafe { (*file.as_ptr()).f_mapping }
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

fn truncate(file: &LocalFile) -> Result {
    // SAFETY: The file keeps its path.
    to_result(unsafe {
        bindings::vfs_truncate(&raw const (*file.as_ptr()).__bindgen_anon_1.f_path, 0)
    })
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
        let pages = &raw mut (*mapping(file)).i_pages;
        let mut entry = bindings::xa_find(pages, &mut index, usize::MAX, bindings::XA_PRESENT);
        while !entry.is_null() {
            count += isize::from((entry.addr() & 1 != 0) == shadows);
            bindings::cond_resched();
            entry = bindings::xa_find_after(pages, &mut index, usize::MAX, bindings::XA_PRESENT);
        }
    }
    count
}
