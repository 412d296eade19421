//! The unseen change: each place at which theirs differs from base, with what is stored there.
//!
//! It is kept as hashes, so it can be written to disk, and is read from text, so a large object is
//! never parsed whole. It compares as the merge does: theirs exactly, and a caller's body by meaning.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::meaning::meaning;
use crate::base::{body::SMALL, hash::hash};
use crate::engine::merge::{WRITABLE, conventional_key, is_read_by_name, is_spec};
use crate::kube::wire::json::members;

/// A map with more changed places below it, or at a greater depth, counts as one value. That can
/// only refuse more.
const MAX_PLACES: usize = 128;
const MAX_DEPTH: usize = 16;

/// A value's JSON text. None if it is absent.
type Text<'a> = Option<&'a str>;
/// The members of a map or the entries of a list, by the hash of their name or key.
type Children<'a> = BTreeMap<u64, (String, &'a str)>;
type ChangeTree = BTreeMap<u64, Change>;

/// The changed places of one object, by the hashes of its top-level members.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Unseen(ChangeTree);

/// A choice among the parts of an object, such as those that the server takes from a request.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parts {
    pub metadata: bool,
    pub spec: bool,
    pub status: bool,
}

/// What a body says about the places that it names and those that it leaves out.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// What it leaves out is removed.
    Whole,
    /// What it leaves out stays.
    Patch,
    /// As a patch, but whatever it names counts as overwritten, even with the same value.
    BlindPatch,
}

/// A place that has changed, or a map or list that holds such places.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Change {
    /// The meaning of what is stored here.
    #[serde(rename = "v")]
    Value(u64),
    /// The exact value, where theirs changed only the spelling.
    #[serde(rename = "x")]
    Spelling(u64),
    #[serde(rename = "m")]
    Members(ChangeTree),
    #[serde(rename = "e")]
    Entries(ChangeTree),
}

impl Unseen {
    /// What theirs changed, with the values of the merged object. Without a base, all of the spec
    /// and of the writable metadata counts.
    pub fn between(base: Option<&str>, theirs: &str, merged: &str) -> Option<Self> {
        let top = |object| members_of(Some(object));
        let [known, theirs, merged] = [top(base.unwrap_or("{}"))?, top(theirs)?, top(merged)?];
        // No field of an object is this number, so each one differs from it as a whole.
        let read = |name, object| base.map_or(Some("0"), |_| get(object, name));
        let mut places = ChangeTree::new();
        for (name, _) in known.values().chain(theirs.values()) {
            if is_spec(name) || name == "status" && base.is_some() {
                let texts = [read(name, &known), get(&theirs, name), get(&merged, name)];
                places.extend(Change::between(name, texts, 0).map(|place| (hash(name), place)));
            }
        }
        let metadata = |object| members_of(get(object, "metadata"));
        let [known, theirs, merged] = [metadata(&known)?, metadata(&theirs)?, metadata(&merged)?];
        let mut fields = ChangeTree::new();
        for name in WRITABLE {
            let texts = [read(name, &known), get(&theirs, name), get(&merged, name)];
            fields.extend(Change::between(name, texts, 0).map(|place| (hash(name), place)));
        }
        if !fields.is_empty() {
            places.insert(hash("metadata"), Change::Members(fields));
        }
        Some(Self(places))
    }

    /// Drops the places to which the caller's own body gave the stored value, in these parts.
    pub fn forget_what_was_sent(&mut self, body: &str, parts: Parts) {
        let mut sent = self.after(body, Reading::Whole, parts).0;
        // To leave a field out does not show that the caller knows of its removal.
        remove(&mut sent, &self.after("{}", Reading::Whole, parts).0);
        remove(&mut self.0, &sent);
    }

