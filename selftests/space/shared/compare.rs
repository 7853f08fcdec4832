// SPDX-License-Identifier: GPL-2.0

//! Compares an address space with the model.

use super::calls::{Call, Generator, Mapping, Outcome, PAGE};
use super::model::{Model, Pages};
use super::Checked;
use maple_rs::space::{AddressSpace, Error, Region, Regions};
use maple_rs::tree::Env;

impl<const N: usize> Model<N> {
    /// Returns an empty model with a random layout, and an address space like it.
    pub(crate) fn pair<E: Env>(
        generator: &mut Generator,
        flags: E::Flags,
    ) -> Result<(Self, AddressSpace<Mapping, E>), Error> {
        let (layout, heap) = (generator.layout(), N as u64 / 8 * PAGE);
        let mut space = AddressSpace::new(layout, flags)?;
        space.start_heap(heap)?;
        Ok((Self::new(layout, heap), space))
    }

    /// Makes the call that gave `outcome`, and checks that the model gives the same.
    pub(crate) fn follow<E: Env>(&mut self, call: &Call, outcome: Outcome<E>) -> Checked {
        let result = outcome
            .as_ref()
            .map(|(start, _)| *start)
            .map_err(|error| *error);
        check!(self.apply(call, result.ok()) == result);
        if let Ok((_, mut removed)) = outcome {
            check!(removed.len() == self.removed.count());
            check!(Pages::of(removed.iter()) == self.removed);
            let moved = matches!(call, Call::Remap(..));
            check!(moved || removed.iter().is_sorted_by_key(|region| region.start()));
        }
        Ok(())
    }

    pub(crate) fn equals<E: Env>(&self, space: &AddressSpace<Mapping, E>) -> Checked {
        check!(Pages::of(space.regions().iter(..)) == self.pages);
        check!(space.len() == self.pages.count());
        check!(space.heap() == self.heap);
        Ok(())
    }

    /// Checks each kind of lookup at `address`.
    pub(crate) fn finds_as<E: Env>(
        &self,
        regions: Regions<'_, Mapping, E>,
        address: u64,
    ) -> Checked {
        let range = |region: Option<Region<'_, Mapping>>| region.map(|region| region.range());
        let all = || (0..N as u64).filter_map(|page| self.pages.region(page * PAGE));
        let end = address + 3 * PAGE;
        let meeting = || all().filter(|region| region.end > address && region.start < end);
        check!(range(regions.at(address)) == self.pages.region(address));
        check!(range(regions.after(address)) == all().find(|region| region.start > address));
        check!(range(regions.before(address)) == all().rfind(|region| region.end <= address));
        check!(range(regions.first_in(address..end)) == meeting().next());
        check!(range(regions.iter(address..end).next_back()) == meeting().next_back());
        Ok(())
    }
}
