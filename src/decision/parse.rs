//! Parses JSON within the memory budget.

use serde_json::Value;

use super::long_lists::LongLists;
use crate::{
    memory,
    merge::{Sides, same},
    wire::json::{Members, after_string, members},
};

/// Why the versions cannot be compared at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unreadable {
    Malformed,
    TooLarge,
}

/// Parses the objects of one decision.
pub struct Parser<'a> {
    /// In bytes of memory.
    room: usize,
    pub lists: LongLists<'a>,
}

impl<'a> Parser<'a> {
    /// It leaves half of the budget for the copies that the merge makes.
    pub fn for_merge() -> Self {
        Self {
            room: memory::PARSED / 2,
            lists: LongLists::default(),
        }
    }

    /// It has room for whatever a merge has made.
    pub fn for_answer() -> Self {
        Self {
            room: memory::PARSED,
            lists: LongLists::default(),
        }
    }

    /// The wanted members of an object, with stand-ins for long lists.
    pub fn object(
        &mut self,
        object: &Members<'a>,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Value, Unreadable> {
        let wanted = object.iter().filter(|(name, _)| wanted(name));
        wanted
            .map(|(name, raw)| {
                // serde_json takes a map with this key for a marker of its own, and would change it.
                if raw.get().contains("$serde_json::private") {
                    return Err(Unreadable::Malformed);
                }
                let folded = self
                    .lists
                    .fold(name, raw.get())
                    .ok_or(Unreadable::TooLarge)?;
                Ok((name.clone(), self.value(&folded)?))
            })
            .collect()
    }

    /// Parses the long lists that both sides changed, since those may merge entry by entry.
    pub fn open_contested(&mut self, sides: Sides<&mut Value>) -> Result<(), Unreadable> {
        let Sides { base, ours, theirs } = sides;
        if let (Value::Object(ours), Value::Object(theirs)) = (&mut *ours, &mut *theirs) {
            for (name, ours) in ours {
                if let Some(theirs) = theirs.get_mut(name) {
                    let absent = &mut Value::Null;
                    self.open_contested(Sides {
                        base: base.get_mut(name).unwrap_or(absent),
                        ours,
                        theirs,
                    })?;
                }
            }
            return Ok(());
        }
        let is_folded = [&*base, ours, theirs]
            .into_iter()
            .any(|side| self.lists.behind(side).is_some());
        if is_folded && !same(base, ours) && !same(base, theirs) {
            for side in [base, ours, theirs] {
                if let Some(list) = self.lists.behind(side) {
                    *side = self.value(list)?;
                }
            }
        }
        Ok(())
    }

    fn value(&mut self, text: &str) -> Result<Value, Unreadable> {
        self.room = self
            .room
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
