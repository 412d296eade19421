//! Gathers the three versions that a rescue compares.

use bytes::Bytes;
use http::header::ACCEPT;

use super::{
    Write,
    ledger::History,
    plan::{Inputs, Ours, Plan, plan},
    reads::{Reader, Version},
    record::Record,
    write::text,
};
use crate::{
    body::Overflow,
    merge::{Reason, Refusal, Strategy},
    wire::{
        object::{Encoding, Meta},
        protobuf,
    },
};

/// The caller's request, read.
pub struct Sent {
    encoding: Encoding,
    body: Bytes,
    pub meta: Meta,
}

pub struct Read {
    /// `overwrite` can do without.
    base: Result<Version, Reason>,
    ours: Ours,
    pub theirs: Version,
}

impl Sent {
    pub fn new(write: &Write, body: Result<Bytes, Overflow>) -> Result<Self, Reason> {
        let body = body?;
        // The guards must be able to read the answer.
        let encoding = write
            .encoding()
            .filter(|_| Encoding::reads_any_of(text(&write.head.headers, ACCEPT)));
        let encoding = encoding.ok_or(Reason::Encoding)?;
        Ok(Self {
            meta: encoding.meta(&body).ok_or(Reason::Encoding)?,
            encoding,
            body,
        })
    }

    async fn as_json(&self, reader: &Reader<'_>) -> Result<Ours, Reason> {
        if self.encoding == Encoding::Json {
            return Ok(Ours {
                json: self.body.clone(),
                metadata: None,
            });
        }
        let json = reader.translate(&self.body).await?;
        Ok(Ours {
            json,
            metadata: Some(protobuf::writable_metadata(&self.body).ok_or(Reason::Encoding)?),
        })
    }
}

impl Read {
    pub fn plan(
        &self,
        strategy: Strategy,
        write: &Write,
        sent: &Sent,
        history: History,
        record: &mut Record,
    ) -> Result<Plan, Refusal> {
        let inputs = Inputs {
            base: self.base.as_ref().map_err(|reason| *reason),
            ours: &self.ours,
            theirs: &self.theirs,
            api_version: &write.target.api_version(),
            wrote: history.since(sent.meta.version()),
        };
        plan(strategy, &inputs, record)
    }
}

/// All three versions, side by side. What theirs shows comes first among the reasons to stop.
pub async fn read_all(
    reader: &Reader<'_>,
    sent: &Sent,
    record: &mut Record,
) -> Result<Read, Reason> {
    let theirs = async {
        let theirs = current(reader, &sent.meta, record).await?;
        match (sent.meta.version(), theirs.meta.version()) {
            // The copy was not stale, so something else said 409: a webhook, say.
            _ if sent.meta.resource_version == theirs.meta.resource_version => {
                Err(Reason::Rejected)
            }
            (Some(ours), Some(theirs)) if ours > theirs => Err(Reason::NoBase),
            _ => Ok(theirs),
        }
    };
    let exact = async { Ok(reader.at(&sent.meta.resource_version).await) };
    let (theirs, exact, ours) =
        tokio::try_join!(theirs, exact, async { Ok(sent.as_json(reader).await) })?;
    let base = match exact {
        Ok(exact) => reader.base(exact, &sent.meta, &theirs.meta).await,
        Err(reason) => Err(reason),
    };
    match base {
        Err(reason @ (Reason::Recreated | Reason::Overloaded)) => Err(reason),
        base => Ok(Read {
            base,
            ours: ours?,
            theirs,
        }),
    }
}

/// Theirs, if it is still the object that `known` describes.
pub async fn current(
    reader: &Reader<'_>,
    known: &Meta,
    record: &mut Record,
) -> Result<Version, Reason> {
    let theirs = reader.theirs().await?;
    record.theirs = Some(theirs.meta.clone());
    if known.uid.is_empty() || known.uid == theirs.meta.uid {
        Ok(theirs)
    } else {
        Err(Reason::Recreated)
    }
}
