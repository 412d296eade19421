//! Parses several versions of an object side by side, only where they differ, and within the memory budget.

use std::array;

use serde_json::{Map, Value};

use super::{
    meaning::meaning,
    stand_ins::{LARGE, StandIns},
};
use crate::base::memory;
use crate::engine::merge::{Sides, same};
use crate::kube::wire::json::{Members, after_string, members, members_up_to, text};

/// Each level of large maps is one more pass over the text below it, so deeper ones are parsed whole.
const MAX_LEVELS: usize = 6;

// Estimates from above, in bytes of memory. A map or a list starts with room for a few values, and
// doubles it as it grows.
const MAP_OR_LIST: usize = 400;
const VALUE: usize = 160;
const UNPARSED_MEMBER: usize = 100;

/// What one decision may parse. A merge copies that once, and an answer holds it four times over.
const ROOM: usize = memory::PARSED / 4;

/// Why the versions cannot be compared at all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unreadable {
    Malformed,
    TooLarge,
}

/// Parses the objects of one decision.
pub struct Parser<'a> {
    /// In bytes of memory, for parsed values.
    room: usize,
    /// In members, for the maps that are split one level deep at one time.
    room_to_split: usize,
    pub stand_ins: StandIns<'a>,
}

impl<'a> Parser<'a> {
    /// A parser with room for one merge.
    pub fn for_merge() -> Self {
        Self::with_room(ROOM)
    }

    /// A parser for an answer, which reads three versions of what a merge has made.
    pub fn for_answer() -> Self {
        Self::with_room(3 * ROOM)
    }

    fn with_room(room: usize) -> Self {
        Self {
            room,
            room_to_split: (memory::PARSED - room) / UNPARSED_MEMBER,
            stand_ins: StandIns::default(),
        }
    }

