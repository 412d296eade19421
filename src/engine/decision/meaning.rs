//! Compares JSON texts as the merge would compare their values, without building those values.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

use crate::base::hash::hash;
use crate::engine::merge::{fingerprint, instant};

/// A summary of a JSON value.
#[derive(Default)]
pub struct Meaning {
    /// Equal for values that mean the same.
    pub hash: u64,
    /// Equal only for values that are exactly equal.
    pub exact: u64,
    /// A lower bound on the length of the value's text, however it is spelled.
    pub size: usize,
}

/// None if the text is nested too deeply.
pub fn meaning(text: &str) -> Option<Meaning> {
    serde_json::from_str(text).ok()
}

impl<'de> Deserialize<'de> for Meaning {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self::default())
    }
}

impl Meaning {
    fn of<E>(leaf: impl Into<Value>) -> Result<Self, E> {
        let leaf = leaf.into();
        // A timestamp, like a number, can be spelled in several lengths.
        let text = leaf.as_str().filter(|text| instant(text).is_none());
        Ok(Self {
            hash: fingerprint(&leaf),
            exact: leaf.as_str().map_or_else(|| fingerprint(&leaf), hash),
            size: 1 + text.map_or(0, str::len),
        })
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
        let (mut so_far, mut exact, mut size) = (hash("list"), hash("list"), "[".len());
        while let Some(item) = items.next_element::<Self>()? {
            so_far = hash((so_far, item.hash));
            exact = hash((exact, item.exact));
            size += item.size + ",".len();
        }
        Ok(Self {
            hash: so_far,
            exact,
            size,
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self, A::Error> {
        let (mut sum, mut exact, mut size) = (hash("map"), hash("map"), "{".len());
        while let Some((name, value)) = members.next_entry::<String, Self>()? {
            exact = exact.wrapping_add(hash((&name, value.exact)));
            if value.hash != fingerprint(&Value::Null) {
                size += name.len() + value.size + r#""":,"#.len();
                sum = sum.wrapping_add(hash((name, value.hash)));
            }
        }
        Ok(Self {
            hash: sum,
            exact,
            size,
        })
    }
}
