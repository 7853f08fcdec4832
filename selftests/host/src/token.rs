// SPDX-License-Identifier: GPL-2.0

//! A value that keeps a ledger of its owners, so that a leak or a second drop shows.

use crate::model::Sample;
use maple_rs::tree::{Env, RcuValue, Share, Value};
use std::{cell::RefCell, collections::BTreeMap, mem::ManuallyDrop};

thread_local! {
    static OWNERS: RefCell<BTreeMap<u64, usize>> = RefCell::default();
}

/// Its word is its number, so small numbers try every tag that a word can have, and zero.
#[derive(Debug)]
pub struct Token(u64);

impl Token {
    /// Asserts that the tokens of this thread are these, one for each time a number comes.
    pub fn assert_owned(numbers: impl Iterator<Item = u64>) {
        let mut expected = BTreeMap::new();
        numbers.for_each(|number| *expected.entry(number).or_default() += 1);
        OWNERS.with_borrow(|owners| assert_eq!(*owners, expected, "values and their owners"));
    }
}

impl Sample for Token {
    fn new(number: u64) -> Self {
        OWNERS.with_borrow_mut(|owners| *owners.entry(number).or_default() += 1);
        Self(number)
    }

    fn number(&self) -> u64 {
        self.0
    }

    fn lent(number: u64) -> u64 {
        number
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        let known = OWNERS.with_borrow_mut(|owners| match owners.remove(&self.0) {
            Some(count @ 2..) => owners.insert(self.0, count - 1).is_none(),
            count => count.is_some(),
        });
        assert!(
            known || std::thread::panicking(),
            "value {} is dropped twice",
            self.0
        );
    }
}

// SAFETY: A token owns no memory.
unsafe impl Value for Token {
    type Ref<'a> = u64;
    type Mut<'a> = u64;

    fn into_word(self) -> u64 {
        ManuallyDrop::new(self).0
    }

    unsafe fn from_word(word: u64) -> Self {
        Self(word)
    }

    unsafe fn borrow<'a>(word: u64) -> Self::Ref<'a> {
        word
    }

    unsafe fn borrow_mut<'a>(word: u64) -> Self::Mut<'a> {
        word
    }
}

impl Share for Token {
    fn share(number: u64) -> Self {
        let owned = OWNERS.with_borrow(|owners| owners.contains_key(&number));
        assert!(owned, "value {number} is shared after it was dropped");
        Self::new(number)
    }
}

// SAFETY: Readers get a copy of the number.
unsafe impl<E: Env> RcuValue<E> for Token {}
