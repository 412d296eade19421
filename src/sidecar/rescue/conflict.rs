//! A write that came back 409, read as far as a rescue needs.

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};

use super::{
    fences::Passage,
    reason::{Declined, Reason},
    remembered::{HiddenAnswer, Key},
};
use crate::base::body::{Overflow, header};
use crate::engine::merge::{Endpoint, Form, Strategy};
use crate::kube::wire::{
    marker::Marker,
    object::{Encoding, Meta},
};
use crate::shared::policy::Scope;
use crate::sidecar::{own_writes::Seen, write::Write};

/// A locked write that met a newer version.
pub struct Conflict {
    pub write: Write,
    pub lock: Lock,
    pub strategy: Strategy,
    /// The hidden answer that the caller wrote from, if this is a follow-up.
    pub copy: Option<HiddenAnswer>,
    /// The fence at its version, which it has passed.
    pub passage: Option<Passage>,
    pub is_fabric8: bool,
}

/// A request's body that names a resourceVersion.
pub struct Lock {
    pub body: Bytes,
    pub form: Form,
    pub encoding: Encoding,
    pub meta: Meta,
    /// The encoding in which the caller is answered.
    pub answer_in: Encoding,
}

impl Lock {
    /// None if the body names no resourceVersion, so that its 409 was not about a stale copy.
    pub fn read(
        write: &Write,
        scope: Scope,
        body: Result<Bytes, Overflow>,
    ) -> Result<Option<Self>, Declined> {
        let (body, headers) = (body?, &write.head.headers);
        let (form, encoding) = match scope {
            Scope::Patches => (Form::MergePatch, Encoding::Json),
            _ => (
                Form::Object,
                Encoding::of(header(headers, CONTENT_TYPE)).ok_or(Reason::Encoding)?,
            ),
        };
        let meta = match (encoding.meta(&body), form) {
            (Some(meta), _) if !meta.resource_version.is_empty() => meta,
            (None, Form::Object) => return Err(Reason::Encoding.into()),
            _ => return Ok(None),
        };
        let answer_in = [Encoding::Json, Encoding::Protobuf]
            .into_iter()
            .find(|encoding| encoding.is_allowed_by(header(headers, ACCEPT)))
            .ok_or(Reason::Encoding)?;
        Ok(Some(Self {
            body,
            form,
            encoding,
            meta,
            answer_in,
        }))
    }

    /// The key of the copy that its marker names.
    pub(super) fn follows(&self, write: &Write) -> Option<Key> {
        Marker::parse(&self.meta.self_link).map(|marker| self.key(write, marker.token))
    }

    /// The key under which an answer with this token is remembered for this caller.
    pub(super) fn key(&self, write: &Write, token: u128) -> Key {
        Key {
            token,
            owner: write.owner_of_answer(),
            resource_version: self.meta.resource_version.clone(),
        }
    }
}

impl Conflict {
    /// Whether the body was made from an answer that is not remembered. After a hidden answer,
    /// whatever takes that answer's write back would look like no change at all. After a true one,
    /// no fence has checked it.
    pub(super) fn has_lost_its_base(&self) -> bool {
        let meta = &self.lock.meta;
        let fence = self.passage.as_ref().map(|passage| passage.token.into());
        let is_lost = |marker: Marker| {
            marker.resource_version == meta.resource_version && Some(marker.token) != fence
        };
        self.copy.is_none() && Marker::parse(&meta.self_link).is_some_and(is_lost)
    }

    /// How many follow-up writes in a row there are, with this one.
    pub(super) fn follow_ups(&self) -> u8 {
        self.copy.as_ref().map_or(0, |copy| copy.follow_ups + 1)
    }

    /// Whether the write went to the object or to its status.
    pub(super) fn endpoint(&self) -> Endpoint {
        if self.write.target.is_status() {
            Endpoint::Status
        } else {
            Endpoint::Object
        }
    }

    /// Which of the caller's own writes its copy shows.
    pub(super) fn seen(&self) -> Seen {
        let copy = self.copy.as_ref();
        Seen {
            until: copy.map_or(self.lock.meta.version().unwrap_or_default(), |it| it.stored),
            is_hidden_answer: copy.is_some(),
            skipped_own_write: copy.is_some_and(|copy| copy.skipped_own_write),
        }
    }
}
