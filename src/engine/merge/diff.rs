//! Where two versions differ, and who made it so. Paths only: values may be secret.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    case::Case,
    compare::{members, same},
    keyed::Keyed,
    managers::{owners, stamped_between},
    metadata::WRITABLE,
    observations::{condition_type, names_conditions},
    parts::{Endpoint, is_spec},
    path::{MAX_NAME, MAX_PATHS, Path, note},
    sides::Sides,
};

const MAX_WRITERS: usize = 4;

/// Is called with each path at which two versions differ.
type Visitor<'a> = &'a mut dyn FnMut(&Path);

/// What each side of a conflict changed against base.
#[derive(Clone, Default)]
pub struct Changes {
    pub ours: Vec<String>,
    pub theirs: Vec<String>,
    /// The field managers that made the changes in theirs.
    pub writers: Vec<String>,
    /// See [`Writers::are_stamped`].
    pub writers_are_stamped: bool,
}

impl Changes {
    /// Compares ours and theirs with base.
    pub fn of(case: &Case) -> Self {
        let Sides { base, ours, theirs } = case.objects();
        let mut changes = Self::default();
        let mut in_ours = |path: &Path| note(&mut changes.ours, path);
        if case.changes_status() {
            visit(
                &Path::Root("status"),
                &base["status"],
                &ours["status"],
                &mut in_ours,
            );
        }
        visit_metadata(&WRITABLE, base, ours, &mut in_ours);
        if case.facts.endpoint == Endpoint::Object {
            visit_spec(base, ours, &mut in_ours);
        }
        visit_object(base, theirs, &mut |path| note(&mut changes.theirs, path));
        let Writers { names, are_stamped } = writers(base, theirs);
        let names = names.into_iter().take(MAX_WRITERS);
        changes.writers = names.map(|name| format!("{name:.MAX_NAME$}")).collect();
        changes.writers_are_stamped = are_stamped;
        changes
    }
}

/// The field managers that may have made some changes.
pub struct Writers<'a> {
    pub names: BTreeSet<&'a str>,
    /// They have a new entry or time in `managedFields`, which leaves no doubt. Otherwise they only
    /// own what changed.
    pub are_stamped: bool,
}

/// The field managers behind the changes between two stored versions.
pub fn writers<'a>(before: &Value, after: &'a Value) -> Writers<'a> {
    let mut names = stamped_between(before, after);
    let are_stamped = !names.is_empty();
    // Stamps are in whole seconds, so a quick second write shows only in who owns what changed.
    if !are_stamped {
        let mut paths = 0;
        visit_object(before, after, &mut |path| {
            paths += 1;
            if paths <= MAX_PATHS {
                names.extend(owners(after, path));
            }
        });
    }
    Writers { names, are_stamped }
}

fn visit_object(before: &Value, after: &Value, changed: Visitor) {
    visit(
        &Path::Root("status"),
        &before["status"],
        &after["status"],
        changed,
    );
    visit_metadata(&WRITABLE, before, after, changed);
    visit_metadata(&["deletionTimestamp"], before, after, changed);
    visit_spec(before, after, changed);
}

fn visit_metadata(fields: &[&str], before: &Value, after: &Value, changed: Visitor) {
    for field in fields {
        let path = Path::Member(&Path::Root("metadata"), field);
        visit(
            &path,
            &before["metadata"][field],
            &after["metadata"][field],
            changed,
        );
    }
}

fn visit_spec(before: &Value, after: &Value, changed: Visitor) {
    for (name, before, after) in members(before, after).filter(|(name, ..)| is_spec(name)) {
        visit(&Path::Root(name), before, after, changed);
    }
}

fn visit(path: &Path, before: &Value, after: &Value, changed: Visitor) {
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
