//! Which version of which object a body holds.

use std::collections::BTreeMap;

use serde::Deserialize;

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
    #[serde(deserialize_with = "without_nulls")]
    pub labels: BTreeMap<String, String>,
}

/// Clients in other languages than Go spell an unset field as null.
fn or_default<'de, D: serde::Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

/// A patch removes a label with a null, and some clients leave one in a whole object.
fn without_nulls<'de, D: serde::Deserializer<'de>>(
    from: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let labels: BTreeMap<String, Option<String>> = or_default(from)?;
    Ok(labels
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .collect())
}

impl Meta {
    /// The resourceVersion, where it is a number and so has an order.
    pub fn version(&self) -> Option<u64> {
        self.resource_version.parse().ok()
    }
}