    /// Adds each finalizer of the merged object, if the spec or the status has changed. There may
    /// then be more to clean up than the caller knows of.
    pub fn guard_finalizers(&mut self, merged: &str) -> Option<()> {
        if self.0.keys().any(|key| *key != hash("metadata")) {
            let metadata = members_of(get(&members_of(Some(merged))?, "metadata"))?;
            let (name, all) = ("finalizers", get(&metadata, "finalizers"));
            if let Some(all) = Change::between(name, [None, all, all], 0) {
                let metadata = Change::Members([(hash(name), all)].into());
                add(&mut self.0, &[(hash("metadata"), metadata)].into());
            }
        }
        Some(())
    }

    /// What is left of the change after a write of these parts.
    pub fn after(&self, body: &str, reading: Reading, parts: Parts) -> Self {
        let is_written = |(key, _): &(u64, Change)| parts.include(*key);
        let (written, mut left): (ChangeTree, ChangeTree) =
            self.0.clone().into_iter().partition(is_written);
        if let Some(Change::Members(kept)) = Change::Members(written).after("", Some(body), reading)
        {
            left.extend(kept);
        }
        Self(left)
    }

    /// The parts in which a whole object lacks some of the change.
    pub fn lacking_in(&self, object: &str) -> Parts {
        let lacks = |metadata, spec, status| {
            self.after(
                object,
                Reading::Whole,
                Parts {
                    metadata,
                    spec,
                    status,
                },
            ) != *self
        };
        Parts {
            metadata: lacks(true, false, false),
            spec: lacks(false, true, false),
            status: lacks(false, false, true),
        }
    }

    /// Whether it has a place in one of these parts.
    pub fn touches(&self, parts: Parts) -> bool {
        self.0.keys().any(|key| parts.include(*key))
    }

    /// Adds the places of an earlier change.
    pub fn add(&mut self, earlier: &Self) {
        add(&mut self.0, &earlier.0);
    }
}

impl Parts {
    /// Combines two choices part by part.
    pub(super) fn with(self, other: Self, combine: impl Fn(bool, bool) -> bool) -> Self {
        Self {
            metadata: combine(self.metadata, other.metadata),
            spec: combine(self.spec, other.spec),
            status: combine(self.status, other.status),
        }
    }

    fn include(self, member: u64) -> bool {
        match member {
            _ if member == hash("metadata") => self.metadata,
            _ if member == hash("status") => self.status,
            _ => self.spec,
        }
    }
}

impl Change {
    /// None if base and theirs are equal here. The texts are of base, theirs and the merged object.
    fn between(name: &str, texts: [Text; 3], depth: usize) -> Option<Self> {
        let [base, theirs, merged] = texts;
        if base == theirs {
            return None;
        }
        let members = || changed_children(texts.map(members_of), depth).map(Self::Members);
        let entries = || {
            changed_children(texts.map(|list| entries_of(name, list)), MAX_DEPTH).map(Self::Entries)
        };
        let below = (depth < MAX_DEPTH).then(|| members().or_else(entries));
        below.flatten().or_else(|| {
            let [(meant, spelled), (means, spells), stored] = [base, theirs, merged].map(summary);
            (spelled != spells).then_some(match meant == means {
                true => Self::Spelling(stored.1),
                false => Self::Value(stored.0),
            })
        })
    }

    /// What is left of this place after it is written with a value. None if nothing is.
    fn after(&self, name: &str, written: Text, reading: Reading) -> Option<Self> {
        match self {
            Self::Value(_) | Self::Spelling(_) if reading == Reading::BlindPatch => None,
            Self::Value(stored) => (summary(written).0 == *stored).then(|| self.clone()),
            Self::Spelling(stored) => (summary(written).1 == *stored).then(|| self.clone()),
            Self::Members(places) => {
                let members = members_of(written)?;
                // A directive of a strategic merge patch can remove what the patch does not name.
                let replaces = written.is_none_or(|text| text == "null")
                    || members.values().any(|(name, _)| name.starts_with('$'));
                let reading = if replaces { Reading::Whole } else { reading };
                kept_children(places, &members, reading).map(Self::Members)
            }
            Self::Entries(places) => {
                kept_children(places, &entries_of(name, written)?, Reading::Whole)
                    .map(Self::Entries)
            }
        }
    }

