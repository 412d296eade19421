//! Puts up the fences behind true answers, and checks each write against them. What a fence allows
//! is decided by [`Fence`].

mod locked;
mod posts;
mod store;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;

use super::reads::Reads;
use crate::base::{
    body::Overflow,
    hash::hash,
    memory::{KIB, Share},
    worker,
};
use crate::engine::decision::{Edit, Fence, Parts, Provenance};
use crate::kube::wire::{json, marker::Marker, object::Encoding, path::Resource, watch::ObjectId};
use crate::sidecar::write::{Reply, Write};
use locked::Syntax;
pub use store::Store;

/// A fence's line is read for each write of its object, so it has to stay short.
const MAX_SIZE: usize = 32 * KIB;

/// The fences of one port.
pub struct Fences {
    pub store: Arc<Store>,
    /// Tells this port's objects from those of another cluster. It is the same after a restart.
    pub port: u64,
    /// Fences outlast the process, so they go by the time of day.
    pub clock: fn() -> Timestamp,
}

/// What the fences make of a write.
pub enum Check {
    /// No fence stands at its version.
    Open,
    Passed(Passage),
    Refused,
}

/// A write's way through a fence.
#[derive(Clone)]
pub struct Passage {
    pub token: u64,
    /// The write was made from the true answer that the fence stands behind.
    pub is_follow_up: bool,
    /// What the caller may still not have seen. None if its copy is fresh, or if nothing is left.
    pub left: Option<Fence>,
}

/// A fence for which there is room.
pub struct Reserved {
    fence: Fence,
    _room: Share,
}

impl Fences {
    /// Checks a write before it is sent. The error says that its body is needed, but not held.
    pub async fn check(
        &self,
        reads: &Reads<'_>,
        body: Result<&Bytes, Overflow>,
    ) -> Result<Check, Overflow> {
        let write = reads.write;
        let (object, caller) = (self.key_of(write), write.caller());
        let Some(syntax) = Syntax::of(write).filter(|_| self.store.has(object)) else {
            return Ok(Check::Open);
        };
        let (body, sent) = (body?, body?.clone());
        let Some(locked) = worker::run(body.len(), move || syntax.read(&sent)).await else {
            return Ok(Check::Open);
        };
        let version = locked.version;
        let Some(post) = self
            .store
            .edit(object, |posts| posts.at(caller, version).cloned())
            .0
        else {
            return Ok(Check::Open);
        };
        let Some(fence) = post.fence else {
            return Ok(Check::Refused);
        };
        let passed = |left| {
            Check::Passed(Passage {
                token: post.token,
                is_follow_up: locked.has_marker,
                left,
            })
        };
        let copy = fence.provenance(locked.has_marker, locked.traits);
        if copy == Provenance::Fresh {
            return Ok(passed(None));
        }
        // A dry run stores nothing, and must not use up a refusal.
        if write.is_dry_run() {
            return Ok(passed(Some(fence)));
        }
        let left = match syntax {
            Syntax::Delete(_) => None,
            _ => Some(left_by(reads, syntax, body, locked.json, copy, &fence).await),
        };
        let refuse = |posts: &mut posts::Posts| {
            let fence = posts
                .at(caller, version)
                .and_then(|post| post.fence.as_mut());
            fence.is_none_or(|fence| fence.refuses(copy))
        };
        let crosses = left.as_ref() != Some(&fence);
        Ok(match crosses && self.store.edit(object, refuse).0 {
            true => Check::Refused,
            false => passed(left.filter(|left| !left.is_empty())),
        })
    }

    /// Makes room for a fence, before the retry that needs it is sent.
    pub fn reserve(&self, fence: Fence) -> Result<Reserved, Overflow> {
        let size = serde_json::to_vec(&fence).map_or(usize::MAX, |line| line.len());
        if size > MAX_SIZE {
            return Err(Overflow::TooLarge);
        }
        // The line has the versions and the stored traits too.
        let _room = self.store.reserve(size + 256).ok_or(Overflow::NoMemory)?;
        Ok(Reserved { fence, _room })
    }

    /// Puts up a fence at the version that a retry has stored, and marks the answer. None if the
    /// answer must not go out, because it cannot be read or its fence cannot be saved.
    pub async fn put_up(
        &self,
        write: &Write,
        reserved: Reserved,
        answer: &mut Reply,
    ) -> Option<()> {
        let (token, mut fence) = (fastrand::u64(..), reserved.fence);
        let version = mark(write, token, &mut fence, answer).await?;
        let add =
            |posts: &mut posts::Posts| posts.add(write.caller(), token, version, fence, self.now());
        self.store.edit(self.key_of(write), add).1.then_some(())
    }

