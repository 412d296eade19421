//! The merge of a status, which tells observations from state.

use serde_json::Value;

use super::{
    compare::{entries, equal_but_for, same},
    findings::Findings,
    keyed::{Keyed, align, assemble},
    list_keys::ListKeys,
    observations::{
        condition_type, gateway_key, names_conditions, names_gateway_entries,
        same_beside_conditions, same_gateway_entry, settle_generation,
    },
    parts::{EMPTY, generation},
    path::{Path, note},
    sides::Sides,
    state::{FieldMerge, condition, uncontested},
};

/// A status that theirs changed, merged as far as it can be.
#[derive(Default)]
pub struct StatusMerge {
    pub merged: Value,
    pub found: Findings,
    /// State that theirs changed.
    pub their_state: Vec<String>,
    /// Where theirs reports on a spec that is newer than the caller's.
    pub superseded: Vec<String>,
    ours_changed_state: bool,
}

impl StatusMerge {
    /// Merges the statuses of three whole objects.
    pub fn merge(objects: Sides<&Value>, keys: &ListKeys) -> Self {
        let (mut status, sides) = (Self::default(), objects.member("status").or(&EMPTY));
        status.merged = status.value(&Path::Root("status"), sides, keys.field("status"));
        if let Some(read) = generation(objects.base) {
            status.superseded = status.reports_past(read, sides);
        }
        status
    }

    /// Merges one value of the status. Observations are looked for only under maps that all three
    /// sides have.
    fn value(&mut self, path: &Path, sides: Sides<&Value>, keys: Option<&ListKeys>) -> Value {
        let name = path.name();
        if sides.all(Value::is_object) {
            return sides.merge_members(|name, member| {
                self.value(
                    &Path::Member(path, name),
                    member,
                    keys.and_then(|keys| keys.field(name)),
                )
            });
        }
        if name == "observedGeneration" && sides.all(|side| side.is_number() || side.is_null()) {
            let winner =
                uncontested(&mut self.found, path, sides).or_else(|| settle_generation(sides));
            return self.found.or_collision(path, winner.cloned());
        }
        if names_conditions(name)
            && let Some(merged) = self.conditions(path, sides)
        {
            return merged;
        }
        if names_gateway_entries(name)
            && let Some(merged) = self.gateway_entries(path, sides)
        {
            return merged;
        }
        self.ours_changed_state |= sides.ours_changed();
        if sides.theirs_changed() {
            note(&mut self.their_state, path);
        }
        FieldMerge {
            found: &mut self.found,
            in_spec: false,
        }
        .merge(path, sides, keys)
    }

    fn conditions(&mut self, path: &Path, lists: Sides<&Value>) -> Option<Value> {
        let merged = align(lists, condition_type)?.into_iter().map(|sides| {
            let name = [sides.ours, sides.theirs, sides.base]
                .into_iter()
                .find_map(condition_type);
            condition(
                &mut self.found,
                &Path::Condition(path, name.unwrap_or_default()),
                sides,
            )
        });
        Some(assemble(lists, merged))
    }

    fn gateway_entries(&mut self, path: &Path, lists: Sides<&Value>) -> Option<Value> {
        fn controller(entry: Sides<&Value>) -> Option<&str> {
            [entry.ours, entry.theirs, entry.base]
                .into_iter()
                .find_map(|side| side["controllerName"].as_str())
        }
        let (entries, path) = (align(lists, gateway_key)?, Path::Entry(path));
        let ours_changed = |entry: &Sides<&Value>| !same_gateway_entry(entry.base, entry.ours);
        // Each entry is one controller's, and the entries that ours changes show which the caller is.
        let callers: std::collections::HashSet<_> = entries
            .iter()
            .copied()
            .filter(ours_changed)
            .map(controller)
            .collect();
        let merged = entries.into_iter().map(|entry| {
            let theirs_changed = entry.theirs_changed();
            match (ours_changed(&entry), theirs_changed) {
                (true, true) => self.contested_gateway_entry(&path, entry),
                (true, false) => entry.ours.clone(),
                (false, _) => {
                    if theirs_changed
                        && (callers.is_empty() || callers.contains(&controller(entry)))
                    {
                        note(&mut self.found.only_theirs, &path);
                    }
                    entry.theirs.clone()
                }
            }
        });
        Some(assemble(lists, merged))
    }

    fn contested_gateway_entry(&mut self, path: &Path, sides: Sides<&Value>) -> Value {
        let Sides { base, ours, theirs } = sides;
        if ours.is_null() && theirs.is_null() {
            return Value::Null;
        }
        let rest = if ours.is_null() || theirs.is_null() {
            None
        } else if same_beside_conditions(ours, theirs) || same_beside_conditions(base, ours) {
            Some(theirs)
        } else {
            equal_but_for(base, theirs, |name| name == "conditions").then_some(ours)
        };
        let merged = rest.and_then(|rest| {
            let mut entry = rest.as_object()?.clone();
            let conditions = self.conditions(
                &Path::Member(path, "conditions"),
                sides.member("conditions"),
            )?;
            if conditions.is_null() {
                entry.shift_remove("conditions");
            } else {
                entry.insert("conditions".into(), conditions);
            }
            Some(entry.into())
        });
        self.found.or_collision(path, merged)
    }

    /// Where theirs moved an `observedGeneration` past the generation that the caller read.
    fn reports_past(&self, read: i64, status: Sides<&Value>) -> Vec<String> {
        let Sides { base, theirs, .. } = status;
        let moved_past = |before: &Value, now: &Value| {
            let (before, now) = (&before["observedGeneration"], &now["observedGeneration"]);
            !same(before, now) && now.as_f64().is_some_and(|now| now > read as f64)
        };
        if moved_past(base, theirs) {
            return vec!["status.observedGeneration".into()];
        }
        let mut paths = Vec::new();
        for (name, list) in
            entries(theirs).filter(|(name, _)| self.ours_changed_state && names_conditions(name))
        {
            let before = Keyed::new(&base[name], condition_type).unwrap_or_default();
            let has_moved = |condition: &Value| {
                let before = condition_type(condition).map(|key| before.get(&key));
                moved_past(before.unwrap_or(&Value::Null), condition)
            };
            if list.as_array().into_iter().flatten().any(has_moved) {
                let list = Path::Member(&Path::Root("status"), name);
                note(
                    &mut paths,
                    &Path::Member(&Path::Entry(&list), "observedGeneration"),
                );
            }
        }
        paths
    }
}
