//! Places in an object, as logs and reports name them. They never hold a value, which may be secret.

use std::fmt;

use serde_json::{Value, json};

use super::compare::entries;

pub const MAX_PATHS: usize = 16;
pub const MAX_NAME: usize = 128;
/// Hundreds of conflicts are remembered with their paths.
const MAX_PATH_BYTES: usize = 256;
/// A merge compares whole values at each level before it goes further down. So that this does not
/// cost depth times size, whatever lies deeper counts as one value.
pub const MAX_DEPTH: usize = 16;

/// A place in an object. It lives on the stack and becomes text only when there is something to tell.
pub enum Path<'a> {
    Root(&'a str),
    Member(&'a Path<'a>, &'a str),
    Condition(&'a Path<'a>, &'a str),
    /// The key of any other list is data, and is not shown.
    Entry(&'a Path<'a>),
}

impl Path<'_> {
    /// The member's name; empty for an entry of a list.
    pub fn name(&self) -> &str {
        match self {
            Self::Root(name) | Self::Member(_, name) => name,
            Self::Condition(..) | Self::Entry(_) => "",
        }
    }

    /// How many maps and lists it lies in, below the top level of the object.
    pub fn depth(&self) -> usize {
        match self {
            Self::Root(_) => 0,
            Self::Member(parent, _) | Self::Condition(parent, _) | Self::Entry(parent) => {
                parent.depth() + 1
            }
        }
    }

    /// This place in a manager's `fieldsV1`; null if the manager does not own it.
    pub fn within<'v>(&self, fields: &'v Value) -> &'v Value {
        let (parent, key) = match self {
            Self::Root(name) => return &fields[format!("f:{name}")],
            Self::Entry(parent) => return parent.within(fields),
            Self::Member(parent, name) => (parent, format!("f:{name}")),
            Self::Condition(parent, name) => (parent, format!("k:{}", json!({ "type": name }))),
        };
        let parent = parent.within(fields);
        // The owner of an atomic map or list has no entries under it.
        if entries(parent).next().is_none() {
            parent
        } else {
            &parent[key]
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

/// Adds a path to a list that keeps only the first few.
pub fn note(paths: &mut Vec<String>, path: &Path) {
    if paths.len() < MAX_PATHS {
        let text = path.to_string();
        paths.push(text[..text.floor_char_boundary(MAX_PATH_BYTES)].into());
    }
}
