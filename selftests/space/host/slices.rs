// SPDX-License-Identifier: GPL-2.0

//! Random placements against a plain model of the slices: an array of page sizes, and no masks.

use crate::shared::slices::{PageSize, BASE, GIANT, HIGH, HUGE, LAYOUT, LOW};
use crate::Deep;
use maple_rs::space::{AddressSpace, Direction, Error, Layout, Request, Slices, Target};
use maple_selftests::model::Source;
use maple_selftests::probe::{failing, Fail};
use maple_selftests::run::seeds;
use std::ops::Range;

/// Keeps the model quick, and still has masks of several words.
const SMALL: Layout = Layout {
    end: 200 * HIGH,
    ..LAYOUT
};

struct Model {
    slices: Vec<(Range<u64>, u64)>,
    limit: u64,
    regions: Vec<Range<u64>>,
}

fn meet(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Model {
    fn new() -> Self {
        let edges = (0..=16).map(|n| n * LOW).chain((1..=200).map(|n| n * HIGH));
        let slices = edges.clone().zip(edges.skip(1));
        Self {
            slices: slices.map(|(start, end)| (start..end, BASE)).collect(),
            limit: SMALL.window_end,
            regions: Vec::new(),
        }
    }

    fn is_free(&self, range: &Range<u64>) -> bool {
        !self.regions.iter().any(|region| meet(region, range))
    }

    fn allows(&self, range: &Range<u64>, size: u64, converting: bool) -> bool {
        let mut touched = self.slices.iter().filter(|(slice, _)| meet(slice, range));
        touched.all(|(slice, has)| *has == size || (converting && self.is_free(slice)))
    }

    /// The best address is at the edge of a slice, of a region or of the window.
    fn search(&self, request: Request, size: u64, limit: u64, converting: bool) -> Option<u64> {
        let (len, top) = (request.len, SMALL.top_down_from + limit - SMALL.window_end);
        let ranges = self
            .slices
            .iter()
            .map(|(slice, _)| slice)
            .chain(&self.regions);
        let edges = ranges.flat_map(|range| [range.start, range.end]);
        let edges = edges.chain([top, SMALL.bottom_up_from]);
        let fits = |start: u64, window: Range<u64>| {
            let range = start..start + len;
            let inside = window.start <= start && range.end <= window.end;
            inside && self.is_free(&range) && self.allows(&range, size, converting)
        };
        let down = edges
            .clone()
            .filter_map(|edge| Some(edge.checked_sub(len)? / size * size));
        let down = down.filter(|_| request.direction == Some(Direction::TopDown));
        let up = edges.map(|edge| edge.next_multiple_of(size));
        let down = down.filter(|&start| fits(start, SMALL.floor..top)).max();
        down.or_else(|| {
            up.filter(|&start| fits(start, SMALL.bottom_up_from..limit))
                .min()
        })
    }

    fn map(&mut self, request: Request, size: u64) -> Result<u64, Error> {
        let (named, fixed) = match request.target {
            Target::Hint(start) => (Some(start..start + request.len), false),
            Target::Fixed(start) => (Some(start..start + request.len), true),
            _ => (None, false),
        };
        let reach = named
            .as_ref()
            .map_or(0, |it| if fixed { it.end - 1 } else { it.start });
        let limit = if reach >= SMALL.window_end {
            SMALL.end
        } else {
            SMALL.window_end
        };
        let named = named.filter(|it| it.end <= limit && (fixed || self.is_free(it)));
        let (start, convert) = match named {
            Some(it) if self.allows(&it, size, false) => (it.start, 0..0),
            Some(it) if self.allows(&it, size, true) => (it.start, 0..limit),
            Some(_) if fixed => return Err(Error::SliceInUse),
            None if fixed => return Err(Error::NoRoom),
            _ => {
                let search = |converting| self.search(request, size, limit, converting);
                let start = search(false)
                    .or_else(|| search(true))
                    .ok_or(Error::NoRoom)?;
                (start, start..start + request.len)
            }
        };
        for index in 0..self.slices.len() {
            let slice = &self.slices[index].0;
            if meet(slice, &convert) && self.is_free(slice) {
                self.slices[index].1 = size;
            }
        }
        self.limit = self.limit.max(limit);
        Ok(start)
    }
}

#[test]
fn placement_agrees_with_the_model_and_a_failed_allocation_converts_nothing() {
    seeds(10, |rng| {
        let (mut model, mut slices) = (Model::new(), Slices::BASE_64K);
        let mut space = AddressSpace::<_, Deep, _>::with_policy(SMALL, &mut slices, ()).unwrap();
        for step in 0..150 {
            let size = rng.pick([BASE, BASE, HUGE, HUGE, GIANT]);
            let near = rng.pick([18, 144, 216]);
            let edge = model.slices[1 + rng.below(near - 1) as usize].0.start;
            let at = (edge - rng.pick([0, 0, BASE, HUGE])).next_multiple_of(size);
            let len = rng.pick([1, 1, 3 * size, LOW, 2 * LOW + 1, HIGH, 3 * HIGH, 40 * HIGH]);
            let target = rng.pick([Target::Anywhere, Target::Hint(at), Target::Fixed(at)]);
            let direction = rng.pick([Direction::TopDown, Direction::BottomUp]);
            let request = Request::new(len.next_multiple_of(size))
                .at(target)
                .searching(direction);

            model.regions = space
                .regions()
                .iter(..)
                .map(|region| region.range())
                .collect();
            let fail = rng.pick([Fail::Never, Fail::Never, Fail::From(0), Fail::From(1)]);
            let (mapped, _) = failing(fail, || space.map(request, &PageSize(size), ()));
            let result = mapped.map(|mapped| mapped.start);
            let context = format!("step {step}: {request:x?} of {size:#x}");
            if result != Err(Error::NoMemory) {
                assert_eq!(result, model.map(request, size), "{context}");
            }
            assert_eq!(space.policy().limit(), model.limit, "{context}");
            for (slice, size) in &model.slices {
                let expected = (slice.start < model.limit).then_some(*size);
                assert_eq!(
                    space.policy().page_size_at(slice.end - 1),
                    expected,
                    "{context}"
                );
            }
            let chosen = rng.below(3 * model.regions.len() as u64 + 1);
            if let Some(old) = model.regions.get(chosen as usize) {
                space.unmap(old.start, old.end - old.start, ()).unwrap();
            }
        }
    });
}
