//! The three-way merge of a status. It merges all that it can and notes what it meets on the way;
//! each strategy then draws its own line through those findings.
//!
//! Null stands for an absent value throughout.

use serde_json::{Map, Value};

use super::{
    compare::{entries, members, same},
    diff::{Path, note},
    keyed::{align, assemble},
    list_keys::ListKeys,
    observations::{
        condition_type, ends_with_any_case, gateway_key, names_conditions, same_beside_conditions,
        same_gateway_entry, settle_condition, settle_generation,
    },
};

#[derive(Clone, Copy)]
pub struct Sides<T> {
    pub base: T,
    pub ours: T,
    pub theirs: T,
}

impl<T> Sides<T> {
    pub fn map<U>(self, f: impl Fn(T) -> U) -> Sides<U> {
        Sides {
            base: f(self.base),
            ours: f(self.ours),
            theirs: f(self.theirs),
        }
    }
}

impl<'a> Sides<&'a Value> {
    pub fn member(self, name: &str) -> Self {
        self.map(|side| &side[name])
    }

    pub fn ours_changed(self) -> bool {
        !same(self.base, self.ours)
    }

    pub fn theirs_changed(self) -> bool {
        !same(self.base, self.theirs)
    }

    /// The value, unless both sides changed it.
    pub fn uncontested(self) -> Option<&'a Value> {
        if !self.theirs_changed() {
            Some(self.ours)
        } else {
            (!self.ours_changed()).then_some(self.theirs)
        }
    }

    /// Merges three maps member by member.
    pub fn merge_members(self, mut merge: impl FnMut(&str, Self) -> Value) -> Value {
        let in_neither =
            |name: &&str| self.ours.get(name).is_none() && self.theirs.get(name).is_none();
        let removed_by_both = entries(self.base).map(|(name, _)| name).filter(in_neither);
        let mut merged = Map::new();
        for name in members(self.theirs, self.ours)
            .map(|(name, ..)| name)
            .chain(removed_by_both)
        {
            let value = merge(name, self.member(name));
            // A null that a side spelled out is kept, as a nullable field stores it.
            if !value.is_null()
                || [self.ours, self.theirs]
                    .iter()
                    .any(|side| side.get(name) == Some(&Value::Null))
            {
                merged.insert(name.into(), value);
            }
        }
        merged.into()
    }

    fn all(self, test: impl Fn(&Value) -> bool) -> bool {
        test(self.base) && test(self.ours) && test(self.theirs)
    }
}

#[derive(Default)]
pub struct Findings {
    pub ours_changed_state: bool,
    /// State that theirs changed.
    pub their_state: Vec<String>,
    /// What both sides changed, in ways that do not fit together.
    pub collisions: Vec<String>,
    /// Observations that only theirs changed, whose old value ours may mean.
    pub only_theirs: Vec<String>,
}

pub fn merge(status: Sides<&Value>, keys: &ListKeys) -> (Value, Findings) {
    let mut found = Findings::default();
    let merged = found.value(&Path::Root("status"), status, Some(keys));
    (merged, found)
}

impl Findings {
    /// A value under maps that all three sides have, where observations can be.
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
            return self.observation(path, sides, settle_generation);
        }
        if names_conditions(name)
            && let Some(merged) = self.conditions(path, sides)
        {
            return merged;
        }
        if matches!(name, "parents" | "ancestors")
            && let Some(entries) = align(sides, gateway_key)
        {
            return assemble(
                sides,
                entries
                    .into_iter()
                    .map(|entry| self.gateway_entry(&Path::Entry(path), entry)),
            );
        }
        self.ours_changed_state |= sides.ours_changed();
        if sides.theirs_changed() {
            note(&mut self.their_state, path);
        }
        self.state(path, sides, keys)
    }

    fn conditions(&mut self, path: &Path, lists: Sides<&Value>) -> Option<Value> {
        let merged = align(lists, condition_type)?.into_iter().map(|condition| {
            let name = condition_type(condition.ours)
                .or(condition_type(condition.theirs))
                .unwrap_or_default();
            self.observation(&Path::Condition(path, name), condition, settle_condition)
        });
        Some(assemble(lists, merged))
    }

    fn observation(
        &mut self,
        path: &Path,
        sides: Sides<&Value>,
        settle: fn(Sides<&Value>) -> Option<&Value>,
    ) -> Value {
        if sides.theirs_changed() && !sides.ours_changed() {
            note(&mut self.only_theirs, path);
        }
        self.or_collision(path, sides.uncontested().or_else(|| settle(sides)).cloned())
    }

    /// Each entry is one controller's, so one that ours left alone says nothing of what ours means.
    fn gateway_entry(&mut self, path: &Path, sides: Sides<&Value>) -> Value {
        let Sides { base, ours, theirs } = sides;
        if same_gateway_entry(base, ours) {
            return theirs.clone();
        }
        if same_gateway_entry(base, theirs) {
            return ours.clone();
        }
        let rest = if ours.is_null() || theirs.is_null() {
            None
        } else if same_beside_conditions(ours, theirs) || same_beside_conditions(base, ours) {
            Some(theirs)
        } else {
            same_beside_conditions(base, theirs).then_some(ours)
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
        self.or_collision(path, merged)
    }

    fn state(&mut self, path: &Path, sides: Sides<&Value>, keys: Option<&ListKeys>) -> Value {
        let Sides { base, ours, theirs } = sides;
        if let Some(value) = sides.uncontested() {
            return value.clone();
        }
        if same(ours, theirs) || ends_with_any_case(path.name(), "transitionTime") {
            return theirs.clone();
        }
        if ours.is_object() && theirs.is_object() && (base.is_object() || base.is_null()) {
            return sides.merge_members(|name, member| {
                self.state(
                    &Path::Member(path, name),
                    member,
                    keys.and_then(|keys| keys.field(name)),
                )
            });
        }
        let merged = keys
            .and_then(|keys| align(sides, |entry| keys.key_of(entry)))
            .map(|entries| {
                let entry_path = Path::Entry(path);
                let merged = entries.into_iter().map(|entry| {
                    if names_conditions(path.name()) {
                        // Wherever it stands, half of one condition and half of another is nobody's.
                        self.or_collision(
                            &entry_path,
                            entry
                                .uncontested()
                                .or_else(|| settle_condition(entry))
                                .cloned(),
                        )
                    } else {
                        self.state(&entry_path, entry, keys)
                    }
                });
                assemble(sides, merged)
            });
        self.or_collision(path, merged)
    }

    fn or_collision(&mut self, path: &Path, merged: Option<Value>) -> Value {
        merged.unwrap_or_else(|| {
            note(&mut self.collisions, path);
            Value::Null
        })
    }
}
