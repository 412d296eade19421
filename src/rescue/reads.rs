//! The reads of a rescue. Each goes as the caller, so restatus needs no rights of its own.

use bytes::Bytes;
use http::{
    HeaderValue, Method, StatusCode,
    header::{ACCEPT, ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE},
};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::Write;
use crate::{
    body::{Overflow, Payload, charged},
    merge::Reason,
    upstream::{Head, Upstream},
    wire::{
        object::{Encoding, Meta},
        protobuf, selector,
    },
};

pub const JSON: HeaderValue = HeaderValue::from_static("application/json");
const MAX_STEPS_BACK: usize = 8;

/// One stored version of the object, as JSON.
pub struct Version {
    pub meta: Meta,
    pub json: Bytes,
}

impl Version {
    fn new(json: Bytes) -> Result<Self, Reason> {
        Ok(Self {
            meta: Encoding::Json.meta(&json).ok_or(Reason::Encoding)?,
            json,
        })
    }
}

/// What a read at a past revision finds.
pub enum Past {
    Found(Version),
    /// The object did not exist then.
    Absent,
    Compacted,
}

/// Why a request brought no object.
enum Miss {
    Refused(StatusCode),
    Failed(Reason),
}

impl From<Miss> for Reason {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::Failed(reason) => reason,
            Miss::Refused(status) => match status.as_u16() {
                401 | 403 => Self::Forbidden,
                404 => Self::Gone,
                429 => Self::Overloaded,
                400..500 => Self::Rejected,
                _ => Self::Upstream,
            },
        }
    }
}

impl From<Overflow> for Reason {
    fn from(overflow: Overflow) -> Self {
        match overflow {
            Overflow::TooLarge => Self::TooLarge,
            Overflow::NoMemory => Self::Overloaded,
        }
    }
}

pub struct Reader<'a> {
    upstream: &'a Upstream,
    write: &'a Write,
}

impl<'a> Reader<'a> {
    pub fn new(upstream: &'a Upstream, write: &'a Write) -> Self {
        Self { upstream, write }
    }

    /// The current version, by whichever right the caller has.
    pub async fn theirs(&self) -> Result<Version, Reason> {
        let status_path = self.write.head.path.path().trim_end_matches('/');
        let object_path = status_path
            .rsplit_once('/')
            .map_or(status_path, |(object, _)| object);
        let mut found = self.get(object_path.into()).await.map(Some);
        if matches!(found, Err(Miss::Refused(StatusCode::FORBIDDEN))) {
            found = self.list(None).await;
        }
        if matches!(found, Err(Miss::Refused(StatusCode::FORBIDDEN))) {
            found = self.get(status_path.into()).await.map(Some);
        }
        Version::new(found?.ok_or(Reason::Gone)?)
    }

    /// The object as it was at a revision.
    pub async fn at(&self, revision: &str) -> Result<Past, Reason> {
        match self.list(Some(revision)).await {
            Ok(Some(json)) => Version::new(json).map(Past::Found),
            Ok(None) => Ok(Past::Absent),
            Err(Miss::Refused(StatusCode::GONE)) => Ok(Past::Compacted),
            Err(miss) => Err(match miss.into() {
                // This server keeps no history, or cannot list this resource.
                Reason::Gone | Reason::Rejected => Reason::NoBase,
                reason => reason,
            }),
        }
    }

