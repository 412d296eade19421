//! Long lists, which are left as text.
//!
//! Parsed, a list of small entries takes thirty times the memory of its text. The merge looks inside
//! a list only if both sides changed it, so until then a short string stands in for it. Lists that
//! mean the same get the same stand-in.

use std::{collections::HashMap, fmt, sync::LazyLock};

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, value::RawValue};

use crate::{
    hash::hash,
    merge::{fingerprint, is_read_by_name},
    wire::json::after_string,
};

const MIN_BYTES: usize = 2048;
const HASH_DIGITS: usize = 16;

/// Starts each stand-in. It is secret, so no object can hold a string that passes for one.
static PREFIX: LazyLock<String> =
    LazyLock::new(|| format!("{:016x}{:016x}", hash("stand"), hash("in")));

/// The lists that have been replaced, by their stand-ins.
#[derive(Default)]
pub struct LongLists<'a>(HashMap<String, &'a str>);

impl<'a> LongLists<'a> {
    /// The text of a member with stand-ins for its long lists. None if one is nested too deeply.
    ///
    /// Of lists that mean the same, the first is the one that is written out again.
    pub fn fold(&mut self, member: &str, text: &'a str) -> Option<String> {
        let (mut folded, mut name, mut rest) = (String::new(), member, text);
        while let Some(at) = memchr::memchr2(b'"', b'[', rest.as_bytes()) {
            let (before, from) = rest.split_at(at);
            folded.push_str(before);
            if let Some(string) = from.strip_prefix('"') {
                let token;
                (token, rest) = from.split_at(from.len() - after_string(string.as_bytes()).len());
                // Outside lists, the last string before a bracket is the name of its member.
                name = token.trim_matches('"');
                folded.push_str(token);
                continue;
            }
            let list = serde_json::Deserializer::from_str(from)
                .into_iter::<&RawValue>()
                .next()?
                .ok()?
                .get();
            rest = &from[list.len()..];
            if list.len() < MIN_BYTES || is_read_by_name(name) {
                folded.push_str(list);
            } else {
                let Meaning(meaning) = serde_json::from_str(list).ok()?;
                let stand_in = format!("{}{meaning:0HASH_DIGITS$x}", *PREFIX);
                folded.extend(["\"", &stand_in, "\""]);
                self.0.entry(stand_in).or_insert(list);
            }
        }
        folded.push_str(rest);
        Some(folded)
    }

    /// The list that a value stands in for, if it does.
    pub fn behind(&self, value: &Value) -> Option<&'a str> {
        self.0.get(value.as_str()?).copied()
    }

    /// JSON text with each list back in the place of its stand-in.
    pub fn unfold(&self, text: Vec<u8>) -> Vec<u8> {
        if self.0.is_empty() {
            return text;
        }
        let (mut parts, mut copied) = (Vec::new(), 0);
        for start in memchr::memmem::find_iter(&text, PREFIX.as_bytes()) {
            let end = start + PREFIX.len() + HASH_DIGITS;
            let list = text
                .get(start..end)
                .and_then(|stand_in| self.0.get(str::from_utf8(stand_in).ok()?));
            if let Some(list) = list {
                // The quotes go too.
                parts.extend([&text[copied..start - 1], list.as_bytes()]);
                copied = end + 1;
            }
        }
        parts.push(&text[copied..]);
        parts.concat()
    }
}

/// A hash that is equal for values that the merge takes for the same, made without building them.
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
