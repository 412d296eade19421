//! Parses JSON within the memory budget.

use serde_json::Value;

use crate::{
    memory,
    wire::json::{Members, members},
};

/// Why the versions cannot be compared at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unreadable {
    Malformed,
    TooLarge,
}

/// What one decision may still parse, in bytes of memory.
pub struct Parser(usize);

impl Default for Parser {
    /// The other half is for the copies that the merge makes.
    fn default() -> Self {
        Self(memory::PARSED / 2)
    }
}

impl Parser {
    /// The wanted members of an object.
    pub fn object(
        &mut self,
        object: &Members,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Value, Unreadable> {
        let wanted = object.iter().filter(|(name, _)| wanted(name));
        wanted
            .map(|(name, raw)| Ok((name.clone(), self.value(raw.get())?)))
            .collect()
    }

    fn value(&mut self, text: &str) -> Result<Value, Unreadable> {
        // serde_json takes a map with this key for a marker of its own, and would change it.
        if text.contains("$serde_json::private") {
            return Err(Unreadable::Malformed);
        }
        self.0 = self
            .0
            .checked_sub(parsed_size(text))
            .ok_or(Unreadable::TooLarge)?;
        // The syntax is checked already, which leaves the limit on depth.
        serde_json::from_str(text).map_err(|_| Unreadable::TooLarge)
    }
}

/// An object, one level deep.
pub fn split(object: &[u8]) -> Result<Members<'_>, Unreadable> {
    members(object).ok_or(Unreadable::Malformed)
}

/// An estimate from above. A map or a list starts with room for a few values, and doubles it as it grows.
fn parsed_size(text: &str) -> usize {
    let (mut size, mut rest) = (text.len(), text.as_bytes());
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'{' | b'[' => size += 400,
            b',' => size += 160,
            b'"' => rest = after_string(rest),
            _ => {}
        }
    }
    size
}

fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[at] == b'"' {
            return &rest[at + 1..];
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    &[]
}
