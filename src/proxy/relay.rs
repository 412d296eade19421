//! Sorts each request into an upgrade, a stream, a write or the rest, and answers it.

use std::{sync::Arc, time::Duration};

use http::{
    Method, Request, Response, StatusCode,
    header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE},
};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{errors::Error, headers, stream::Stream, upgrade};
use crate::{
    body::{Body, MAX_HELD, Overflow, Payload, SMALL, boxed},
    cache_wait::{After, CacheWait, Watch},
    identity::Token,
    merge::Strategy,
    rescue::{Rescuer, Write},
    telemetry::labels::ResourceLabels,
    upstream::{Head, Upstream},
    wire::{
        object::Encoding,
        path::{Kind, Query, Target},
    },
};

pub struct Relay {
    pub token: Token,
    pub upstream: Arc<Upstream>,
    pub rescuer: Arc<Rescuer>,
    pub cache_wait: Option<Arc<CacheWait>>,
    pub stop: CancellationToken,
    pub requests: TaskTracker,
}

impl Relay {
    pub async fn handle(self: Arc<Self>, mut request: Request<Incoming>) -> Response<Body> {
        let in_flight = self.requests.token();
        let target = Target::parse(request.uri().path());
        let query = Query(request.uri().query().unwrap_or_default());
        let verb = verb(request.method(), target.as_ref(), query);
        let is_stream = verb == "watch" || verb == "get" && query.flag("follow") == Some(true);
        let upgrade = upgrade::requested(&mut request);
        let (parts, body) = request.into_parts();

        let result = match (headers::outgoing(parts, &self.token), upgrade) {
            (Err(error), _) => Err(error),
            (Ok(head), Some(upgrade)) => {
                Box::pin(upgrade.relay(&self.upstream, head, boxed(body))).await
            }
            (Ok(head), None) => match target {
                Some(target) if is_stream => {
                    self.stream(head, body, &target, verb == "watch").await
                }
                Some(target)
                    if target.is_object()
                        && matches!(verb, "create" | "update" | "patch" | "delete") =>
                {
                    Box::pin(self.write(head, body, target, verb)).await
                }
                target => self.forward(&head, body, target.as_ref(), verb).await,
            },
        };
        let mut response = result.unwrap_or_else(|error| error.into_response(verb == "watch"));
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            headers::drop_hop_by_hop(response.headers_mut());
        }
        // An HTTP/1.0 upstream must not end the caller's keep-alive.
        *response.version_mut() = http::Version::HTTP_11;
        metrics::counter!("restatus_requests_total", "verb" => verb, "code" => response.status().as_str().to_owned()).increment(1);
        if is_stream {
            return response;
        }
        // The request is under way until its body is dropped.
        response.map(|body| {
            Body::new(body.map_err(move |error| {
                let _ = &in_flight;
                error
            }))
        })
    }

    async fn forward(
        &self,
        head: &Head,
        body: Incoming,
        target: Option<&Target>,
        verb: &'static str,
    ) -> Result<Response<Body>, Error> {
        // A proxied service may answer while the body still comes, so only one of known length is awaited.
        let payload = match body.size_hint().exact() {
            Some(_) if body.is_end_stream() => Payload::Whole(Default::default()),
            None if target.is_none() => Payload::Stream(boxed(body), Overflow::TooLarge),
            _ => Payload::hold(boxed(body)).await.map_err(Error::Upload)?,
        };
        let response = self.upstream.send(head, payload).await?;
        if let Some(Target { kind, .. }) =
            target.filter(|_| response.status() == StatusCode::CONFLICT)
        {
            self.rescuer
                .journal
                .add_other(ResourceLabels::of(&kind.group, &kind.resource, true), verb);
        }
        Ok(response)
    }

    async fn stream(
        &self,
        mut head: Head,
        body: Incoming,
        target: &Target,
        is_watch: bool,
    ) -> Result<Response<Body>, Error> {
        let query = Query(head.path.query().unwrap_or_default());
        let registry = self.cache_wait(&target.kind).filter(|_| is_watch);
        let watch = registry.and_then(|registry| Some((registry, Watch::of(target, query)?)));
        if watch.is_some() {
            // Newer servers gzip watches, and the scanner reads them as they go by.
            head.headers.remove(ACCEPT_ENCODING);
        }
        head.is_stream = true;
        let response = self.forward(&head, body, None, "watch").await?;
        if response.status() != StatusCode::OK {
            return Ok(response);
        }
        let headers = response.headers();
        let encoding = headers
            .get(CONTENT_TYPE)
            .and_then(|value| Encoding::of(value.to_str().ok()?));
        let encoding = encoding.filter(|_| !headers.contains_key(CONTENT_ENCODING));
        let tracker = watch
            .zip(encoding)
            .map(|((registry, watch), encoding)| registry.track(watch, encoding));
        Ok(response.map(|body| Body::new(Stream::new(body, is_watch, tracker, self.stop.clone()))))
    }

    async fn write(
        &self,
        head: Head,
        body: Incoming,
        target: Target,
        verb: &'static str,
    ) -> Result<Response<Body>, Error> {
        let dry_run = Query(head.path.query().unwrap_or_default()).is_dry_run();
        let cache_wait = self
            .cache_wait(&target.kind)
            .filter(|registry| !dry_run && registry.is_watched(&target.kind));
        let cache_wait = cache_wait.map(|registry| (registry, target.kind.clone()));
        let strategy = self
            .rescuer
            .rules
            .strategy_for(&target.kind.group, &target.kind.resource);

        let is_status = target.is_status();
        let may_be_rescued = verb == "update" && is_status && strategy != Strategy::Observe;
        let turn = if may_be_rescued {
            wait_for_turn(body.size_hint().lower()).await
        } else {
            None
        };
        let payload = Payload::hold(boxed(body)).await.map_err(Error::Upload)?;
        let write = Write {
            head,
            target,
            verb,
            dry_run,
            strategy,
        };
        let answer = self
            .rescuer
            .write(write, payload, cache_wait.is_some())
            .await?;
        drop(turn);

        if let Some(((registry, kind), object)) = cache_wait.zip(answer.shows.as_ref()) {
            let after = match (is_status, answer.missed_own_write) {
                (false, _) => After::Write,
                (true, false) => After::StatusWrite,
                (true, true) => After::StaleRead,
            };
            registry.wait(&kind, object, after).await;
        }
        Ok(answer.response)
    }

    /// `observe` holds no answer.
    fn cache_wait(&self, kind: &Kind) -> Option<&Arc<CacheWait>> {
        self.cache_wait.as_ref().filter(|_| {
            self.rescuer.rules.strategy_for(&kind.group, &kind.resource) != Strategy::Observe
        })
    }
}

/// A rescue holds about five copies of its object. Large ones take turns, or together they would
/// spend the memory budget half-way and none would finish.
async fn wait_for_turn(size: u64) -> Option<SemaphorePermit<'static>> {
    static BYTES_AT_ONCE: Semaphore = Semaphore::const_new(6 << 20);
    const PATIENCE: Duration = Duration::from_secs(10);
    if size <= SMALL as u64 || size > MAX_HELD as u64 {
        return None;
    }
    tokio::time::timeout(PATIENCE, BYTES_AT_ONCE.acquire_many(size as u32))
        .await
        .ok()?
        .ok()
}

fn verb(method: &Method, target: Option<&Target>, query: Query) -> &'static str {
    match (method.as_str(), target) {
        ("GET", Some(target)) if target.watch_path => "watch",
        ("GET", Some(target)) if target.name.is_empty() => {
            if query.flag("watch") == Some(true) {
                "watch"
            } else {
                "list"
            }
        }
        ("GET" | "HEAD", _) => "get",
        ("POST", _) => "create",
        ("PUT", _) => "update",
        ("PATCH", _) => "patch",
        ("DELETE", _) => "delete",
        _ => "other",
    }
}
