//! The model of the API server, as HTTP, with a network that delays and loses.

use std::{ops::RangeInclusive, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::stream::unfold;
use http::{
    HeaderName, Method, Response,
    header::{CONTENT_TYPE, DATE, USER_AGENT},
};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use jiff::fmt::rfc2822::DateTimePrinter;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    time::{sleep, sleep_until},
};

use super::{
    cells::version,
    millis, now, one_in,
    storage::{Commit, Origin, Storage},
};
use crate::base::body::{Body, BoxError, Payload, boxed, full, header};
use crate::engine::merge::patch;
use crate::kube::{
    upstream::{ApiServer, Exchange, Failure, Head},
    wire::path::{Query, Target},
};

/// The header by which a commit is traced to its request, through any retry.
pub const ATTEMPT: HeaderName = HeaderName::from_static("attempt");

/// One API server. Its clones are the same server.
#[derive(Clone, Default)]
pub struct Model {
    storage: Arc<Mutex<Storage>>,
    conditions: Arc<Mutex<Conditions>>,
    changed: Arc<Notify>,
}

/// How the server and the way to it behave.
#[derive(Clone, Default)]
pub struct Conditions {
    /// The milliseconds that a request takes each way. None is one.
    pub trip: Option<RangeInclusive<u64>>,
    pub read_time: Duration,
    pub write_time: Duration,
    /// One write in so many gets no answer, and half of those are stored late. Zero is none.
    pub loses_one_in: u32,
    pub watch_lag: Duration,
    pub watches_are_frozen: bool,
    /// Each watch breaks when this changes.
    pub breaks: u32,
}

impl Model {
    /// Reads or changes what is stored, with no request.
    pub fn with<T>(&self, visit: impl FnOnce(&mut Storage) -> T) -> T {
        self.changed.notify_waiters();
        visit(&mut self.storage.lock())
    }

    /// Changes how it behaves from now on.
    pub fn set(&self, change: impl FnOnce(&mut Conditions)) {
        self.changed.notify_waiters();
        change(&mut self.conditions.lock());
    }

    fn answer(&self, head: &Head, body: &[u8]) -> Response<Body> {
        let query = Query(head.path.query().unwrap_or_default());
        let (code, body) = match query.flag("watch") {
            Some(true) => (200, self.watch(number(query, "resourceVersion").unwrap())),
            _ => match self.with(|storage| act(storage, head, query, body)) {
                Ok(object) => (200, full(object.to_string())),
                Err(code) => (
                    code,
                    full(json!({"kind": "Status", "code": code}).to_string()),
                ),
            },
        };
        let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&now());
        let response = Response::builder().status(code).header(DATE, date.unwrap());
        (response.header(CONTENT_TYPE, "application/json").body(body)).unwrap()
    }

    /// Every change after a revision, whatever the request selects.
    fn watch(&self, revision: u64) -> Body {
        let breaks = self.conditions.lock().breaks;
        let events = unfold(
            (self.clone(), revision),
            move |(model, revision)| async move {
                let (frame, revision) = match model.next_change(revision, breaks).await {
                    Some(commit) => (Ok(Frame::data(event(&commit))), version(&commit.after)),
                    None => (Err(BoxError::from("the connection broke")), revision),
                };
                Some((frame, (model, revision)))
            },
        );
        boxed(StreamBody::new(events))
    }

    async fn next_change(&self, revision: u64, breaks: u32) -> Option<Commit> {
        loop {
            let (changed, conditions) = (self.changed.notified(), self.conditions.lock().clone());
            let is_next =
                |it: &&Commit| version(&it.after) == revision + 1 && it.after != it.before;
            let next = self.storage.lock().commits.iter().rfind(is_next).cloned();
            match next {
                _ if conditions.breaks != breaks => return None,
                Some(commit) if !conditions.watches_are_frozen => {
                    sleep_until(commit.at + conditions.watch_lag).await;
                    return Some(commit);
                }
                _ => changed.await,
            }
        }
    }
}

impl ApiServer for Model {
    fn send<'a>(&'a self, head: &'a Head, payload: Payload) -> Exchange<'a> {
        let conditions = self.conditions.lock().clone();
        let trip = || millis(conditions.trip.clone().map_or(1, fastrand::u64));
        let (mut there, back) = (trip(), trip());
        let is_lost = head.method != Method::GET && one_in(conditions.loses_one_in);
        there += match head.method {
            Method::GET => conditions.read_time,
            _ if is_lost && fastrand::bool() => millis(fastrand::u64(..200)),
            _ => conditions.write_time,
        };
        let (model, head) = (self.clone(), head.clone());
        Box::pin(async move {
            let body = payload.into_body().collect().await.unwrap().to_bytes();
            // The server goes on with a request whose sender has left.
            let handled = tokio::spawn(async move {
                sleep(there).await;
                model.answer(&head, &body)
            });
            let answer = match is_lost {
                true => Err(Failure::Lost("the connection broke".into())),
                false => Ok(handled.await.unwrap()),
            };
            sleep(back).await;
            answer
        })
    }

    fn upgrade<'a>(&'a self, _: &'a Head, _: Body) -> Exchange<'a> {
        Box::pin(async { Err(Failure::Connect("the model has no upgrades".into())) })
    }
}

/// The answer to anything but a watch. The error is a status code.
fn act(storage: &mut Storage, head: &Head, query: Query, body: &[u8]) -> Result<Value, u16> {
    let Some(target) = Target::parse(head.path.path()) else {
        return Ok(json!({"resources": [{"name": "widgets"}, {"name": "widgets/status"}]}));
    };
    if target.name.is_empty() {
        let revision = number(query, "resourceVersion").unwrap_or(storage.revision);
        let selector = query.get("fieldSelector").unwrap();
        let found = storage.at(selector.trim_start_matches("metadata.name="), revision);
        return match revision < storage.compacted {
            true => Err(410),
            false => Ok(json!({"items": Vec::from_iter(found)})),
        };
    }
    let stored = storage.get(&target.name).ok_or(404u16)?;
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let origin = Origin {
        attempt: header(&head.headers, ATTEMPT).parse().ok(),
        manager: header(&head.headers, USER_AGENT).split('/').next().unwrap(),
        is_status: target.is_status(),
    };
    match head.method {
        Method::GET => Ok(stored),
        Method::PUT => storage.update(&stored, &body, origin),
        Method::PATCH => {
            let mut patched = stored.clone();
            patch::apply(&mut patched, &body);
            storage.update(&stored, &patched, origin)
        }
        _ if body["preconditions"]["resourceVersion"] != stored["metadata"]["resourceVersion"] => {
            Err(409)
        }
        _ => Ok(storage.delete(&stored, origin.attempt)),
    }
}

fn event(commit: &Commit) -> Bytes {
    let kind = match (commit.before.is_null(), commit.is_gone) {
        (true, _) => "ADDED",
        (_, true) => "DELETED",
        _ => "MODIFIED",
    };
    format!("{}\n", json!({"type": kind, "object": commit.after})).into()
}

fn number(query: Query, name: &str) -> Option<u64> {
    query.get(name)?.parse().ok()
}
