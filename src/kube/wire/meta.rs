//! Which version of which object a body holds.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};

/// Kubernetes does not limit the number of labels, and each takes far more memory than its text.
const MAX_LABELS: usize = 256;
/// A label's name has at most 317 bytes, and its value 63.
const MAX_LABEL_BYTES: usize = 380;

/// The part of `metadata` that says which version of which object this is.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    #[serde(deserialize_with = "or_default")]
    pub namespace: String,
    #[serde(deserialize_with = "or_default")]
    pub uid: String,
    #[serde(deserialize_with = "or_default")]
    pub resource_version: String,
    #[serde(deserialize_with = "or_default")]
    pub self_link: String,
    pub labels: Labels,
}

/// An object's labels, unless it has too many to keep.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    kept: BTreeMap<String, String>,
    are_too_many: bool,
}

/// Clients in other languages than Go spell an unset field as null.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

impl Labels {
    /// Keeps a label. Past a limit on their number or size, the labels count as unknown.
    pub fn add(&mut self, name: String, value: String) {
        self.are_too_many |=
            self.kept.len() == MAX_LABELS || name.len() + value.len() > MAX_LABEL_BYTES;
        if !self.are_too_many {
            self.kept.insert(name, value);
        }
    }

    /// None if they were not all kept.
    pub fn all(&self) -> Option<&BTreeMap<String, String>> {
        (!self.are_too_many).then_some(&self.kept)
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Labels {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map of labels")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut labels: A) -> Result<Self, A::Error> {
        while !self.are_too_many
            && let Some((name, value)) = labels.next_entry()?
        {
            // A patch removes a label with a null, and some clients leave one in a whole object.
            if let Some(value) = value {
                self.add(name, value);
            }
        }
        while self.are_too_many && labels.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {}
        Ok(self)
    }
}

impl Meta {
    /// The resourceVersion, where it is a number and so has an order.
    pub fn version(&self) -> Option<u64> {
        self.resource_version.parse().ok()
    }
}