    /// Moves a fence to the version that a write through it has stored. That answer is marked too,
    /// since the caller may put values from its old copy on it.
    pub async fn advance(&self, write: &Write, passage: Passage, answer: &mut Reply) {
        if let Some(mut fence) = passage.left.filter(|_| !write.is_dry_run())
            && let Some(version) = mark(write, passage.token, &mut fence, answer).await
        {
            self.store.edit(self.key_of(write), |posts| {
                posts.advance(passage.token, version, fence)
            });
        }
    }

    /// The key of an object's fences.
    pub fn key(&self, resource: &Resource, object: ObjectId) -> u64 {
        hash((self.port, resource, object))
    }

    /// The key of the fences of the object that is written.
    pub fn key_of(&self, write: &Write) -> u64 {
        self.key(&write.target.resource, write.object_id())
    }

    /// Notes a version of the object, so that the fences at earlier ones come down in time.
    pub fn reached(&self, object: u64, version: u64) {
        if self.store.has(object) {
            self.store
                .edit(object, |posts| posts.reached(version, self.now()));
        }
    }

    /// Frees what has expired.
    pub fn sweep(&self) {
        self.store.sweep(self.now());
    }

    fn now(&self) -> i64 {
        (self.clock)().as_second()
    }
}

/// What an update or a patch would leave of a fence.
async fn left_by(
    reads: &Reads<'_>,
    syntax: Syntax,
    body: &Bytes,
    mut json: Bytes,
    copy: Provenance,
    fence: &Fence,
) -> Fence {
    let target = &reads.write.target;
    let is_protobuf = syntax == Syntax::Object(Encoding::Protobuf);
    let parts = Parts {
        // On built-in types the status subresource stores metadata too.
        metadata: target.subresource.is_empty()
            || target.is_status() && target.resource.is_built_in(),
        spec: !target.is_status(),
        // The kinds that have protobuf take their status only through a subresource.
        status: !is_protobuf || !target.subresource.is_empty(),
    };
    if is_protobuf
        && fence.guards(Parts {
            metadata: false,
            ..parts
        })
    {
        // If the server does not translate it, the body counts as overwriting all of the status.
        let translated = reads.translate(body).await;
        let object = translated.as_deref().unwrap_or(br#"{"status":0}"#);
        json = with_metadata_of(object, &json).unwrap_or_default().into();
    }
    let after = async |parts| {
        let (fence, json) = (fence.clone(), json.clone());
        let is_patch = !matches!(syntax, Syntax::Object(_));
        worker::run(json.len(), move || {
            let body = &String::from_utf8_lossy(&json);
            fence.after(&Edit {
                body,
                is_patch,
                parts,
                copy,
            })
        })
        .await
    };
    let left = after(parts).await;
    if left == *fence || !target.subresource.is_empty() {
        return left;
    }
    let without_status = after(Parts {
        status: false,
        ..parts
    })
    .await;
    // Whether the server stores the status of an update is looked up only if the verdict turns on it.
    match without_status != *fence || reads.has_status_subresource().await.unwrap_or(false) {
        true => without_status,
        false => left,
    }
}

fn with_metadata_of(object: &[u8], other: &[u8]) -> Option<Vec<u8>> {
    json::splice(
        &json::members(object)?,
        [("metadata", json::members(other)?.get("metadata"))],
    )
}

/// Gives an answer the marker of its fence, and tells the fence what was stored. Returns that version.
async fn mark(write: &Write, token: u64, fence: &mut Fence, answer: &mut Reply) -> Option<u64> {
    let ((encoding, stored), shows) = answer.plain.clone().zip(answer.shows.as_ref())?;
    let (version, resource_version) = (shows.version()?, shows.resource_version.clone());
    let marker = Marker {
        token: token.into(),
        resource_version,
    };
    let link = marker.self_link(write.object_path());
    let (traits, marked) = worker::run(stored.len(), move || {
        (
            locked::traits(encoding, &stored),
            encoding.with_self_link(&stored, &link),
        )
    })
    .await;
    fence.follow(traits);
    answer.replace_body(encoding, marked?.into());
    Some(version)
}
