//! The reads of a rescue. Each goes as the caller, so restatus needs no rights of its own.

use bytes::Bytes;
use http::{
    HeaderValue, Method, StatusCode,
    header::{ACCEPT, ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, DATE},
};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::reason::{Declined, Reason};
use crate::base::body::{Payload, charged, header};
use crate::kube::{
    upstream::{ApiServer, Failure, Head},
    wire::{
        object::{Encoding, Meta},
        protobuf, selector,
    },
};
use crate::sidecar::write::Write;

/// How far a rescue follows an object's history, one read for each version.
pub const MAX_STEPS_BACK: usize = 8;

/// One stored version of the object, as JSON.
#[derive(Clone)]
pub struct Version {
    pub meta: Meta,
    pub json: Bytes,
    /// The revision at which it was found, unless it was read as the current one.
    revision: Option<String>,
    /// The API server's clock when it was read.
    pub read_at: Option<Timestamp>,
}

/// What a read at a past revision finds.
pub enum Past {
    Found(Box<Version>),
    /// The object did not exist then.
    Absent,
    Compacted,
}

/// Reads on behalf of one write.
pub struct Reads<'a> {
    pub server: &'a dyn ApiServer,
    pub write: &'a Write,
}

/// The body of a 200, and the API server's clock when it was sent.
struct Fetched {
    body: Bytes,
    at: Option<Timestamp>,
}

