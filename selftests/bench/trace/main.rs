// SPDX-License-Identifier: GPL-2.0

//! Times a trace on this tree and on the kernel's when it is loaded, and prints to the log.

#[path = "../tree/clock.rs"]
mod clock;
mod rust;
#[allow(dead_code, reason = "there are no workloads to choose from")]
#[path = "../tree/shim.rs"]
mod shim;
mod step;

use kernel::prelude::*;
use maple_rs::trace;
use step::Step;

module! {
    type: Bench,
    name: "bench_trace",
    description: "Times a trace on maple_rs and on the kernel's maple tree",
    license: "GPL",
    params: {
        rounds: usize {
            default: 7,
            description: "Rounds that count, for each tree",
        },
        operations: usize {
            default: 20000,
            description: "A round repeats the trace until it has run this many lines",
        },
    },
}

extern "C" {
    fn bench_read_trace(text: &mut *mut u8) -> isize;
    fn bench_replay_in_c(steps: *const Step, len: usize, searches: bool, answers: *mut u64);
}

fn read() -> Result<KVVec<Step>> {
    let mut start = core::ptr::null_mut();
    // SAFETY: The function has no precondition.
    let len = unsafe { bench_read_trace(&mut start) };
    let len = usize::try_from(len).map_err(|_| Error::from_errno(len as i32))?;
    // SAFETY: These `len` bytes are initialised and came from `vmalloc`, and the caller owns them.
    let text = unsafe { VVec::from_raw_parts(start, len, len) };

    let mut steps = KVVec::new();
    for (number, line) in (1..).zip(text.split(|&byte| byte == b'\n')) {
        if let Some(line) = trace::parse(line).map_err(|_| EINVAL)? {
            steps.push(Step::new(line.command, number), GFP_KERNEL)?;
        }
        kernel::task::might_sleep();
    }
    Ok(steps)
}

fn in_c(steps: &[Step], searches: bool, answers: &mut [u64]) -> Result {
    let len = steps.len().min(answers.len());
    // SAFETY: Both slices have `len` items.
    unsafe { bench_replay_in_c(steps.as_ptr(), len, searches, answers.as_mut_ptr()) };
    Ok(())
}

type Replay = fn(&[Step], bool, &mut [u64]) -> Result;

const TREES: [(&str, Replay); 2] = [("rust", rust::replay), ("c-maple", in_c)];

fn run() -> Result {
    let steps = read()?;
    let searches = steps.iter().any(Step::searches);
    let replays = module_parameters::operations
        .value()
        .div_ceil(steps.len().max(1));
    let blank = || KVVec::from_elem(0, steps.len(), GFP_KERNEL);
    let mut answers = [blank()?, blank()?];
    // SAFETY: This is the only one, since the module is initialised once.
    let mut deferred = unsafe { clock::Deferred::new()? };

    // Round 0 warms up, and the trees take turns to go first.
    for round in 0..=module_parameters::rounds.value() {
        for turn in [round % 2, 1 - round % 2] {
            let ((name, replay), answers) = (TREES[turn], &mut answers[turn]);
            shim::settle();
            let all = || (0..replays).try_for_each(|_| replay(&steps, searches, answers));
            let (done, time) = clock::time(all);
            let time = time + deferred.collect();
            done?;
            let starved = |(step, &answer): (&Step, &u64)| {
                step.may_allocate() && answer == ENOMEM.to_errno() as u64
            };
            if steps.iter().zip(answers.iter()).any(starved) {
                return Err(ENOMEM);
            }
            if round > 0 {
                pr_info!(
                    "bench: trace 0 {} ns {} 0 {}\n",
                    name,
                    replays * steps.len(),
                    time
                );
            }
        }
    }
    let mut pairs = steps.iter().zip(answers[0].iter().zip(answers[1].iter()));
    if let Some((step, _)) = pairs.find(|(_, (ours, theirs))| ours != theirs) {
        pr_info!("the answers differ from line {}\n", step.line);
    }
    Ok(())
}

struct Bench;

impl kernel::Module for Bench {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let result = run();
        // No callback may outlive the module.
        shim::settle();
        result.map(|()| Self)
    }
}