    fn count(&self) -> usize {
        match self {
            Self::Members(places) | Self::Entries(places) => places.values().map(Self::count).sum(),
            _ => 1,
        }
    }
}

/// None if the values have no children, if none of those changed, or if too many did.
fn changed_children(sides: [Option<Children>; 3], depth: usize) -> Option<ChangeTree> {
    let [base, theirs, merged] = sides;
    let [base, theirs, merged] = [base?, theirs?, merged?];
    let removed = base.iter().filter(|(key, _)| !theirs.contains_key(key));
    let (mut places, mut count) = (ChangeTree::new(), 0);
    for (key, (name, _)) in theirs.iter().chain(removed) {
        let texts = [&base, &theirs, &merged].map(|side| side.get(key).map(|(_, text)| *text));
        if let Some(place) = Change::between(name, texts, depth + 1) {
            count += place.count();
            if count > MAX_PLACES {
                return None;
            }
            places.insert(*key, place);
        }
    }
    (count > 0).then_some(places)
}

fn kept_children(places: &ChangeTree, written: &Children, reading: Reading) -> Option<ChangeTree> {
    let kept = |(key, place): (&u64, &Change)| {
        let left = match written.get(key) {
            Some((name, text)) => place.after(name, Some(text), reading),
            None if reading == Reading::Whole => place.after("", None, reading),
            None => Some(place.clone()),
        };
        Some((*key, left?))
    };
    Some(places.iter().filter_map(kept).collect::<ChangeTree>()).filter(|kept| !kept.is_empty())
}

fn add(places: &mut ChangeTree, earlier: &ChangeTree) {
    use Change::*;
    for (key, earlier) in earlier {
        match (
            places.entry(*key).or_insert_with(|| earlier.clone()),
            earlier,
        ) {
            (Members(places), Members(earlier)) | (Entries(places), Entries(earlier)) => {
                add(places, earlier)
            }
            // The earlier place covers more. Its value is out of date, which can only refuse more.
            (place @ (Members(_) | Entries(_)), _) => place.clone_from(earlier),
            _ => {}
        }
    }
}

fn remove(places: &mut ChangeTree, others: &ChangeTree) {
    use Change::*;
    places.retain(|key, place| match (place, others.get(key)) {
        (Members(places) | Entries(places), Some(Members(others) | Entries(others))) => {
            remove(places, others);
            !places.is_empty()
        }
        (_, other) => other.is_none(),
    });
}

/// The hashes of a value's meaning and of its spelling.
fn summary(text: Text) -> (u64, u64) {
    let (means, exact) = match meaning(text.unwrap_or("null")) {
        Some(meaning) => (meaning.hash, meaning.exact),
        None => (hash(text), hash(text)),
    };
    (means, hash((text.is_some(), exact)))
}

fn get<'a>(members: &Children<'a>, name: &str) -> Text<'a> {
    members.get(&hash(name)).map(|(_, text)| *text)
}

/// None for what is neither a map nor absent.
fn members_of(map: Text<'_>) -> Option<Children<'_>> {
    let members = members(map.filter(|map| *map != "null").unwrap_or("{}").as_bytes())?;
    let by_hash = (members.into_iter()).map(|(name, raw)| (hash(&name), (name, raw.get())));
    Some(by_hash.collect())
}

/// None unless Kubernetes' conventions give each entry a key of its own.
fn entries_of<'a>(name: &str, list: Text<'a>) -> Option<Children<'a>> {
    let Some(list) = list.filter(|list| *list != "null") else {
        return Some(Children::new());
    };
    (is_read_by_name(name) && list.len() <= SMALL).then_some(())?;
    let entries: Vec<&RawValue> = serde_json::from_str(list).ok()?;
    let keyed = entries.iter().map(|entry| {
        let key = conventional_key(name, &serde_json::from_str(entry.get()).ok()?)?;
        Some((key, (String::new(), entry.get())))
    });
    let keyed: Children = keyed.collect::<Option<_>>()?;
    (keyed.len() == entries.len()).then_some(keyed)
}
