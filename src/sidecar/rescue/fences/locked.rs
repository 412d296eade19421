//! Reads the lock of any write, and what it would store.

use bytes::Bytes;
use http::header::CONTENT_TYPE;

use crate::base::{body::header, memory};
use crate::engine::decision::Traits;
use crate::kube::{
    verb::Verb,
    wire::{json, json_patch, marker::Marker, object::Encoding, protobuf},
    yaml::{self, Dialect},
};
use crate::sidecar::write::Write;

/// The places of a YAML body's values take about as much memory as the values.
const BODY: Dialect = Dialect {
    typed_keys: None,
    max_size: memory::PARSED / 2,
};

/// How a request's body is to be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Delete(Encoding),
    Object(Encoding),
    /// A merge patch, a strategic merge patch or an apply. What it does not name stays as it is.
    Patch,
    JsonPatch,
}

/// A write that names a resourceVersion.
pub struct Locked {
    pub version: u64,
    pub has_marker: bool,
    pub traits: Traits,
    /// An object or a patch. Of a protobuf body it has only the metadata.
    pub json: Bytes,
}

impl Syntax {
    /// None for a create, which has no lock.
    pub fn of(write: &Write) -> Option<Self> {
        let encoding = Encoding::of(header(&write.head.headers, CONTENT_TYPE));
        // What is not protobuf is JSON or YAML.
        let encoding = encoding.unwrap_or(Encoding::Json);
        match write.verb {
            Verb::Delete => Some(Self::Delete(encoding)),
            Verb::Update => Some(Self::Object(encoding)),
            Verb::Patch if write.has_media_type("application/json-patch+json") => {
                Some(Self::JsonPatch)
            }
            Verb::Patch => Some(Self::Patch),
            _ => None,
        }
    }

    /// None if the body names no resourceVersion.
    pub fn read(self, body: &Bytes) -> Option<Locked> {
        let json = match self {
            Self::Delete(encoding) => return Locked::by_precondition(encoding, body),
            Self::Object(Encoding::Protobuf) => metadata_as_json(body)?.into(),
            Self::JsonPatch => json_patch::as_merge_patch(body)?.to_string().into(),
            _ if body.trim_ascii_start().starts_with(b"{") => body.clone(),
            _ => {
                let documents = yaml::documents(&(yaml::decode(body).ok()? + "\n"), BODY).ok()?;
                documents.first()?.to_string().into()
            }
        };
        let (version, link) = match self {
            Self::Object(Encoding::Protobuf) => {
                protobuf::meta(body).map(|meta| (meta.resource_version, meta.self_link))?
            }
            // A patch's labels may hold directives, so these two are read on their own.
            _ => {
                let metadata = json::text(&json::members(&json)?, "metadata")?.as_bytes();
                let text = |name| json::first_member::<String>(metadata, name);
                (
                    text("resourceVersion")?,
                    text("selfLink").unwrap_or_default(),
                )
            }
        };
        Some(Locked {
            version: version.parse().ok()?,
            has_marker: Marker::parse(&link).is_some(),
            traits: match self {
                Self::Object(_) => Traits::of(&json),
                _ => Traits::default(),
            },
            json,
        })
    }
}

impl Locked {
    fn by_precondition(encoding: Encoding, options: &[u8]) -> Option<Self> {
        let version: String = match encoding {
            Encoding::Protobuf => str::from_utf8(protobuf::precondition(options)?)
                .ok()?
                .into(),
            Encoding::Json => {
                let preconditions = json::text(&json::members(options)?, "preconditions")?;
                json::first_member(preconditions.as_bytes(), "resourceVersion")?
            }
        };
        Some(Self {
            version: version.parse().ok()?,
            has_marker: false,
            traits: Traits::default(),
            json: Bytes::new(),
        })
    }
}

/// The traits of an object in either encoding.
pub fn traits(encoding: Encoding, object: &[u8]) -> Traits {
    match encoding {
        Encoding::Json => Traits::of(object),
        Encoding::Protobuf => Traits::of(&metadata_as_json(object).unwrap_or_default()),
    }
}

fn metadata_as_json(object: &[u8]) -> Option<Vec<u8>> {
    json::splice(
        &json::Members::new(),
        [("metadata", protobuf::writable_metadata(object)?)],
    )
}
