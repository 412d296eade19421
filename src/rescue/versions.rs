//! Gathers the three versions that a rescue compares.

use bytes::Bytes;
use serde_json::Value;

use super::{
    conflict::Conflict,
    copies::Copy,
    reads::{Past, Reads, Version},
    reason::{Declined, Reason},
};
use crate::{
    body::charged,
    merge::{Endpoint, is_spec},
    wire::{
        json,
        object::{Encoding, Meta},
        protobuf,
    },
};

/// Base, ours and theirs, each as JSON.
pub struct Gathered {
    /// `overwrite` can do without.
    pub base: Result<Base, Declined>,
    pub ours: Bytes,
    pub theirs: Version,
}

/// What the caller read.
pub struct Base {
    pub json: Bytes,
    /// Present where the caller's body or its answer is protobuf and has a use for it.
    pub protobuf: Option<Bytes>,
}

/// What the versions are gathered for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Rescue,
    /// An update is explained whether or not the user asked for anything, so that takes reads alone.
    Explain,
}

impl Gathered {
    /// Reads the versions side by side, and notes in `latest` which is the newest.
    ///
    /// If the object is gone or re-created, that is reported rather than a missing base.
    pub async fn read(
        reads: &Reads<'_>,
        conflict: &Conflict,
        purpose: Purpose,
        latest: &mut Option<Meta>,
    ) -> Result<Self, Declined> {
        let (lock, is_status) = (&conflict.lock, conflict.endpoint() == Endpoint::Status);
        if conflict.has_lost_its_base() && conflict.strategy.is_lossless() {
            return Err(Reason::NoBase.into());
        }
        let theirs = async {
            let theirs = current(reads, &lock.meta, latest).await?;
            match (lock.meta.version(), theirs.meta.version()) {
                // The copy was not stale, so something else said 409: a webhook, say.
                _ if lock.meta.resource_version == theirs.meta.resource_version => {
                    Err(Reason::Rejected.into())
                }
                (Some(ours), Some(theirs)) if ours > theirs => Err(Declined::from(Reason::NoBase)),
                _ => Ok(theirs),
            }
        };
        let exact = async {
            Ok(match conflict.copy {
                Some(_) => Ok(Past::Absent),
                None => reads.at(&lock.meta.resource_version).await,
            })
        };
        let translated = async {
            let is_needed = lock.encoding == Encoding::Protobuf && is_status;
            Ok(if is_needed {
                Some(reads.translate(&lock.body).await)
            } else {
                None
            })
        };
        let (theirs, exact, translated) = tokio::try_join!(theirs, exact, translated)?;

        let base = match (&conflict.copy, exact) {
            (Some(copy), _) => remembered(copy, &theirs),
            (None, Ok(exact)) => read_base(reads, conflict, purpose, exact, &theirs).await,
            (None, Err(declined)) => Err(declined),
        };
        let base = match base {
            Err(declined)
                if !is_status
                    || matches!(declined.reason, Reason::Recreated | Reason::Overloaded) =>
            {
                return Err(declined);
            }
            base => base,
        };
        let ours = match (lock.encoding, translated, &base) {
            (Encoding::Json, ..) => lock.body.clone(),
            (_, Some(translated), _) => with_own_metadata(&translated?, &lock.body, None)?,
            (_, None, base) => {
                update_as_json(
                    reads,
                    conflict,
                    &theirs,
                    base.as_ref().map_err(Clone::clone)?,
                    purpose,
                )
                .await?
            }
        };
        Ok(Self { base, ours, theirs })
    }
}

/// Theirs, if it is still the object that `known` describes.
pub async fn current(
    reads: &Reads<'_>,
    known: &Meta,
    latest: &mut Option<Meta>,
) -> Result<Version, Declined> {
    let theirs = reads.theirs().await?;
    *latest = Some(theirs.meta.clone());
    if known.uid.is_empty() || known.uid == theirs.meta.uid {
        Ok(theirs)
    } else {
        Err(Reason::Recreated.into())
    }
}

fn remembered(copy: &Copy, theirs: &Version) -> Result<Base, Declined> {
    // The caller may have left the UID out of its body.
    match Encoding::Json.meta(&copy.json) {
        Some(meta) if meta.uid == theirs.meta.uid => Ok(Base {
            json: copy.json.clone(),
            protobuf: copy.protobuf.clone(),
        }),
        _ => Err(Reason::Recreated.into()),
    }
}

async fn read_base(
    reads: &Reads<'_>,
    conflict: &Conflict,
    purpose: Purpose,
    exact: Past,
    theirs: &Version,
) -> Result<Base, Declined> {
    let lock = &conflict.lock;
    let base = reads.base(exact, &lock.meta, &theirs.meta).await?;
    let needs_protobuf = lock.encoding == Encoding::Protobuf
        && conflict.endpoint() == Endpoint::Object
        || lock.answer_in == Encoding::Protobuf && purpose == Purpose::Rescue;
    let protobuf = if needs_protobuf {
        Some(reads.as_protobuf(&base).await?)
    } else {
        None
    };
    Ok(Base {
        json: base.json,
        protobuf,
    })
}

/// Most updates change only metadata, which can be read here. A dry run of a stale spec could also
/// fail on a field that has become immutable meanwhile, such as a pod's node.
async fn update_as_json(
    reads: &Reads<'_>,
    conflict: &Conflict,
    theirs: &Version,
    base: &Base,
    purpose: Purpose,
) -> Result<Bytes, Declined> {
    let body = &conflict.lock.body;
    if base
        .protobuf
        .as_ref()
        .is_some_and(|base| protobuf::same_beside_metadata(base, body))
    {
        return with_own_metadata(&base.json, body, None);
    }
    if purpose == Purpose::Explain {
        // All that is known is that the spec changed somewhere.
        return with_own_metadata(&base.json, body, Some("changed".into()));
    }
    match reads.translate(body).await {
        Ok(translated) => with_own_metadata(&translated, body, None),
        Err(declined)
            if declined.reason == Reason::Rejected
                && has_base_spec(reads, conflict, theirs, base).await? =>
        {
            with_own_metadata(&base.json, body, None)
        }
        Err(declined) => Err(declined),
    }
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
    let read = reads
        .base(
            reads.at(&lock.meta.resource_version).await?,
            &lock.meta,
            &theirs.meta,
        )
        .await?;
    let spec = |object| -> Option<Vec<_>> {
        let members = json::members(object)?
            .into_iter()
            .filter(|(name, _)| is_spec(name));
        Some(members.map(|(name, raw)| (name, raw.get())).collect())
    };
    Ok(spec(&read.json) == spec(&base.json)
        && protobuf::same_spec(&reads.as_protobuf(&read).await?, &lock.body)
        && reads.has_status_subresource().await?)
}

/// A JSON object with the metadata of the caller's protobuf, and optionally with a stand-in for its spec.
fn with_own_metadata(object: &[u8], body: &[u8], spec: Option<Value>) -> Result<Bytes, Declined> {
    let spliced = json::members(object)
        .zip(protobuf::writable_metadata(body))
        .and_then(|(object, metadata)| {
            let name = object
                .keys()
                .map(String::as_str)
                .find(|name| is_spec(name))
                .unwrap_or("spec");
            json::splice(
                &object,
                [("metadata", metadata)]
                    .into_iter()
                    .chain(spec.map(|spec| (name, spec))),
            )
        });
    Ok(charged(spliced.ok_or(Reason::Encoding)?)?)
}
