//! The field-by-field merge, for the state in a status and for a spec.

use serde_json::Value;

use super::{
    compare::same,
    findings::Findings,
    keyed::{align, assemble, keeps_order},
    list_keys::ListKeys,
    observations::{ends_with_any_case, is_newer_condition, names_conditions, same_condition},
    path::{MAX_DEPTH, Path, note},
    sides::Sides,
};

/// One field-by-field merge.
pub struct FieldMerge<'a> {
    pub found: &'a mut Findings,
    /// A spec has no conditions or transition times, and the order of its lists has a meaning.
    pub in_spec: bool,
}

impl FieldMerge<'_> {
    /// The merged value. Where that is not possible, the findings say so.
    pub fn merge(&mut self, path: &Path, sides: Sides<&Value>, keys: Option<&ListKeys>) -> Value {
        let Sides { base, ours, theirs } = sides;
        if let Some(value) = uncontested(self.found, path, sides) {
            return value.clone();
        }
        if same(ours, theirs) || !self.in_spec && ends_with_any_case(path.name(), "transitionTime")
        {
            note(&mut self.found.equal_fields, path);
            return theirs.clone();
        }
        if path.depth() >= MAX_DEPTH {
            return self.found.or_collision(path, None);
        }
        if ours.is_object() && theirs.is_object() && (base.is_object() || base.is_null()) {
            return sides.merge_members(|name, member| {
                self.merge(
                    &Path::Member(path, name),
                    member,
                    keys.and_then(|keys| keys.field(name)),
                )
            });
        }
        let merged = keys.and_then(|keys| self.list(path, sides, keys));
        self.found.or_collision(path, merged)
    }

    fn list(&mut self, path: &Path, lists: Sides<&Value>, keys: &ListKeys) -> Option<Value> {
        let key = |entry: &Value| keys.key_of(entry);
        let (entry_path, in_spec) = (Path::Entry(path), self.in_spec);
        let entries = align(lists, key)?.into_iter().map(|entry| {
            if !in_spec && names_conditions(path.name()) {
                condition(self.found, &entry_path, entry)
            } else {
                self.merge(&entry_path, entry, Some(keys))
            }
        });
        let merged = assemble(lists, entries);
        (!in_spec || keeps_order(&merged, lists.ours, key)).then_some(merged)
    }
}

/// Merges one condition as a unit. Fields from two writers would give a condition that neither wrote.
pub fn condition(found: &mut Findings, path: &Path, sides: Sides<&Value>) -> Value {
    let Sides { ours, theirs, .. } = sides;
    let winner = uncontested(found, path, sides).or_else(|| {
        if same_condition(ours, theirs) {
            note(&mut found.repeats, path);
            return Some(theirs);
        }
        is_newer_condition(ours, theirs).then_some(ours)
    });
    found.or_collision(path, winner.cloned())
}

/// The value, unless both sides changed it.
pub fn uncontested<'a>(
    found: &mut Findings,
    path: &Path,
    sides: Sides<&'a Value>,
) -> Option<&'a Value> {
    if !sides.theirs_changed() {
        return Some(sides.ours);
    }
    (!sides.ours_changed()).then(|| {
        note(&mut found.only_theirs, path);
        sides.theirs
    })
}
