//! Equality as the merge sees it.
//!
//! The server spelled both base and theirs, so any difference between those two is somebody's edit,
//! and they are compared exactly. A client spells ours in its own way, so ours is compared by
//! meaning: null equals absent, numbers go by value, and timestamps by instant.

use jiff::Timestamp;
use serde_json::{Number, Value};

use crate::base::hash::hash;

/// Whether two values mean the same.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(_), Value::Object(_)) => same_but_for(a, b, |_| false),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Number(a), Value::Number(b)) => Exact::from(a) == Exact::from(b),
        (Value::String(a), Value::String(b)) => {
            a == b || instant(a).is_some_and(|a| Some(a) == instant(b))
        }
        _ => a == b,
    }
}

/// Whether two maps are the same in every member that is not `ignored`.
pub fn same_but_for(a: &Value, b: &Value, ignored: impl Fn(&str) -> bool) -> bool {
    a.is_object() == b.is_object() && members(a, b).all(|(name, a, b)| ignored(name) || same(a, b))
}

/// Whether two maps are exactly equal in every member that is not `ignored`.
pub fn equal_but_for(a: &Value, b: &Value, ignored: impl Fn(&str) -> bool) -> bool {
    a.is_object() == b.is_object()
        && members(a, b).all(|(name, ..)| ignored(name) || a.get(name) == b.get(name))
}

/// Each name in either map, with the value on both sides. What is not a map has no members.
pub fn members<'a>(
    a: &'a Value,
    b: &'a Value,
) -> impl Iterator<Item = (&'a str, &'a Value, &'a Value)> {
    let in_a = entries(a).map(move |(name, value)| (name, value, &b[name]));
    let only_in_b = entries(b).filter(move |(name, _)| a.get(name).is_none());
    in_a.chain(only_in_b.map(|(name, value)| (name, &Value::Null, value)))
}

/// The members of a map. Anything else has none.
pub fn entries(map: &Value) -> impl Iterator<Item = (&str, &Value)> {
    map.as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.as_str(), value))
}

/// A hash that is equal for values that are the [`same`].
pub fn fingerprint(value: &Value) -> u64 {
    match value {
        Value::Null => 0,
        Value::Bool(value) => hash((1, value)),
        Value::Number(value) => hash((2, Exact::from(value))),
        Value::String(text) => instant(text).map_or_else(|| hash((3, text)), |at| hash((6, at))),
        Value::Array(items) => items
            .iter()
            .fold(hash(4), |so_far, item| hash((so_far, fingerprint(item)))),
        Value::Object(_) => entries(value)
            .filter(|(_, value)| !value.is_null())
            .fold(hash(5), |so_far, (name, value)| {
                so_far.wrapping_add(hash((name, fingerprint(value))))
            }),
    }
}

/// An RFC 3339 timestamp. Python writes `+00:00` and Node `.000Z` where the server stores `Z`.
pub fn instant(text: &str) -> Option<Timestamp> {
    // jiff reads more than RFC 3339, such as a time zone's name in brackets, which is not to be dropped.
    let has_the_form = matches!(
        text.as_bytes(),
        [
            _,
            _,
            _,
            _,
            b'-',
            _,
            _,
            b'-',
            _,
            _,
            b'T',
            _,
            _,
            b':',
            _,
            _,
            b':',
            ..,
            b'Z' | b'0'..=b'9'
        ]
    );
    has_the_form.then(|| text.parse().ok())?
}

/// A number without the rounding that comparing large integers as floats would bring.
#[derive(PartialEq, Hash)]
enum Exact {
    Whole(i128),
    Other(u64),
}

impl From<&Number> for Exact {
    fn from(number: &Number) -> Self {
        match (number.as_i128(), number.as_f64().unwrap_or_default()) {
            (Some(whole), _) => Self::Whole(whole),
            (None, float) if float.fract() == 0.0 && float.abs() < 1e30 => {
                Self::Whole(float as i128)
            }
            (None, float) => Self::Other(float.to_bits()),
        }
    }
}
