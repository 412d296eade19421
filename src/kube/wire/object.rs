//! What restatus reads of any object, in either encoding.

use serde::Deserialize;

pub use super::meta::Meta;
use super::{json, media_type::MediaType, protobuf};

/// The encodings that restatus can read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Json,
    Protobuf,
}

impl Encoding {
    /// The encoding that a `Content-Type` names. Without one, the API server takes a body for JSON.
    pub fn of(media_type: &str) -> Option<Self> {
        let named = MediaType(media_type);
        let is_named = |encoding: &Self| named.is(encoding.media_type());
        let found = [Self::Json, Self::Protobuf].into_iter().find(is_named);
        found.or(named.is("").then_some(Self::Json))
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
        // A wildcard gets JSON from the server, and so does a request with no such header.
        let is_any = |choice: MediaType| {
            choice.is("*/*") || choice.is("application/*") || accept.trim().is_empty()
        };
        let is_another_form =
            |(name, value): (&str, &str)| name == "as" || name == "q" && value.parse() == Ok(0.0);
        accept.split(',').map(MediaType).any(|choice| {
            (choice.is(self.media_type()) || self == Self::Json && is_any(choice))
                && !choice.parameters().any(is_another_form)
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
