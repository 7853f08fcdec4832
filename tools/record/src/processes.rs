// SPDX-License-Identifier: GPL-2.0

//! Gives each call to the address space of its thread, in an order that the kernel could have had.

use crate::call::Call;
use crate::log::Event;
use crate::space::{Searches, Space};
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::ops::Range;

/// A whole trace.
pub struct Recording {
    pub trace: String,
    pub spaces: usize,
    searches: Searches,
}

impl Recording {
    pub fn summary(&self) -> String {
        let (spaces, Searches { made, agreed }) = (self.spaces, self.searches);
        let plural = if spaces == 1 { "" } else { "s" };
        format!("{spaces} address space{plural}; {agreed} of {made} searches find what the kernel's did")
    }
}

struct Processes<'a> {
    page: u64,
    /// In the order in which they began, each with the number of its threads.
    spaces: Vec<(Space, usize)>,
    threads: HashMap<u32, usize>,
    events: &'a [Event],
    /// The calls that have begun, and are not known to have taken effect.
    under_way: Vec<usize>,
}

/// Turns calls, in the order in which they ended, into a trace.
pub fn follow(events: &[Event], page: u64) -> Result<Recording> {
    let mut all = Processes {
        page,
        spaces: Vec::new(),
        threads: HashMap::new(),
        events,
        under_way: Vec::new(),
    };
    if let Some(first) = events.first() {
        all.enter_new(first.thread, Space::new("the program", page));
    }
    let mut waiting = Vec::from_iter(0..events.len());
    waiting.sort_by_key(|&index| events[index].begun);
    let mut waiting = waiting.into_iter().peekable();
    for (index, event) in events.iter().enumerate() {
        let has_begun = |&next: &usize| events[next].begun <= event.ended;
        all.under_way
            .extend(std::iter::from_fn(|| waiting.next_if(has_begun)));
        all.settle(index)?;
    }

    let (mut parts, mut searches) = (Vec::new(), Searches::default());
    for (mut space, _) in all.spaces {
        space.end();
        searches.made += space.searches.made;
        searches.agreed += space.searches.agreed;
        parts.extend(Some(space.trace).filter(|trace| !trace.is_empty()));
    }
    let mut recording = Recording {
        trace: parts.join("reset => ok\n"),
        spaces: parts.len(),
        searches,
    };
    let heading = format!("# Written by maple-record: {}.\n", recording.summary());
    recording.trace.insert_str(0, &heading);
    Ok(recording)
}

fn meet(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl Processes<'_> {
    /// Lets a call take effect, unless it has, after those that must have come before it.
    fn settle(&mut self, index: usize) -> Result<()> {
        let Some(place) = self.under_way.iter().position(|&other| other == index) else {
            return Ok(());
        };
        self.under_way.remove(place);
        while let Some(earlier) = self.earlier_than(index) {
            self.settle(earlier)?;
        }
        let event = &self.events[index];
        self.apply(event)
            .with_context(|| format!("line {}", event.ended))
    }

    /// Returns a call that ends after this one, but took effect before it.
    fn earlier_than(&mut self, index: usize) -> Option<usize> {
        let (events, call) = (self.events, &self.events[index].call);
        let space = self.threads.get(&events[index].thread)?;
        let is_rival = |&other: &usize| self.threads.get(&events[other].thread) == Some(space);
        let mut rivals = self.under_way.iter().copied().filter(is_rival);
        let makes_way = |&other: &usize| meet(&events[other].call.frees(), &call.takes());
        if let Some(other) = rivals.clone().find(makes_way) {
            return Some(other);
        }

        // A search that finds its place now may not do so after this call, or this one needs it.
        let space = &mut self.spaces[*space].0;
        if rivals.clone().next().is_none()
            || (call.frees().is_empty() && space.agrees(call) != Some(false))
        {
            return None;
        }
        rivals.find(|&other| {
            let place = events[other].call.takes();
            let uses_it = |event: &Event| {
                meet(&place, &event.call.takes()) || meet(&place, &event.call.frees())
            };
            space.agrees(&events[other].call) == Some(true)
                && !events[index.min(other)..other].iter().any(uses_it)
        })
    }

    fn apply(&mut self, event: &Event) -> Result<()> {
        match &event.call {
            Call::Exit => self.leave(event.thread),
            Call::Exec(name) => self.enter_new(event.thread, Space::new(name, self.page)),
            call => {
                let space = *self.threads.get(&event.thread).with_context(|| {
                    format!(
                        "no call in the log made thread {}; trace with -f -e trace=%memory,%process",
                        event.thread
                    )
                })?;
                match *call {
                    Call::Spawn {
                        child,
                        shares: true,
                    } => self.enter(child, space),
                    Call::Spawn { child, .. } => self.enter_new(child, self.spaces[space].0.fork()),
                    _ => self.spaces[space].0.apply(call),
                }
            }
        }
        Ok(())
    }

    fn enter_new(&mut self, thread: u32, space: Space) {
        self.spaces.push((space, 0));
        self.enter(thread, self.spaces.len() - 1);
    }

    fn enter(&mut self, thread: u32, space: usize) {
        self.spaces[space].1 += 1;
        self.leave(thread);
        self.threads.insert(thread, space);
    }

    fn leave(&mut self, thread: u32) {
        if let Some(space) = self.threads.remove(&thread) {
            let (space, threads) = &mut self.spaces[space];
            *threads -= 1;
            if *threads == 0 {
                space.end();
            }
        }
    }
}
