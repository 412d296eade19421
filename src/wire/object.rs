//! What restatus reads of any object, in either encoding.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{json, protobuf};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Json,
    Protobuf,
}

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
    /// Zero for the kinds that keep none.
    #[serde(deserialize_with = "or_default")]
    pub generation: i64,
    #[serde(deserialize_with = "or_default")]
    pub labels: BTreeMap<String, String>,
}

/// Clients in other languages than Go spell an unset field as null.
fn or_default<'de, D: serde::Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

impl Meta {
    /// The resourceVersion, where it is a number and so has an order.
    pub fn version(&self) -> Option<u64> {
        self.resource_version.parse().ok()
    }
}

impl Encoding {
    /// Of a `Content-Type`. Without one, the API server takes a body for JSON.
    pub fn of(media_type: &str) -> Option<Self> {
        let essence = media_type.split(';').next().unwrap_or_default().trim();
        if essence.is_empty() || essence.eq_ignore_ascii_case("application/json") {
            Some(Self::Json)
        } else {
            essence
                .eq_ignore_ascii_case("application/vnd.kubernetes.protobuf")
                .then_some(Self::Protobuf)
        }
    }

    /// Whether whatever the server picks from this `Accept` is an object that [`Self::meta`] reads.
    pub fn reads_any_of(accept: &str) -> bool {
        for choice in accept.split(',') {
            let essence = choice.split(';').next().unwrap_or_default().trim();
            let encoding = if matches!(essence, "*/*" | "application/*") {
                Some(Self::Json)
            } else {
                Self::of(essence)
            };
            if encoding.is_none() || choice.contains("as=Table") {
                return false;
            }
            // Every resource has plain JSON, so the server looks no further, unless weights reorder the list.
            if encoding == Some(Self::Json) && !choice.contains("as=") && !accept.contains("q=") {
                break;
            }
        }
        true
    }

    pub fn meta(self, object: &[u8]) -> Option<Meta> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Meta,
        }
        match self {
            Self::Json => serde_json::from_slice::<Object>(object)
                .ok()
                .map(|object| object.metadata),
            Self::Protobuf => protobuf::meta(object),
        }
    }

    pub fn with_generation(self, object: &[u8], generation: i64) -> Option<Vec<u8>> {
        match self {
            Self::Json => json::with_generation(object, generation),
            Self::Protobuf => protobuf::with_generation(object, generation),
        }
    }
}
