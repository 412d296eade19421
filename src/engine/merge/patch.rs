//! JSON merge patches (RFC 7386).

use serde_json::{Map, Value};

use super::{
    compare::{entries, members},
    keyed::align,
    list_keys::ListKeys,
    observations::conventional_key,
    path::{Path, note},
    sides::Sides,
};

/// Applies a patch.
pub fn apply(target: &mut Value, patch: &Value) {
    let Some(patch) = patch.as_object() else {
        return target.clone_from(patch);
    };
    let mut map = match target.take() {
        Value::Object(map) => map,
        _ => Map::new(),
    };
    for (name, value) in patch {
        if value.is_null() {
            map.swap_remove(name);
        } else {
            apply(map.entry(name).or_insert(Value::Null), value);
        }
    }
    *target = map.into();
}

/// The patch that turns one value into another. None if they are equal.
pub fn between(before: &Value, after: &Value) -> Option<Value> {
    if !(before.is_object() && after.is_object()) {
        return (before != after).then(|| after.clone());
    }
    let changed: Map<_, _> = members(before, after)
        .filter_map(|(name, before, after)| Some((name.to_owned(), between(before, after)?)))
        .collect();
    (!changed.is_empty()).then(|| changed.into())
}

/// Notes each field that a patch sets to base's value and that theirs changed. The merge sees no
/// change of ours there, but the caller has asked for that value by name.
pub(super) fn note_restated(
    paths: &mut Vec<String>,
    path: &Path,
    patch: &Value,
    sides: Sides<&Value>,
    keys: Option<&ListKeys>,
) {
    if patch.is_object() {
        for (name, patch) in entries(patch) {
            let keys = keys.and_then(|keys| keys.field(name));
            note_restated(
                paths,
                &Path::Member(path, name),
                patch,
                sides.member(name),
                keys,
            );
        }
        return;
    }
    // A patch must restate a whole list to change one entry, so the other entries ask for nothing.
    let is_keyed = || {
        patch.is_array()
            && (align(sides, |entry| conventional_key(path.name(), entry)).is_some()
                || keys.is_some_and(|keys| align(sides, |entry| keys.key_of(entry)).is_some()))
    };
    if sides.theirs_changed() && !sides.ours_changed() && !is_keyed() {
        note(paths, path);
    }
}
