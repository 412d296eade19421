//! Where two versions differ, and who made it so. Paths only: values may be secret.

use std::{collections::BTreeSet, fmt};

use serde_json::{Value, json};

use super::{
    compare::{entries, members, same},
    keyed::Keyed,
    observations::{condition_type, names_conditions},
};

const MAX_PATHS: usize = 16;
const MAX_WRITERS: usize = 4;
const MAX_NAME: usize = 128;

/// A place in an object. It lives on the stack and becomes text only when there is something to tell.
pub enum Path<'a> {
    Root(&'a str),
    Member(&'a Path<'a>, &'a str),
    Condition(&'a Path<'a>, &'a str),
    /// The key of any other list is data, and is not shown.
    Entry(&'a Path<'a>),
}

impl Path<'_> {
    pub fn name(&self) -> &str {
        match self {
            Self::Root(name) | Self::Member(_, name) => name,
            Self::Condition(..) | Self::Entry(_) => "",
        }
    }

    /// This place in a manager's `fieldsV1`; null if the manager does not own it.
    fn within<'v>(&self, fields: &'v Value) -> &'v Value {
        match self {
            Self::Root(name) => &fields[format!("f:{name}")],
            Self::Member(parent, name) => &parent.within(fields)[format!("f:{name}")],
            Self::Condition(parent, name) => {
                let list = parent.within(fields);
                // The owner of an atomic list has no entries under it.
                if entries(list).next().is_none() {
                    list
                } else {
                    &list[format!("k:{}", json!({ "type": name }))]
                }
            }
            Self::Entry(parent) => parent.within(fields),
        }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root(name) => write!(f, "{name:.MAX_NAME$}"),
            Self::Member(parent, name) => write!(f, "{parent}.{name:.MAX_NAME$}"),
            Self::Condition(parent, name) => write!(f, "{parent}[{name:.MAX_NAME$}]"),
            Self::Entry(parent) => write!(f, "{parent}[]"),
        }
    }
}

/// What each side of a conflict changed against base.
#[derive(Default)]
pub struct Changes {
    pub ours: Vec<String>,
    pub theirs: Vec<String>,
    /// The field managers behind theirs' changes.
    pub writers: Vec<String>,
}

impl Changes {
    pub fn between(base: &Value, ours: &Value, theirs: &Value) -> Self {
        let mut changes = Self::default();
        visit_object(base, ours, false, &mut |path| note(&mut changes.ours, path));

        let mut writers: BTreeSet<_> = wrote_since(base, theirs).collect();
        // Times are in whole seconds, so a quick second write shows only in who owns what changed.
        let by_ownership = writers.is_empty();
        visit_object(base, theirs, true, &mut |path| {
            if by_ownership && changes.theirs.len() < MAX_PATHS {
                writers.extend(
                    managers(theirs)
                        .filter(|entry| !path.within(&entry["fieldsV1"]).is_null())
                        .map(name),
                );
            }
            note(&mut changes.theirs, path);
        });
        changes.writers = writers
            .into_iter()
            .take(MAX_WRITERS)
            .map(|name| format!("{name:.MAX_NAME$}"))
            .collect();
        changes
    }
}

pub fn note(paths: &mut Vec<String>, path: &Path) {
    if paths.len() < MAX_PATHS {
        paths.push(path.to_string());
    }
}

fn managers(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten()
}

fn name(entry: &Value) -> &str {
    entry["manager"].as_str().unwrap_or_default()
}

fn wrote_since<'a>(base: &'a Value, theirs: &'a Value) -> impl Iterator<Item = &'a str> {
    let stamp = |entry: &'a Value| {
        ["manager", "operation", "subresource", "time"].map(|field| entry[field].as_str())
    };
    let before: BTreeSet<_> = managers(base).map(stamp).collect();
    managers(theirs)
        .filter(move |entry| !before.contains(&stamp(entry)))
        .map(name)
}

/// A status write changes no spec, so ours' is not looked at.
fn visit_object(before: &Value, after: &Value, with_spec: bool, changed: &mut dyn FnMut(&Path)) {
    visit(
        &Path::Root("status"),
        &before["status"],
        &after["status"],
        changed,
    );
    let deletion = with_spec.then_some("deletionTimestamp");
    for field in super::metadata::WRITABLE.into_iter().chain(deletion) {
        let path = Path::Member(&Path::Root("metadata"), field);
        visit(
            &path,
            &before["metadata"][field],
            &after["metadata"][field],
            changed,
        );
    }
    for (name, before, after) in
        members(before, after).filter(|(name, ..)| with_spec && super::is_spec(name))
    {
        visit(&Path::Root(name), before, after, changed);
    }
}

fn visit(path: &Path, before: &Value, after: &Value, changed: &mut dyn FnMut(&Path)) {
    if [before, after]
        .iter()
        .all(|side| side.is_object() || side.is_null())
    {
        for (name, before, after) in members(before, after) {
            visit(&Path::Member(path, name), before, after, changed);
        }
    } else if names_conditions(path.name())
        && let Some((before, after)) =
            Keyed::new(before, condition_type).zip(Keyed::new(after, condition_type))
    {
        for (name, ..) in before
            .pairs(&after)
            .filter(|(_, before, after)| !same(before, after))
        {
            changed(&Path::Condition(path, name));
        }
    } else if !same(before, after) {
        changed(path);
    }
}
