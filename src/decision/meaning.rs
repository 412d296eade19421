//! Compares JSON texts as the merge would compare their values, without building those values.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::{hash::hash, merge::fingerprint};

/// A hash that is equal for values that the merge takes for the same. None if the text is nested too deeply.
pub fn meaning(text: &str) -> Option<u64> {
    serde_json::from_str(text).ok().map(|Meaning(hash)| hash)
}

struct Meaning(u64);

impl<'de> Deserialize<'de> for Meaning {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Meaning(0))
    }
}

impl Meaning {
    fn of<E>(leaf: impl Into<Value>) -> Result<Self, E> {
        Ok(Self(fingerprint(&leaf.into())))
    }
}

impl<'de> Visitor<'de> for Meaning {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any JSON")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Self::of(())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Self, E> {
        Self::of(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<Self, E> {
        Self::of(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<Self, E> {
        Self::of(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<Self, E> {
        Self::of(value)
    }

    fn visit_str<E>(self, value: &str) -> Result<Self, E> {
        Self::of(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        let mut so_far = hash("list");
        while let Some(Self(item)) = items.next_element()? {
            so_far = hash((so_far, item));
        }
        Ok(Self(so_far))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        let (mut sum, null) = (hash("map"), fingerprint(&Value::Null));
        while let Some((name, Self(value))) = members.next_entry::<String, _>()? {
            if value != null {
                sum = sum.wrapping_add(hash((name, value)));
            }
        }
        Ok(Self(sum))
    }
}
