//! A request that changes an object, and who sent it.

use std::sync::Arc;

use http::{
    HeaderValue,
    header::{ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, USER_AGENT},
};

use crate::base::{
    body::{SMALL, header},
    hash::hash,
};
use crate::kube::{
    upstream::Head,
    verb::Verb,
    wire::{
        media_type::MediaType,
        object::{Encoding, Meta},
        path::{Query, Target},
        watch::ObjectId,
    },
};
use crate::shared::policy::Scope;
use crate::sidecar::own_writes::WriterKey;

/// The API server cuts a field manager's name here.
const MAX_MANAGER_BYTES: usize = 128;

/// A create, update, patch or delete, without its body.
#[derive(Clone)]
pub struct Write {
    pub head: Head,
    pub target: Arc<Target>,
    pub verb: Verb,
}

impl Write {
    /// The class of `--rescue` that it belongs to, if any does.
    pub fn scope(&self) -> Option<Scope> {
        if !self.target.is_object() || self.target.resource.is_lease() {
            return None;
        }
        match self.verb {
            Verb::Update if self.target.is_status() => Some(Scope::Status),
            Verb::Update => Some(Scope::Updates),
            Verb::Patch if self.has_media_type("application/merge-patch+json") => {
                Some(Scope::Patches)
            }
            _ => None,
        }
    }

    /// Whether its `Content-Type` is this one, with any parameters.
    pub fn has_media_type(&self, media_type: &str) -> bool {
        MediaType(header(&self.head.headers, CONTENT_TYPE)).is(media_type)
    }

    /// Whether the server is asked to store nothing.
    pub fn is_dry_run(&self) -> bool {
        self.query().is_dry_run()
    }

    /// Asks for the answer without compression, and in JSON if the caller accepts that.
    pub fn ask_for_a_readable_answer(&mut self) {
        let (headers, json) = (&mut self.head.headers, Encoding::Json);
        headers.remove(ACCEPT_ENCODING);
        if json.is_allowed_by(header(headers, ACCEPT)) {
            headers.insert(ACCEPT, HeaderValue::from_static(json.media_type()));
        }
    }

    /// The metadata in the body of a create, an update or a merge patch, if that comes early in it.
    pub fn meta_of(&self, body: &[u8]) -> Option<Meta> {
        let encoding = match self.scope() {
            Some(Scope::Patches) => Encoding::Json,
            None if self.verb != Verb::Create => return None,
            _ => Encoding::of(header(&self.head.headers, CONTENT_TYPE))?,
        };
        Some(Meta {
            // A body may leave it out.
            namespace: self.target.namespace.clone(),
            ..encoding.meta_in_prefix(&body[..body.len().min(SMALL)])?
        })
    }

    /// The object's own path, as the caller spelled it.
    pub fn object_path(&self) -> &str {
        let path = self.head.path.path().trim_end_matches('/');
        match path.rsplit_once('/') {
            Some((object, _)) if !self.target.subresource.is_empty() => object,
            _ => path,
        }
    }

    /// The name under which the API server enters this write in `managedFields`.
    pub fn field_manager(&self) -> String {
        let named = self
            .query()
            .get("fieldManager")
            .filter(|name| !name.is_empty());
        named.map(String::from).unwrap_or_else(|| {
            let agent = self
                .head
                .headers
                .get(USER_AGENT)
                .map(|value| String::from_utf8_lossy(value.as_bytes()));
            let program = agent
                .as_deref()
                .unwrap_or_default()
                .split('/')
                .next()
                .unwrap_or_default();
            program[..program.floor_char_boundary(MAX_MANAGER_BYTES)].into()
        })
    }

    /// The object, as a watch's events name it.
    pub fn object_id(&self) -> ObjectId {
        ObjectId::new(
            self.target.namespace.as_bytes(),
            self.target.name.as_bytes(),
        )
    }

    /// The same for each write with this `User-Agent`.
    pub fn caller(&self) -> u64 {
        hash(header(&self.head.headers, USER_AGENT))
    }

    /// The same for each write of this object with this `User-Agent`.
    pub fn writer(&self) -> WriterKey {
        self.writer_of(&self.target.name)
    }

    /// As [`Self::writer`], for an object of this name.
    pub fn writer_of(&self, name: &str) -> WriterKey {
        WriterKey::new(&self.target, name, self.head.headers.get(USER_AGENT))
    }

    /// As [`Self::writer`], and only for the same credentials and API version.
    pub fn owner_of_answer(&self) -> u64 {
        let headers = &self.head.headers;
        let is_credential = |name: &&http::HeaderName| {
            **name == AUTHORIZATION || name.as_str().starts_with("impersonate-")
        };
        // Go sends headers in no fixed order.
        let credentials = headers
            .iter()
            .filter(|(name, _)| is_credential(name))
            .map(hash)
            .fold(0, u64::wrapping_add);
        hash((
            self.writer(),
            &self.target.version,
            self.head.trusted,
            credentials,
        ))
    }

    fn query(&self) -> Query<'_> {
        Query(self.head.path.query().unwrap_or_default())
    }
}
