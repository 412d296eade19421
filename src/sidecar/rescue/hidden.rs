//! Gives a hidden answer its encoding and its marker, and remembers it for follow-up writes.

use std::sync::Arc;

use bytes::Bytes;
use tokio::time::Instant;

use super::{
    base::Base,
    conflict::Conflict,
    judge::RetryPlan,
    remembered::{HiddenAnswer, HiddenAnswers},
    versions::Gathered,
};
use crate::base::worker;
use crate::engine::{
    decision::{self, Draft, Side},
    merge::Endpoint,
};
use crate::kube::wire::{
    json,
    marker::Marker,
    object::Encoding,
    protobuf::{self, Composite},
};
use crate::sidecar::write::Reply;

/// Whether the answer can be given in an encoding that the caller accepts. This must be known before
/// the retry is sent.
pub fn is_possible(conflict: &Conflict, gathered: &Gathered, draft: &Draft) -> bool {
    let lock = &conflict.lock;
    match &gathered.base {
        Ok(base) if lock.answer_in == Encoding::Protobuf => {
            // With no schemas here, a part that both sides changed can only come from the caller's
            // own bytes.
            let has_bytes = lock.encoding == Encoding::Protobuf
                || ![draft.spec, draft.status].contains(&Side::Ours);
            let is_usual =
                |object: &Bytes| !has_status(&base.json) || protobuf::has_usual_fields(object);
            has_bytes && base.protobuf.as_ref().is_some_and(is_usual)
        }
        _ => true,
    }
}

/// Turns the server's reply to a stored retry into a hidden answer. None if that reply cannot be read.
pub async fn give(
    conflict: &Arc<Conflict>,
    gathered: Gathered,
    plan: RetryPlan,
    reply: &mut Reply,
    copies: &HiddenAnswers,
) -> Option<()> {
    let Conflict { write, lock, .. } = &**conflict;
    let marker = Marker {
        token: fastrand::u128(..),
        resource_version: lock.meta.resource_version.clone(),
    };
    // A dry run stores nothing, so the caller's next write still has the base that this one had.
    let link = if write.is_dry_run() {
        lock.meta.self_link.clone()
    } else {
        marker.self_link(write.object_path())
    };
    let (encoding, stored) = reply.plain.take()?;
    let (base, draft, shared) = (gathered.base.ok()?, plan.draft?, conflict.clone());
    let finished = worker::run(base.json.len() + stored.len(), move || match encoding {
        Encoding::Json => Some((draft.finish(&base.json, &stored, &link).ok()?.json, None)),
        Encoding::Protobuf => {
            let expected = expected(&shared, &gathered.theirs.json, &plan.body, &stored)?;
            in_protobuf(&shared, &base, &draft, &expected, &stored, &link)
                .map(|(json, protobuf)| (json, Some(protobuf)))
        }
    });
    let (json, protobuf) = finished.await?;
    let (json, protobuf) = (Bytes::from(json), protobuf.map(Bytes::from));
    reply.replace_body(encoding, protobuf.clone().unwrap_or_else(|| json.clone()));
    reply.is_hidden = true;
    if let Some(stored) = reply
        .shows
        .as_ref()?
        .version()
        .filter(|_| !write.is_dry_run())
    {
        let copy = HiddenAnswer {
            base: Base { json, protobuf },
            stored,
            skipped_own_write: plan.skips_own_write,
            follow_ups: conflict.follow_ups(),
        };
        copies.add(lock.key(write, marker.token), copy, Instant::now());
    }
    Some(())
}

/// What the server has stored, as JSON, as far as that can be told from its protobuf.
fn expected(conflict: &Conflict, theirs: &[u8], retry: &[u8], stored: &[u8]) -> Option<Vec<u8>> {
    let asked = decision::expected(theirs, retry, conflict.lock.form).ok()?;
    let (metadata, theirs) = (protobuf::writable_metadata(stored)?, json::members(theirs)?);
    // The kinds that have protobuf take their status only through its subresource.
    let status = (conflict.endpoint() == Endpoint::Object)
        .then(|| ("status", theirs.get("status").copied()));
    json::splice(
        &json::members(&asked)?,
        [("metadata", Some(&*metadata))].into_iter().chain(status),
    )
}

/// The answer as JSON, to be remembered, and as protobuf, put together from the versions that have
/// each part.
fn in_protobuf(
    conflict: &Conflict,
    base: &Base,
    draft: &Draft,
    expected: &[u8],
    stored: &[u8],
    link: &str,
) -> Option<(Vec<u8>, Vec<u8>)> {
    let answer = draft.finish(&base.json, expected, link).ok()?;
    let read = &base.protobuf.as_ref()?[..];
    let from = |source| match source {
        Side::Stored => stored,
        Side::Base => read,
        Side::Ours => &conflict.lock.body[..],
    };
    let composite = Composite {
        envelope: stored,
        metadata: read,
        edits: &answer.metadata,
        spec: from(draft.spec),
        status: has_status(&base.json).then(|| from(draft.status)),
    };
    Some((answer.json, composite.encode()?))
}

fn has_status(object: &[u8]) -> bool {
    json::members(object).is_some_and(|object| object.contains_key("status"))
}
