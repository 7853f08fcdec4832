// SPDX-License-Identifier: GPL-2.0

//! A map as a sequence of `((first, last), value)`.

#![forbid(unsafe_code)]

use super::RangeMap;
use core::fmt;
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};
use serde::ser::{Serialize, SerializeSeq, Serializer};

impl<V: Serialize> Serialize for RangeMap<V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut sequence = serializer.serialize_seq(Some(self.len()))?;
        for (range, value) in self {
            sequence.serialize_element(&(range.into_inner(), value))?;
        }
        sequence.end()
    }
}

/// A later range overwrites an earlier one, and a reversed one is an error. The map joins nothing.
impl<'de, V: Deserialize<'de> + Clone> Deserialize<'de> for RangeMap<V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Filling(Self::new()))
    }
}

struct Filling<V>(RangeMap<V>);

impl<'de, V: Deserialize<'de> + Clone> Visitor<'de> for Filling<V> {
    type Value = RangeMap<V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence of ((first, last), value)")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<RangeMap<V>, A::Error> {
        while let Some(((first, last), value)) = entries.next_element::<((u64, u64), V)>()? {
            if first > last {
                let cause = format_args!("the range {first}..={last} is reversed");
                return Err(A::Error::custom(cause));
            }
            self.0.insert(first..=last, value);
        }
        Ok(self.0)
    }
}
