//! The merge of the metadata that a client may set. On built-in types `/status` stores it too.

use serde_json::Value;

use super::{
    compare::same,
    findings::Findings,
    keyed::{align, assemble},
    observations::conventional_key,
    parts::Endpoint,
    path::{Path, note},
    sides::Sides,
};

/// The members of `metadata` that a client may change.
pub const WRITABLE: [&str; 5] = [
    "labels",
    "annotations",
    "finalizers",
    "ownerReferences",
    "generateName",
];

/// The metadata of theirs, with the caller's changes. Each label, annotation, finalizer and owner
/// reference is a part of its own.
pub fn merge(objects: Sides<&Value>, endpoint: Endpoint, found: &mut Findings) -> Value {
    let metadata = objects.member("metadata");
    let mut merged: serde_json::Map<_, _> = (metadata.theirs.as_object().into_iter().flatten())
        // The server would store these as sent, and drop the entries of whoever wrote meanwhile.
        .filter(|(name, _)| *name != "managedFields")
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    for field in WRITABLE {
        let (path, sides) = (
            Path::Member(&Path::Root("metadata"), field),
            metadata.member(field),
        );
        let mut part = |path: &Path, sides| part(path, sides, endpoint, found);
        let value = if let Some(value) = sides.uncontested() {
            value.clone()
        } else if matches!(field, "labels" | "annotations") {
            sides.merge_members(|name, entry| part(&Path::Member(&path, name), entry))
        } else if let Some(entries) = align(sides, |entry| conventional_key(field, entry)) {
            assemble(sides, entries.into_iter().map(|entry| part(&path, entry)))
        } else {
            // A list with a repeated key cannot merge entry by entry, so it is one part.
            part(&path, sides)
        };
        if value.is_null() {
            merged.shift_remove(field);
        } else {
            merged.insert(field.into(), value);
        }
    }
    merged.into()
}

/// Whether ours lacks a finalizer that base has.
pub fn removes_finalizer(objects: Sides<&Value>) -> bool {
    let Sides { base, ours, .. } = objects.map(|object| {
        let finalizers = object["metadata"]["finalizers"]
            .as_array()
            .into_iter()
            .flatten();
        finalizers
            .filter_map(Value::as_str)
            .collect::<std::collections::HashSet<_>>()
    });
    !base.is_subset(&ours)
}

fn part(path: &Path, sides: Sides<&Value>, endpoint: Endpoint, found: &mut Findings) -> Value {
    let winner = sides.uncontested().or_else(|| {
        // Many clients send a status with almost no metadata, and do not mean to remove what they
        // leave out.
        if endpoint == Endpoint::Status && sides.ours.is_null() {
            return Some(sides.theirs);
        }
        same(sides.ours, sides.theirs).then(|| {
            note(&mut found.repeats, path);
            sides.theirs
        })
    });
    found.or_collision(path, winner.cloned())
}
