//! The caller's body as JSON, for the decision.
//!
//! With no schemas here, only the metadata of a protobuf body can be read. A dry run has the server
//! translate the rest, but audit logs and admission webhooks see it, so it is the last resort.

use bytes::Bytes;

use super::{
    base::Base,
    conflict::Conflict,
    reads::{Reads, Version},
    reason::{Declined, Reason},
};
use crate::base::{body::charged, worker};
use crate::engine::merge::{Endpoint, Strategy, is_spec};
use crate::kube::wire::{
    json::{self, raw},
    object::Encoding,
    protobuf,
};

/// What the caller sent.
#[derive(Clone)]
pub struct Ours {
    pub json: Bytes,
    /// A placeholder stands for its status, or in an update for its spec. It can be retried only as
    /// the caller's own bytes, and holds only against the version of theirs that it was read for.
    pub is_opaque: bool,
}

impl Ours {
    /// Gets the caller's body as JSON, with as few further requests as the conflict allows.
    pub async fn read(
        reads: &Reads<'_>,
        conflict: &Conflict,
        base: &Result<Base, Declined>,
        theirs: &Version,
    ) -> Result<Self, Declined> {
        let (body, endpoint) = (&conflict.lock.body, conflict.endpoint());
        if conflict.lock.encoding == Encoding::Json {
            return Ok(Self {
                json: body.clone(),
                is_opaque: false,
            });
        }
        if let Ok(base) = base {
            let is_update = endpoint == Endpoint::Object;
            let is_same = |base: &Bytes| protobuf::same_beside_metadata(base, body);
            // Most updates change only metadata.
            if is_update && base.protobuf.as_ref().is_some_and(is_same) {
                return Self::like(&base.json, body, None).await;
            }
            if can_stay_opaque(reads, conflict, base, theirs).await? {
                return Self::like(&base.json, body, Some(endpoint)).await;
            }
            // A dry run of a stale spec could also fail, on a field that has become immutable.
            if is_update
                && has_base_spec(reads, conflict, theirs, base)
                    .await
                    .unwrap_or(false)
            {
                return Self::like(&base.json, body, None).await;
            }
        } else if conflict.strategy != Strategy::Overwrite {
            // Without a base there is nothing to compare it with.
            return Self::like(&theirs.json, body, Some(endpoint)).await;
        }
        Self::like(&reads.translate(body).await?, body, None).await
    }

    /// A JSON object with the metadata of the caller's protobuf, and optionally with a placeholder
    /// for what an endpoint writes.
    async fn like(
        object: &Bytes,
        body: &Bytes,
        opaque: Option<Endpoint>,
    ) -> Result<Self, Declined> {
        let (object, body) = (object.clone(), body.clone());
        let json = worker::run(object.len() + body.len(), move || {
            let object = json::members(&object)?;
            let placeholder = opaque.map(|endpoint| match endpoint {
                Endpoint::Status => ("status", raw(br#""changed""#)),
                // It stands for the whole spec, even of a kind that spreads that over several members.
                Endpoint::Object => ("spec", raw(br#""changed""#)),
            });
            let metadata = protobuf::writable_metadata(&body)?;
            let metadata = ("metadata", Some(&*metadata));
            json::splice(&object, placeholder.into_iter().chain([metadata]))
        });
        Ok(Self {
            json: charged(json.await.ok_or(Reason::Encoding)?)?,
            is_opaque: opaque.is_some(),
        })
    }
}

/// The retry of an opaque body: the caller's own bytes, with the metadata and the lock of the retry
/// that the decision made.
pub fn opaque_retry(body: &[u8], retry: &[u8]) -> Option<Vec<u8>> {
    let metadata = json::members(retry)?.get("metadata")?.get();
    protobuf::as_retry(body, &serde_json::from_str(metadata).ok()?)
}

/// Whether the verdict does not depend on what the body has beside its metadata.
async fn can_stay_opaque(
    reads: &Reads<'_>,
    conflict: &Conflict,
    base: &Base,
    theirs: &Version,
) -> Result<bool, Declined> {
    if conflict.strategy == Strategy::Observe {
        return Ok(true);
    }
    // An answer in protobuf is remembered as JSON, which has to come from somewhere.
    if conflict.lock.answer_in != Encoding::Json {
        return Ok(false);
    }
    // `strict` rescues only if theirs left both the spec and the status alone.
    if conflict.strategy == Strategy::Strict {
        return Ok(true);
    }
    let [same_spec, same_status] = same_parts(&base.json, &theirs.json).await;
    Ok(match conflict.endpoint() {
        // Kubernetes' own resources ignore the spec in a status write. An aggregated API server might not.
        Endpoint::Status => {
            same_status && (same_spec || conflict.write.target.resource.is_built_in())
        }
        Endpoint::Object => same_spec && (same_status || reads.has_status_subresource().await?),
    })
}

/// Whether a protobuf update leaves the spec alone, and has a status that the server ignores. A
/// follow-up's base exists only as JSON, so the stored version that it was made from stands in for it.
async fn has_base_spec(
    reads: &Reads<'_>,
    conflict: &Conflict,
    theirs: &Version,
    base: &Base,
) -> Result<bool, Declined> {
    let lock = &conflict.lock;
    let read = match base.protobuf.clone() {
        Some(read) => read,
        None => {
            let exact = reads.at(&lock.meta.resource_version).await?;
            let read = reads.base(exact, &lock.meta, &theirs.meta).await?;
            let [same_spec, _] = same_parts(&read.json, &base.json).await;
            if !same_spec {
                return Ok(false);
            }
            reads.as_protobuf(&read).await?
        }
    };
    Ok(protobuf::same_spec(&read, &lock.body) && reads.has_status_subresource().await?)
}

/// Whether two objects spell their spec, and their status, in the same way.
async fn same_parts(a: &Bytes, b: &Bytes) -> [bool; 2] {
    let (a, b) = (a.clone(), b.clone());
    worker::run(a.len() + b.len(), move || {
        let Some((a, b)) = json::members(&a).zip(json::members(&b)) else {
            return [false; 2];
        };
        let is_same = |name: &str| json::text(&a, name) == json::text(&b, name);
        let mut names = a.keys().chain(b.keys());
        [
            names.all(|name| !is_spec(name) || is_same(name)),
            is_same("status"),
        ]
    })
    .await
}
