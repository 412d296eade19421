//! The life of a write: send, rescue, answer, cache wait. It is the same for a status, an update and a patch.

use std::{sync::Arc, time::Duration};

use http::{Method, Response, StatusCode, header::CONTENT_LENGTH};
use hyper::body::{Body as _, Incoming};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{conflict::Conflicts, errors::Error};
use crate::{
    body::{Body, MAX_HELD, Payload, SMALL, boxed, charged},
    cache_wait::{After, CacheWait},
    merge::Strategy,
    wire::{marker, path::Resource},
    write::{Hold, Sender, Write},
};

/// Everything that a write passes on its way through one port.
pub struct Writes {
    pub sender: Arc<Sender>,
    pub conflicts: Conflicts,
    pub cache_wait: Option<Arc<CacheWait>>,
}

impl Writes {
    /// Answers one write.
    pub async fn handle(&self, mut write: Write, body: Incoming) -> Result<Response<Body>, Error> {
        let resource = write.target.resource.clone();
        let is_watched = |registry: &&Arc<CacheWait>| {
            write.target.is_object() && !write.is_dry_run() && registry.is_watched(&resource)
        };
        let cache_wait = self.cache_wait(&resource).filter(is_watched);
        let after = if write.target.is_status() {
            After::StatusWrite
        } else {
            After::Write
        };

        let turn = self.wait_for_turn(&write, body.size_hint().lower()).await;
        let payload = Payload::hold(boxed(body)).await.map_err(Error::Upload)?;
        let payload = restore_lock(&mut write, payload);
        let body = payload.whole().cloned();

        let hold = if cache_wait.is_some() {
            Hold::IfRoom
        } else {
            Hold::ForLedger
        };
        let sent = self.sender.send(&write, &write.head, payload, hold).await;
        if write.target.is_status() && write.edits() {
            let exists = sent
                .as_ref()
                .is_ok_and(|reply| !matches!(reply.code().as_u16(), 401 | 403 | 404));
            write.labels(exists).count("restatus_status_writes_total");
        }
        let (reply, after) = match sent? {
            reply if reply.code() == StatusCode::CONFLICT => {
                Box::pin(self.conflicts.handle(write, body, reply)).await?
            }
            reply => (reply, after),
        };
        drop(turn);

        if let Some((registry, object)) = cache_wait.zip(reply.shows.as_ref()) {
            registry.wait(&resource, object, after).await;
        }
        Ok(reply.response)
    }

    /// `observe` holds no answer.
    pub fn cache_wait(&self, resource: &Resource) -> Option<&Arc<CacheWait>> {
        self.cache_wait
            .as_ref()
            .filter(|_| self.conflicts.strategy(resource) != Strategy::Observe)
    }

    /// A rescue holds about five copies of its object. Large ones take turns, or together they would
    /// spend the memory budget half-way and none would finish.
    async fn wait_for_turn(&self, write: &Write, size: u64) -> Option<SemaphorePermit<'static>> {
        static BYTES_AT_ONCE: Semaphore = Semaphore::const_new(6 << 20);
        const PATIENCE: Duration = Duration::from_secs(10);
        if size <= SMALL as u64 || size > MAX_HELD as u64 {
            return None;
        }
        if self.conflicts.held_back(write, false).is_some() {
            return None;
        }
        tokio::time::timeout(PATIENCE, BYTES_AT_ONCE.acquire_many(size as u32))
            .await
            .ok()?
            .ok()
    }
}

/// See [`marker::with_lock`]. An apply patch is a whole object, and never a difference.
fn restore_lock(write: &mut Write, payload: Payload) -> Payload {
    if write.head.method != Method::PATCH || write.has_media_type("application/apply-patch+yaml") {
        return payload;
    }
    let Some(locked) = payload
        .whole()
        .ok()
        .and_then(|patch| marker::with_lock(patch))
    else {
        return payload;
    };
    write
        .head
        .headers
        .insert(CONTENT_LENGTH, locked.len().into());
    // It takes the place of a body that was counted, and must go locked whatever the budget says.
    Payload::Whole(charged(locked.clone()).unwrap_or_else(|_| locked.into()))
}
