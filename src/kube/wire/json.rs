//! JSON objects taken apart one level deep, so that what needs no change is not parsed or rewritten.

use std::fmt;

use indexmap::IndexMap;
use serde::{
    Deserializer, Serialize,
    de::{DeserializeOwned, Error, IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::{RawValue, to_raw_value};

const MAX_MEMBERS: usize = 4096;

/// The members of an object, each as the text that it came in.
pub type Members<'a> = IndexMap<String, &'a RawValue>;

/// None if this is not a JSON object, or has far more members than an object or its metadata would.
pub fn members(object: &[u8]) -> Option<Members<'_>> {
    members_up_to(object, MAX_MEMBERS)
}

/// None if this is not a JSON object, or has more members than the limit.
pub fn members_up_to(object: &[u8], limit: usize) -> Option<Members<'_>> {
    struct Bounded(usize);
    impl<'de> Visitor<'de> for Bounded {
        type Value = Members<'de>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            write!(f, "an object of at most {} members", self.0)
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut members = Members::new();
            while let Some((name, value)) = map.next_entry()? {
                if members.len() == self.0 {
                    return Err(Error::invalid_length(self.0 + 1, &self));
                }
                members.insert(name, value);
            }
            Ok(members)
        }
    }
    let mut from = serde_json::Deserializer::from_slice(object);
    let members = from.deserialize_map(Bounded(limit)).ok()?;
    from.end().ok().map(|()| members)
}

/// The first member of this name. Whatever follows it is not read.
pub fn first_member<T: DeserializeOwned>(object: &[u8], name: &str) -> Option<T> {
    struct MemberFinder<'a, T>(&'a str, &'a mut Option<T>);
    impl<'de, T: DeserializeOwned> Visitor<'de> for MemberFinder<'_, T> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
            while let Some(name) = map.next_key::<String>()? {
                if name == self.0 {
                    *self.1 = Some(map.next_value()?);
                    break;
                }
                map.next_value::<IgnoredAny>()?;
            }
            Ok(())
        }
    }
    let mut found = None;
    // serde reports an error because the rest of the object is left unread, which is intended.
    let _ = serde_json::Deserializer::from_slice(object)
        .deserialize_map(MemberFinder(name, &mut found));
    found
}

/// The text of one member.
pub fn text<'a>(object: &Members<'a>, name: &str) -> Option<&'a str> {
    object.get(name).map(|raw| raw.get())
}

/// The object with some members replaced or added. A null removes one.
pub fn splice<'a, V: Serialize>(
    object: &Members,
    changes: impl IntoIterator<Item = (&'a str, V)>,
) -> Option<Vec<u8>> {
    let changes = changes
        .into_iter()
        .map(|(name, value)| Some((name, to_raw_value(&value).ok()?)));
    let changes: Vec<_> = changes.collect::<Option<_>>()?;
    let mut spliced: IndexMap<&str, &RawValue> = object
        .iter()
        .map(|(name, raw)| (name.as_str(), *raw))
        .collect();
    for (name, raw) in &changes {
        if raw.get() == "null" {
            spliced.shift_remove(name);
        } else {
            spliced.insert(name, raw);
        }
    }
    let size = spliced
        .iter()
        .map(|(name, raw)| name.len() + raw.get().len() + 4)
        .sum::<usize>();
    let mut text = Vec::with_capacity(size + 2);
    serde_json::to_writer(&mut text, &spliced).ok()?;
    Some(text)
}

/// The object with one member of its metadata replaced.
pub fn with_metadata(object: &[u8], name: &str, value: &str) -> Option<Vec<u8>> {
    let object = members(object)?;
    let metadata = splice(
        &members(object.get("metadata")?.get().as_bytes())?,
        [(name, value)],
    )?;
    splice(&object, [("metadata", raw(&metadata)?)])
}

/// JSON text as a value that is written out as it is.
pub fn raw(text: &[u8]) -> Option<&RawValue> {
    serde_json::from_slice(text).ok()
}

/// What follows a string's closing quote, given what follows its opening one.
pub fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[at] == b'"' {
            return &rest[at + 1..];
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    &[]
}
