//! One place in each of the three versions.

use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::compare::{entries, members, same};
use crate::base::hash::hash;

/// A value that no object has, and that no merge keeps.
static OTHER: LazyLock<Value> = LazyLock::new(|| hash("other").into());

/// What the caller read, what it sent, and what is stored now.
#[derive(Clone, Copy)]
pub struct Sides<B, O = B, T = B> {
    pub base: B,
    pub ours: O,
    pub theirs: T,
}

impl<T> Sides<T> {
    /// The same step taken on each side.
    pub fn map<U>(self, f: impl Fn(T) -> U) -> Sides<U> {
        Sides {
            base: f(self.base),
            ours: f(self.ours),
            theirs: f(self.theirs),
        }
    }
}

impl<T: AsRef<[u8]>> Sides<T> {
    /// The size of three texts together, in bytes.
    pub fn size(&self) -> usize {
        self.base.as_ref().len() + self.ours.as_ref().len() + self.theirs.as_ref().len()
    }
}

impl<'a> Sides<&'a Value> {
    /// One member of three maps.
    pub fn member(self, name: &str) -> Self {
        let mut member = self.map(|side| &side[name]);
        // A null and an absent member read alike. If theirs has turned one into the other, base
        // gets another value, so that the change shows.
        if member.base.is_null() && member.theirs.is_null() && self.theirs_changed_member(name) {
            member.base = &OTHER;
            if member.ours.is_null() {
                member.ours = &OTHER;
            }
        }
        member
    }

    /// Whether ours means something else than base.
    pub fn ours_changed(self) -> bool {
        !same(self.base, self.ours)
    }

    /// Whether theirs differs from base in any way.
    pub fn theirs_changed(self) -> bool {
        self.base != self.theirs
    }

    fn theirs_changed_member(self, name: &str) -> bool {
        self.base.get(name) != self.theirs.get(name)
    }

    /// The value, unless both sides changed it.
    pub fn uncontested(self) -> Option<&'a Value> {
        if !self.theirs_changed() {
            Some(self.ours)
        } else {
            (!self.ours_changed()).then_some(self.theirs)
        }
    }

    /// The sides with `empty` in the place of each absent value.
    pub fn or(self, empty: &'a Value) -> Self {
        self.map(|side| if side.is_null() { empty } else { side })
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
            let has_null = |side: &Value| side.get(name) == Some(&Value::Null);
            if !value.is_null()
                || has_null(self.theirs)
                || has_null(self.ours) && !self.theirs_changed_member(name)
            {
                merged.insert(name.into(), value);
            }
        }
        merged.into()
    }

    /// Whether all three pass a test.
    pub fn all(self, test: impl Fn(&Value) -> bool) -> bool {
        test(self.base) && test(self.ours) && test(self.theirs)
    }
}
