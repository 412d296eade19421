//! Lists whose entries each have a key of their own.

use std::hash::Hash;

use indexmap::IndexMap;
use serde_json::Value;

use super::sides::Sides;

/// A list's entries by key, in their order.
pub struct Keyed<'a, K>(IndexMap<K, &'a Value>);

impl<'a, K: Hash + Eq> Keyed<'a, K> {
    /// None unless this is a list, or absent, and every entry has a key that no other has.
    pub fn new(list: &'a Value, key: impl Fn(&'a Value) -> Option<K>) -> Option<Self> {
        let items = if list.is_null() {
            &[][..]
        } else {
            list.as_array()?
        };
        let entries: IndexMap<_, _> = items
            .iter()
            .map(|item| Some((key(item)?, item)))
            .collect::<Option<_>>()?;
        (entries.len() == items.len()).then_some(Self(entries))
    }

    /// Null if there is no such entry.
    pub fn get(&self, key: &K) -> &'a Value {
        self.0.get(key).copied().unwrap_or(&Value::Null)
    }

    /// Each key in either list, with the entry on both sides.
    pub fn pairs<'s>(
        &'s self,
        other: &'s Self,
    ) -> impl Iterator<Item = (&'s K, &'a Value, &'a Value)> {
        let only_in_other = other.0.keys().filter(|key| !self.0.contains_key(*key));
        self.0
            .keys()
            .chain(only_in_other)
            .map(|key| (key, self.get(key), other.get(key)))
    }
}

impl<K> Default for Keyed<'_, K> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

/// Lines up the entries of three lists: theirs' order first, then what only ours has, then what both
/// removed. None unless all three are keyed.
pub fn align<'a, K: Hash + Eq>(
    lists: Sides<&'a Value>,
    key: impl Fn(&'a Value) -> Option<K>,
) -> Option<Vec<Sides<&'a Value>>> {
    let (base, ours, theirs) = (
        Keyed::new(lists.base, &key)?,
        Keyed::new(lists.ours, &key)?,
        Keyed::new(lists.theirs, &key)?,
    );
    let in_neither = |key: &&K| ours.get(key).is_null() && theirs.get(key).is_null();
    let keys = theirs.pairs(&ours).map(|(key, ..)| key);
    let entry = |key| Sides {
        base: base.get(key),
        ours: ours.get(key),
        theirs: theirs.get(key),
    };
    Some(
        keys.chain(base.0.keys().filter(in_neither))
            .map(entry)
            .collect(),
    )
}

/// Whether the entries of `list` that `merged` has too stand there in the same order.
pub fn keeps_order<'a, K: Hash + Eq>(
    merged: &'a Value,
    list: &'a Value,
    key: impl Fn(&'a Value) -> Option<K>,
) -> bool {
    Keyed::new(merged, &key)
        .zip(Keyed::new(list, &key))
        .is_some_and(|(merged, list)| {
            list.0
                .keys()
                .filter_map(|key| merged.0.get_index_of(key))
                .is_sorted()
        })
}

/// The list of the entries that a merge kept. Null stands for a removed one.
pub fn assemble(lists: Sides<&Value>, entries: impl Iterator<Item = Value>) -> Value {
    let kept: Vec<_> = entries.filter(|entry| !entry.is_null()).collect();
    let leader = if lists.ours_changed() {
        lists.ours
    } else {
        lists.theirs
    };
    if kept.is_empty() && leader.is_null() {
        Value::Null
    } else {
        kept.into()
    }
}
