//! What a rescue stepped over: the changes of others that are missing from the caller's copy.
//!
//! Only hashes are kept, so a step is small however large the value, and holds no secret.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    compare::{entries, fingerprint, hash, members, same},
    keyed::Keyed,
    observations::gateway_key,
};

/// The parts of an object that the API server stores or ignores as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Section {
    Spec,
    Metadata,
    Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub section: Section,
    place: u64,
    /// Base's value, and the one in the caller's copy. None where they are not known, so that any
    /// but the current one may be it.
    stale: Option<[u64; 2]>,
    current: u64,
}

/// What a copy of the object holds at a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holds {
    Current,
    Stale,
    Other,
}

/// Stands for the value of a list entry whose mere presence is the change.
const PRESENT: u64 = 1;

/// The changes from `base` to `theirs` that live on in `written`.
pub fn stepped_over(base: &Value, theirs: &Value, written: &Value) -> Vec<Step> {
    let mut steps = Vec::new();
    for (section, place, before, after) in sections(base, theirs) {
        find(place, before, after, &mut |place, stale, current| {
            steps.push(Step {
                section,
                place,
                stale: Some([stale; 2]),
                current,
            });
        });
    }
    let written = read(&steps, written);
    steps
        .into_iter()
        .zip(written)
        .filter(|(_, holds)| *holds == Holds::Current)
        .map(|(step, _)| step)
        .collect()
}

/// A controller may have changed the spec in its copy, to fill in defaults, say. A status write
/// does not store that, and a later write of the copy is no less stale for it.
pub fn note_own_spec(steps: &mut [Step], ours: &Value) {
    let held = values(steps, ours);
    for (step, value) in steps.iter_mut().zip(held) {
        if let (Section::Spec, Some([_, own]), false) =
            (step.section, &mut step.stale, value.is_null())
        {
            *own = fingerprint(value);
        }
    }
}

/// For a caller whose old spec is not known: any spec but theirs may be the old one.
pub fn whole_spec(theirs: &Value) -> impl Iterator<Item = Step> {
    sections(theirs, theirs)
        .filter(|(section, ..)| *section == Section::Spec)
        .map(|(section, place, value, _)| Step {
            section,
            place,
            stale: None,
            current: fingerprint(value),
        })
}

/// What `object` holds at each of the steps.
pub fn read(steps: &[Step], object: &Value) -> Vec<Holds> {
    let holds = |(step, value): (&Step, &Value)| {
        let is = |expected: u64| {
            if expected == PRESENT {
                !value.is_null()
            } else {
                fingerprint(value) == expected
            }
        };
        let is_stale = |stale: u64| is(stale) || stale == loosely(value);
        if is(step.current) {
            Holds::Current
        } else if step
            .stale
            .is_none_or(|stale| stale.into_iter().any(is_stale))
        {
            Holds::Stale
        } else {
            Holds::Other
        }
    };
    steps.iter().zip(values(steps, object)).map(holds).collect()
}

fn values<'a>(steps: &[Step], object: &'a Value) -> Vec<&'a Value> {
    let mut found: HashMap<_, _> = steps
        .iter()
        .map(|step| (step.place, &Value::Null))
        .collect();
    for (section, place, value, _) in sections(object, object) {
        if steps.iter().any(|step| step.section == section) {
            gather(place, value, &mut found);
        }
    }
    steps.iter().map(|step| found[&step.place]).collect()
}

fn sections<'a>(
    a: &'a Value,
    b: &'a Value,
) -> impl Iterator<Item = (Section, u64, &'a Value, &'a Value)> {
    let metadata = super::metadata::WRITABLE.map(|field| {
        (
            Section::Metadata,
            hash(("metadata", field)),
            &a["metadata"][field],
            &b["metadata"][field],
        )
    });
    let spec = members(a, b).filter(|(name, ..)| super::is_spec(name));
    [(Section::Status, hash("status"), &a["status"], &b["status"])]
        .into_iter()
        .chain(metadata)
        .chain(spec.map(|(name, a, b)| (Section::Spec, hash(name), a, b)))
}

/// Goes as deep as it can, since a stale copy may hold changes of its own right beside the old value.
fn find(place: u64, before: &Value, after: &Value, step: &mut dyn FnMut(u64, u64, u64)) {
    if same(before, after) {
        return;
    }
    let mut found_below = false;
    let mut below = |place, stale, current| {
        found_below = true;
        step(place, stale, current);
    };
    if [before, after]
        .iter()
        .all(|side| side.is_object() || side.is_null())
    {
        for (name, before, after) in members(before, after) {
            find(hash((place, name)), before, after, &mut below);
        }
    } else if let Some((before, after)) = keyed(before).zip(keyed(after)) {
        for (key, before, after) in before.pairs(&after) {
            let place = hash((place, key));
            match (before.is_null(), after.is_null()) {
                (false, false) => find(place, before, after, &mut below),
                (false, true) => below(place, PRESENT, 0),
                (true, _) => below(place, 0, PRESENT),
            }
        }
    }
    if !found_below {
        step(place, loosely(before), fingerprint(after));
    }
}

fn gather<'a>(place: u64, value: &'a Value, found: &mut HashMap<u64, &'a Value>) {
    if let Some(slot) = found.get_mut(&place) {
        *slot = value;
    }
    for (name, member) in entries(value) {
        gather(hash((place, name)), member, found);
    }
    for item in value.as_array().into_iter().flatten() {
        gather(hash((place, key(item))), item, found);
    }
}

fn keyed(list: &Value) -> Option<Keyed<'_, u64>> {
    Keyed::new(list, |item| (!item.is_null()).then(|| key(item)))
}

fn key(item: &Value) -> u64 {
    identity(item).unwrap_or_else(|| loosely(item))
}

/// What names a list entry through its changes, by the API's conventions.
fn identity(item: &Value) -> Option<u64> {
    let named = || {
        ["uid", "name", "type"]
            .into_iter()
            .find_map(|field| Some(hash((field, item[field].as_str()?))))
    };
    gateway_key(item).map(hash).or_else(named)
}

/// A fingerprint in which zero values, at any depth, are absent: typed clients drop some and add others.
fn loosely(value: &Value) -> u64 {
    match value {
        Value::Array(items) => items
            .iter()
            .fold(0, |so_far, item| hash((so_far, loosely(item)))),
        Value::Object(_) => entries(value)
            .map(|(name, member)| (name, loosely(member)))
            .filter(|(_, member)| *member != 0)
            .fold(0, |so_far, member| so_far.wrapping_add(hash(member))),
        _ if *value == false || *value == "" || value.as_f64() == Some(0.0) => 0,
        _ => fingerprint(value),
    }
}