    /// The version that the caller read, given what was found at its revision.
    ///
    /// An object that sat unchanged for minutes has a revision that is compacted. That version
    /// itself is still there, at the revision just before the one that replaced it.
    pub async fn base(&self, exact: Past, ours: &Meta, theirs: &Meta) -> Result<Version, Reason> {
        let is_compacted = matches!(exact, Past::Compacted);
        let (mut found, mut after) = (exact, theirs.version());
        for step in 0..=MAX_STEPS_BACK {
            match found {
                Past::Found(version) if version.meta.uid != theirs.uid => {
                    return Err(Reason::Recreated);
                }
                Past::Found(version) if version.meta.resource_version == ours.resource_version => {
                    return Ok(version);
                }
                Past::Found(version) if is_compacted => after = version.meta.version(),
                Past::Compacted if step == 0 => {}
                // It came into being after the version that the caller read.
                Past::Absent if is_compacted => return Err(Reason::Recreated),
                _ => break,
            }
            let Some(after) = after.filter(|after| {
                step < MAX_STEPS_BACK && ours.version().is_some_and(|ours| *after > ours)
            }) else {
                break;
            };
            found = self.at(&(after - 1).to_string()).await?;
        }
        Err(Reason::NoBase)
    }

    /// What the server would store for this body of the caller's, as JSON. None if it conflicts.
    pub async fn dry_run(&self, body: Bytes) -> Result<Option<Bytes>, Reason> {
        let path = &self.write.head.path;
        let separator = if path.query().is_some() { '&' } else { '?' };
        match self
            .fetch(Method::PUT, format!("{path}{separator}dryRun=All"), body)
            .await
        {
            Err(Miss::Refused(StatusCode::CONFLICT)) => Ok(None),
            stored => Ok(Some(stored?)),
        }
    }

    /// With no schemas here, it is the server that turns the caller's protobuf into JSON.
    pub async fn translate(&self, body: &[u8]) -> Result<Bytes, Reason> {
        let unconditional = protobuf::without_resource_version(body).ok_or(Reason::Encoding)?;
        self.dry_run(charged(unconditional)?)
            .await?
            .ok_or(Reason::Rejected)
    }

    async fn list(&self, revision: Option<&str>) -> Result<Option<Bytes>, Miss> {
        #[derive(Deserialize)]
        struct List<'a> {
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        let target = &self.write.target;
        let by_name = selector::by_name(&target.name);
        let exact = revision.into_iter().flat_map(|revision| {
            [
                ("resourceVersion", revision),
                ("resourceVersionMatch", "Exact"),
            ]
        });
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("fieldSelector", &by_name)
            .extend_pairs(exact)
            .finish();
        let json = self
            .get(format!("{}?{query}", target.collection_path))
            .await?;
        let list: List =
            serde_json::from_slice(&json).map_err(|_| Miss::Failed(Reason::Encoding))?;
        match list.items.unwrap_or_default()[..] {
            [] => Ok(None),
            [item] => Ok(Some(json.slice_ref(item.get().as_bytes()))),
            // An aggregated server that ignores the selector.
            _ => Err(Miss::Failed(Reason::Rejected)),
        }
    }

    async fn get(&self, path: String) -> Result<Bytes, Miss> {
        self.fetch(Method::GET, path, Bytes::new()).await
    }

    async fn fetch(&self, method: Method, path: String, body: Bytes) -> Result<Bytes, Miss> {
        let path = path
            .try_into()
            .map_err(|_| Miss::Failed(Reason::TooLarge))?;
        let mut head = Head {
            method,
            path,
            ..self.write.head.clone()
        };
        head.headers.insert(ACCEPT, JSON);
        head.headers.remove(ACCEPT_ENCODING);
        head.headers.remove(CONTENT_LENGTH);
        if body.is_empty() {
            head.headers.remove(CONTENT_TYPE);
        } else {
            head.headers.insert(CONTENT_LENGTH, body.len().into());
        }
        let response = self
            .upstream
            .send(&head, Payload::Whole(body))
            .await
            .map_err(|_| Miss::Failed(Reason::Upstream))?;
        if response.status() != StatusCode::OK {
            return Err(Miss::Refused(response.status()));
        }
        let payload = Payload::hold(response.into_body())
            .await
            .map_err(|_| Miss::Failed(Reason::Upstream))?;
        payload
            .whole()
            .cloned()
            .map_err(|overflow| Miss::Failed(overflow.into()))
    }
}