impl Reads<'_> {
    /// The current version, by whichever right the caller has.
    pub async fn theirs(&self) -> Result<Version, Declined> {
        let is_forbidden = |found: &Result<_, Declined>| {
            found
                .as_ref()
                .is_err_and(|declined| declined.code == Some(StatusCode::FORBIDDEN))
        };
        let mut found = self
            .get(self.write.object_path().into(), Encoding::Json)
            .await
            .map(Some);
        if is_forbidden(&found) {
            found = self.list(None).await;
        }
        if is_forbidden(&found) && self.write.target.is_status() {
            found = self
                .get(self.write.head.path.path().into(), Encoding::Json)
                .await
                .map(Some);
        }
        found?.ok_or(Reason::Gone)?.into_version(None)
    }

    /// The object as it was at a revision.
    pub async fn at(&self, revision: &str) -> Result<Past, Declined> {
        match self.list(Some(revision)).await {
            Ok(Some(found)) => Ok(Past::Found(found.into_version(Some(revision))?.into())),
            Ok(None) => Ok(Past::Absent),
            Err(declined) if declined.code == Some(StatusCode::GONE) => Ok(Past::Compacted),
            // This server keeps no history, or cannot list this resource.
            Err(declined) if matches!(declined.reason, Reason::Gone | Reason::Rejected) => {
                Err(Declined {
                    reason: Reason::NoBase,
                    ..declined
                })
            }
            Err(declined) => Err(declined),
        }
    }

    /// The version that this one replaced.
    pub async fn before(&self, version: Option<u64>) -> Result<Past, Declined> {
        let revision = version.and_then(|version| version.checked_sub(1));
        self.at(&revision.ok_or(Reason::NoBase)?.to_string()).await
    }

    /// The version that the caller read, given what was found at its revision.
    ///
    /// An object that sat unchanged for minutes has a revision that is compacted. That version
    /// itself is still there, at the revision just before the one that replaced it.
    pub async fn base(&self, exact: Past, ours: &Meta, theirs: &Meta) -> Result<Version, Declined> {
        let is_compacted = matches!(exact, Past::Compacted);
        let (mut found, mut after) = (exact, theirs.clone());
        for step in 0..=MAX_STEPS_BACK {
            match found {
                Past::Found(version) if version.meta.uid != theirs.uid => {
                    return Err(Reason::Recreated.into());
                }
                Past::Found(version) if version.meta.resource_version == ours.resource_version => {
                    return Ok(*version);
                }
                Past::Found(version) if is_compacted => after = version.meta,
                Past::Compacted if step == 0 => {}
                // It came into being after the version that the caller read.
                Past::Absent if is_compacted => return Err(Reason::Recreated.into()),
                _ => break,
            }
            if step == MAX_STEPS_BACK
                || ours.version().is_none()
                || after.version() <= ours.version()
            {
                break;
            }
            found = self.before(after.version()).await?;
        }
        Err(Reason::NoBase.into())
    }

    /// A past version once more, as protobuf.
    pub async fn as_protobuf(&self, version: &Version) -> Result<Bytes, Declined> {
        let list = self
            .get(
                self.list_path(version.revision.as_deref()),
                Encoding::Protobuf,
            )
            .await?;
        Ok(charged(
            protobuf::only_item(&list.body).ok_or(Reason::Encoding)?,
        )?)
    }

    /// What the server would store for the caller's protobuf, as JSON. With no schemas here, a dry
    /// run is the only way to read it.
    pub async fn translate(&self, body: &[u8]) -> Result<Bytes, Declined> {
        let unconditional =
            charged(protobuf::without_resource_version(body).ok_or(Reason::Encoding)?)?;
        let path = &self.write.head.path;
        let separator = if path.query().is_some() { '&' } else { '?' };
        let path = format!("{path}{separator}dryRun=All");
        let stored = self
            .fetch(Method::PUT, path, unconditional, Encoding::Json)
            .await?
            .into_version(None)?;
        // Anything else would read as an object from which the caller has removed everything.
        (stored.meta.name == self.write.target.name)
            .then_some(stored.json)
            .ok_or(Reason::Encoding.into())
    }

    /// Whether the resource has a status subresource, so that an update does not write its status.
    pub async fn has_status_subresource(&self) -> Result<bool, Declined> {
        #[derive(Deserialize)]
        struct Discovery {
            resources: Vec<Named>,
        }
        #[derive(Deserialize)]
        struct Named {
            name: String,
        }
        let target = &self.write.target;
        let root = if target.resource.group.is_empty() {
            "api"
        } else {
            "apis"
        };
        let path = format!("{}/{root}/{}", target.resource.prefix, target.api_version());
        let found = self.get(path, Encoding::Json).await?;
        let discovery: Discovery =
            serde_json::from_slice(&found.body).map_err(|_| Reason::Encoding)?;
        let name = format!("{}/status", target.resource.plural);
        Ok(discovery
            .resources
            .iter()
            .any(|resource| resource.name == name))
    }

    async fn list(&self, revision: Option<&str>) -> Result<Option<Fetched>, Declined> {
        #[derive(Deserialize)]
        struct List<'a> {
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        let Fetched { body, at } = self.get(self.list_path(revision), Encoding::Json).await?;
        let list: List = serde_json::from_slice(&body).map_err(|_| Reason::Encoding)?;
        match list.items.unwrap_or_default()[..] {
            [] => Ok(None),
            [item] => Ok(Some(Fetched {
                body: body.slice_ref(item.get().as_bytes()),
                at,
            })),
            // An aggregated server that ignores the selector.
            _ => Err(Reason::Rejected.into()),
        }
    }

    fn list_path(&self, revision: Option<&str>) -> String {
        let target = &self.write.target;
        let exact = (revision.into_iter()).flat_map(|revision| {
            [
                ("resourceVersion", revision),
                ("resourceVersionMatch", "Exact"),
            ]
        });
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("fieldSelector", &selector::by_name(&target.name))
            .extend_pairs(exact)
            .finish();
        format!("{}?{query}", target.collection_path)
    }

    async fn get(&self, path: String, accept: Encoding) -> Result<Fetched, Declined> {
        self.fetch(Method::GET, path, Bytes::new(), accept).await
    }

    async fn fetch(
        &self,
        method: Method,
        path: String,
        body: Bytes,
        accept: Encoding,
    ) -> Result<Fetched, Declined> {
        let path = path.try_into().map_err(|_| Reason::TooLarge)?;
        let mut head = Head {
            method,
            path,
            ..own_request(self.write, &body, accept)
        };
        if body.is_empty() {
            head.headers.remove(CONTENT_LENGTH);
            head.headers.remove(CONTENT_TYPE);
        }
        let response = self
            .server
            .send(&head, Payload::Whole(body))
            .await
            .map_err(|_| Reason::Upstream)?;
        if response.status() != StatusCode::OK {
            return Err(response.status().into());
        }
        let at = DateTimeParser::new()
            .parse_timestamp(header(response.headers(), DATE))
            .ok();
        let payload = Payload::hold(response.into_body()).await.map_err(|error| {
            Failure::Lost(error).noted();
            Reason::Upstream
        })?;
        Ok(Fetched {
            body: payload.whole()?.clone(),
            at,
        })
    }
}

/// The caller's request with a body of ours, asking for an answer that can be read here.
pub fn own_request(write: &Write, body: &[u8], accept: Encoding) -> Head {
    let mut head = write.head.clone();
    head.headers
        .insert(ACCEPT, HeaderValue::from_static(accept.media_type()));
    head.headers.insert(CONTENT_LENGTH, body.len().into());
    head.headers.remove(ACCEPT_ENCODING);
    head
}

impl Fetched {
    fn into_version(self, revision: Option<&str>) -> Result<Version, Declined> {
        Ok(Version {
            meta: Encoding::Json
                .meta_in_prefix(&self.body)
                .ok_or(Reason::Encoding)?,
            json: self.body,
            revision: revision.map(String::from),
            read_at: self.at,
        })
    }
}
