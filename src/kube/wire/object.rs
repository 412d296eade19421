//! What restatus reads of any object, in either encoding.

use serde::Deserialize;

pub use super::meta::Meta;
use super::{json, protobuf};

/// The encodings that restatus can read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    /// The encoding that a `Content-Type` names. Without one, the API server takes a body for JSON.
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

    /// The media type that asks for this encoding.
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Json => "application/json",
            Self::Protobuf => "application/vnd.kubernetes.protobuf",
        }
    }

    /// Whether an `Accept` header allows the plain object in this encoding.
    pub fn is_allowed_by(self, accept: &str) -> bool {
        accept.split(',').any(|choice| {
            let mut parts = choice.split(';').map(str::trim);
            let named = match parts.next().unwrap_or_default() {
                "" if !accept.trim().is_empty() => None,
                // A wildcard gets JSON from the server too.
                "*/*" | "application/*" => Some(Self::Json),
                essence => Self::of(essence),
            };
            let is_another_form = |parameter: &str| match parameter.split_once('=') {
                Some(("q", weight)) => weight.parse() == Ok(0.0),
                Some(("as", _)) => true,
                _ => false,
            };
            named == Some(self) && !parts.any(is_another_form)
        })
    }

    /// None if this is not an object.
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

    /// As [`Self::meta`] for what the API server wrote. It reads no further than the metadata, so the
    /// rest may be missing.
    pub fn meta_in_prefix(self, object: &[u8]) -> Option<Meta> {
        match self {
            Self::Json => json::first_member(object, "metadata"),
            Self::Protobuf => protobuf::meta_in_prefix(object),
        }
    }

    /// The object with another `metadata.selfLink`.
    pub fn with_self_link(self, object: &[u8], link: &str) -> Option<Vec<u8>> {
        match self {
            Self::Json => json::with_metadata(object, "selfLink", link),
            Self::Protobuf => protobuf::with_self_link(object, link),
        }
    }
}