    /// The wanted members of each version. What a merge patch names is parsed even if it is the
    /// same in all. What is left as text is written out again as the first version spells it.
    pub fn objects<const N: usize>(
        &mut self,
        versions: [&Members<'a>; N],
        wanted: impl Fn(&str) -> bool,
        patch: &Value,
    ) -> Result<[Value; N], Unreadable> {
        let mut parsed = array::from_fn(|_| Map::new());
        for name in names(versions).filter(|name| wanted(name)) {
            // The merge reads members of the metadata that nobody changed, such as the generation.
            let levels = if name == "metadata" { 0 } else { MAX_LEVELS };
            let texts = texts(versions, name);
            self.member(&mut parsed, name, texts, patch.get(name), levels)?;
        }
        Ok(parsed.map(Value::from))
    }

    /// The wanted members of one object, with every map parsed.
    pub fn object(
        &mut self,
        object: &Members<'a>,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Value, Unreadable> {
        let wanted = object.iter().filter(|(name, _)| wanted(name));
        wanted
            .map(|(name, raw)| Ok((name.clone(), self.whole(name, raw.get())?)))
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
            .any(|side| self.stand_ins.behind(side).is_some());
        if is_folded && !same(base, ours) && base != theirs {
            for side in [base, ours, theirs] {
                self.open(side)?;
            }
        }
        Ok(())
    }

    /// Parses an object's large sets of managed fields, as far as they fit. They show the keys of
    /// its lists, and a list without known keys merges as one value, which is safe.
    pub fn open_managed_fields(&mut self, object: &mut Value) {
        // The merge makes no copy of these.
        self.room += 2 * ROOM;
        let managers = object.pointer_mut("/metadata/managedFields");
        for manager in managers.and_then(Value::as_array_mut).into_iter().flatten() {
            let _ = manager.get_mut("fieldsV1").map(|fields| self.open(fields));
        }
    }

    /// Adds one member to the map of each version that has it.
    fn member<const N: usize>(
        &mut self,
        maps: &mut [Map<String, Value>; N],
        name: &str,
        texts: [Option<&'a str>; N],
        patch: Option<&Value>,
        levels: usize,
    ) -> Result<(), Unreadable> {
        self.charge(N * (VALUE + name.len()))?;
        let are_large_maps = texts.iter().flatten().any(|text| text.len() >= LARGE)
            && (texts.iter()).all(|text| text.is_some_and(|text| text.starts_with('{')));
        if levels > 0 && are_large_maps && patch.is_none_or(Value::is_object) {
            let inner = self.large_maps(texts.map(Option::unwrap_or_default), patch, levels - 1)?;
            for (map, inner) in maps.iter_mut().zip(inner) {
                map.insert(name.into(), inner.into());
            }
            return Ok(());
        }
        for (map, text) in maps.iter_mut().zip(texts) {
            if let Some(text) = text {
                map.insert(name.into(), self.whole(name, text)?);
            }
        }
        Ok(())
    }

    /// Each version of a map, with one stand-in for all the members that are the same in all of them.
    fn large_maps<const N: usize>(
        &mut self,
        maps: [&'a str; N],
        patch: Option<&Value>,
        levels: usize,
    ) -> Result<[Map<String, Value>; N], Unreadable> {
        let room_to_split = self.room_to_split;
        let mut split: [Members; N] = array::from_fn(|_| Members::new());
        for (members, map) in split.iter_mut().zip(maps) {
            *members =
                members_up_to(map.as_bytes(), self.room_to_split).ok_or(Unreadable::TooLarge)?;
            self.room_to_split -= members.len();
        }
        let (mut parsed, mut common) = (array::from_fn(|_| Map::new()), String::new());
        for name in names(split.each_ref()) {
            let texts = texts(split.each_ref(), name);
            let patch = patch.and_then(|patch| patch.get(name));
            match unchanged(texts).filter(|_| patch.is_none()) {
                Some(text) => {
                    let comma = if common.is_empty() { "" } else { "," };
                    common.extend([comma, &Value::from(name).to_string(), ":", text]);
                }
                None => self.member(&mut parsed, name, texts, patch, levels)?,
            }
        }
        if !common.is_empty() {
            let (name, value) = self.stand_ins.bundle(common);
            for map in &mut parsed {
                map.insert(name.clone(), value.clone());
            }
        }
        self.room_to_split = room_to_split;
        Ok(parsed)
    }

    fn whole(&mut self, name: &str, text: &'a str) -> Result<Value, Unreadable> {
        if text.len() < LARGE {
            return self.value(text);
        }
        let folded = self.stand_ins.fold(name, text);
        self.value(&folded.ok_or(Unreadable::TooLarge)?)
    }

    fn open(&mut self, value: &mut Value) -> Result<(), Unreadable> {
        if let Some(text) = self.stand_ins.behind(value) {
            *value = self.value(text)?;
        }
        Ok(())
    }

    fn value(&mut self, text: &str) -> Result<Value, Unreadable> {
        // serde_json takes a map with this key for a marker of its own, and would change it.
        if text.contains("$serde_json::private") {
            return Err(Unreadable::Malformed);
        }
        self.charge(parsed_size(text))?;
        // The syntax is checked already, which leaves the limit on depth.
        serde_json::from_str(text).map_err(|_| Unreadable::TooLarge)
    }

    fn charge(&mut self, size: usize) -> Result<(), Unreadable> {
        self.room = self.room.checked_sub(size).ok_or(Unreadable::TooLarge)?;
        Ok(())
    }
}

/// An object, one level deep.
pub fn split(object: &[u8]) -> Result<Members<'_>, Unreadable> {
    members(object).ok_or(Unreadable::Malformed)
}

/// Each name in any of the maps, once.
fn names<'m, const N: usize>(maps: [&'m Members; N]) -> impl Iterator<Item = &'m str> {
    (0..N).flat_map(move |at| {
        let is_new = move |name: &&str| !maps[..at].iter().any(|map| map.contains_key(*name));
        maps[at].keys().map(String::as_str).filter(is_new)
    })
}

fn texts<'a, const N: usize>(maps: [&Members<'a>; N], name: &str) -> [Option<&'a str>; N] {
    maps.map(|map| text(map, name))
}

/// The first text, if every version has one and they are equal. Of three versions the first is
/// ours, which need only mean the same. Large ones must be spelled the same, since they are
/// compared piece by piece otherwise.
fn unchanged<const N: usize>(texts: [Option<&str>; N]) -> Option<&str> {
    let (first, last) = ((*texts.first()?)?, (*texts.last()?)?);
    let is_same = |at: usize, text: &str| {
        text == last
            || text.len().max(last.len()) < LARGE
                && (meaning(text).zip(meaning(last))).is_some_and(|(a, b)| {
                    a.exact == b.exact || N == 3 && at == 0 && a.hash == b.hash
                })
    };
    (texts.iter().enumerate())
        .all(|(at, text)| text.is_some_and(|text| is_same(at, text)))
        .then_some(first)
}

fn parsed_size(text: &str) -> usize {
    let (mut size, mut rest) = (text.len(), text.as_bytes());
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        match byte {
            b'{' | b'[' => size += MAP_OR_LIST,
            b',' => size += VALUE,
            b'"' => rest = after_string(rest),
            _ => {}
        }
    }
    size
}
