// SPDX-License-Identifier: GPL-2.0

//! The samples against models of single pages, with each allocation failing in turn.

use crate::domain::Domain;
use crate::faults::{counted, in_turn, INJECTS};
use crate::rng::{Rng, Source};
use crate::same;
use crate::vm::{Buffer, Job, Vm, Vram};
use core::ops::Range;
use kernel::{interrupt::local_interrupt_disable, prelude::*, sync::Arc};
use maple_rs::linux::{wait_for_drops, Kernel};
use maple_rs::tree::Reservation;

const PAGES: u64 = 1500;

/// How often a preparation goes through [`in_turn`], which may pass over some allocations each time.
const SWEEPS: u32 = 4;

/// The buffer and the page of it that each page shows.
type Shown = [Option<(u64, u64)>];

fn shows(vm: &Vm, model: &Shown, range: Range<u64>) -> Result {
    let mut around = range.start.saturating_sub(2)..PAGES.min(range.end + 2);
    around.try_for_each(|page| same(vm.translate(page).ok(), model[page as usize]))
}

/// A random binding: its range, and the handle and offset of its buffer.
struct Binding(Range<u64>, Option<(u64, u64)>);

impl Binding {
    fn new(rng: &mut Rng, handle: u64, unmaps: bool) -> Self {
        let longest = if unmaps && rng.one_in(20) { 150 } else { 5 };
        let (start, len) = (rng.below(PAGES), 1 + rng.below(longest));
        Self(
            start..PAGES.min(start + len),
            (!unmaps).then(|| (handle, rng.below(4))),
        )
    }

    fn prepare(&self, vm: &Vm, vram: &Arc<Vram>) -> Result<Job> {
        match self.1 {
            Some((handle, offset)) => {
                vm.prepare_map(self.0.clone(), Buffer::new(vram, handle, 8)?, offset)
            }
            None => vm.prepare_unmap(self.0.clone()),
        }
    }
}

/// Fills the address space and empties it again, three jobs at a time.
fn bind_at_random() -> Result {
    let (vram, mut rng) = (Vram::new(1 << 20)?, Rng(1));
    let vm = KBox::pin_init(Vm::new(PAGES), GFP_KERNEL)?;
    let (mut model, mut refusals) = (KVVec::from_elem(None, PAGES as usize, GFP_KERNEL)?, 0);
    for round in 0..300 {
        let mut jobs = KVec::new();
        for handle in 3 * round..3 * round + 3 {
            let unmaps = round >= 200 || rng.one_in(40);
            let binding = Binding::new(&mut rng, handle, unmaps);
            if handle % 200 == 0 {
                let mut check = |(), job: Result<Job>| {
                    let error = job.err();
                    refusals += u32::from(error.is_some());
                    same(error.unwrap_or(ENOMEM), ENOMEM)?;
                    shows(&vm, &model, binding.0.clone())
                };
                for _ in 0..SWEEPS {
                    in_turn(|| Ok(()), |()| binding.prepare(&vm, &vram), &mut check)?;
                }
            }
            let job = binding.prepare(&vm, &vram)?;
            jobs.push((binding, job), GFP_KERNEL)?;
        }
        // They commit in another order, and one in ten is cancelled.
        while let Some((Binding(range, shown), job)) = jobs.pop() {
            if !rng.one_in(10) {
                same(counted(|| vm.commit(job)).1, 0)?;
                for (nth, page) in (0..).zip(range.clone()) {
                    model[page as usize] = shown.map(|(handle, offset)| (handle, offset + nth));
                }
            }
            shows(&vm, &model, range)?;
        }
        if round % 100 == 99 {
            shows(&vm, &model, 0..PAGES)?;
        }
    }
    pr_info!("GPU: {refusals} preparations were refused\n");
    // Five were tried so, and each allocates two slots and its nodes. One sweep makes up for those
    // that were passed over.
    let each = 2 + Reservation::<Kernel>::nodes_for(1, PAGES as usize) as u32;
    same(refusals >= (SWEEPS - 1) * 5 * each, INJECTS)?;
    drop(vm);
    wait_for_drops();
    same(vram.free_pages(), 1 << 20)
}

/// Maps and unmaps in a domain that is small enough to wrap around and to fill up. Returns how often
/// it was full.
fn allocate_at_random(domain: &Domain, steps: u64, in_handler: bool) -> Result<u32> {
    const LIMIT: usize = 200;
    // The first page and the physical page of the mapping that holds each page.
    let mut model = [None::<(u8, u16)>; LIMIT];
    let (mut rng, mut next, mut busy) = (Rng(2), 0, 0);
    for physical in (1..=steps).map(|step| 8 * step) {
        let pages = 1 + rng.below(3);
        let size = pages.next_power_of_two() as usize;
        let free = (size..=LIMIT - size)
            .step_by(size)
            .filter(|&at| model[at..at + size].iter().all(Option::is_none));
        let expected = free.clone().find(|&at| at >= next).or(free.clone().next());
        // On `PREEMPT_RT` a handler is a thread, with interrupts on.
        let interrupts = (in_handler && !cfg!(CONFIG_PREEMPT_RT)).then(local_interrupt_disable);
        let flags = if in_handler { GFP_ATOMIC } else { GFP_KERNEL };
        let mapped = domain.map(physical, pages, LIMIT as u64, flags);
        drop(interrupts);
        same(mapped.map(|page| page as usize), expected.ok_or(EBUSY))?;
        match expected {
            Some(at) => {
                model[at..at + size].fill(Some((at as u8, physical as u16)));
                next = at + size;
            }
            None => busy += 1,
        }

        let page = rng.below(LIMIT as u64) as usize;
        let held = model[page];
        let physical = held.map(|(at, first)| u64::from(first) + page as u64 - u64::from(at));
        same(domain.translate(page as u64).ok(), physical)?;
        if rng.one_in(2) {
            same(
                domain.unmap(page as u64).ok(),
                held.map(|(_, first)| first.into()),
            )?;
            model
                .iter_mut()
                .filter(|other| **other == held)
                .for_each(|other| *other = None);
        }
    }
    same(domain.is_empty(), false)?;
    Ok(busy)
}

#[kunit_tests(maple_rs_samples)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_commits_without_allocating_whatever_was_refused_or_came_between() -> Result {
        bind_at_random()
    }

    #[test]
    fn a_gpu_refuses_a_bad_binding_when_it_is_prepared() -> Result {
        let vm = KBox::pin_init(Vm::new(PAGES), GFP_KERNEL)?;
        let buffer = Buffer::new(&Vram::new(8)?, 1, 8)?;
        for (range, offset) in [(5..5, 0), (0..9, 0), (0..1, 8), (PAGES..PAGES + 1, 0)] {
            assert_eq!(
                vm.prepare_map(range, buffer.clone(), offset).err(),
                Some(EINVAL)
            );
        }
        Ok(())
    }

    /// One failure under the lock is made up for outside it, so no caller sees it.
    #[test]
    fn an_iova_is_aligned_and_cyclic_whichever_allocation_fails() -> Result {
        let domain = || KBox::pin_init(Domain::new(), GFP_KERNEL);
        assert!(allocate_at_random(&*domain()?, 600, false)? > 0);
        for in_handler in [false, true] {
            let work = |domain: &Pin<KBox<Domain>>| allocate_at_random(domain, 50, in_handler);
            let allocations = in_turn(domain, work, |_, result| result.map(drop))?;
            same(allocations >= 5, INJECTS)?;
        }
        Ok(())
    }
}
