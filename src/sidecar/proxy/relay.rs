//! Sorts each request into an upgrade, a stream, a write or the rest, and answers it.

use std::sync::Arc;

use http::{
    Method, Request, Response, StatusCode,
    header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE},
};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    errors::RelayError, follower::Follower, headers, stream::Stream, upgrade, write::WritePath,
};
use crate::{
    base::body::{Body, Overflow, Payload, boxed, header},
    kube::{
        upstream::{Head, Upstream},
        wire::{
            object::Encoding,
            path::{Query, Target},
            watch::Scanner,
        },
    },
    shared::labels::ResourceLabels,
    sidecar::{
        cache_wait::Watch, identity::Token, journal::traffic::Subject, proxy::requests,
        write::Write,
    },
};

/// Answers the requests of one port.
pub struct Relay {
    pub token: Token,
    pub upstream: Arc<Upstream>,
    pub writes: WritePath,
    pub stop: CancellationToken,
    pub requests: TaskTracker,
}

impl Relay {
    /// Answers one request. A failure of our own becomes a response too.
    pub async fn handle(self: Arc<Self>, mut request: Request<Incoming>) -> Response<Body> {
        let in_flight = self.requests.token();
        let target = Target::parse(request.uri().path());
        let query = Query(request.uri().query().unwrap_or_default());
        let verb = verb(request.method(), target.as_ref(), query);
        let is_stream = verb == "watch" || verb == "get" && query.flag("follow") == Some(true);
        let subject = Subject::of(target.as_ref().map(|target| &target.resource));
        let upgrade = upgrade::requested(&mut request);
        let (parts, body) = request.into_parts();
        let share = headers::share(&parts);
        let head = match share {
            Some(_) => headers::outgoing(parts, &self.token),
            None => Err(RelayError::NoMemory),
        };

        let result = match (head, upgrade) {
            (Err(error), _) => Err(error),
            (Ok(head), Some(upgrade)) => {
                let watch = target.filter(|_| verb == "watch");
                let follower = watch.and_then(|target| self.follow_websocket(&head, &target));
                Box::pin(upgrade.relay(&self.upstream, head, boxed(body), follower)).await
            }
            (Ok(head), None) => match target {
                Some(target) if is_stream => {
                    self.stream(head, body, &target, verb == "watch").await
                }
                // An edit through another subresource, such as `scale`, is one of the caller's own
                // writes too.
                Some(target)
                    if matches!(verb, "update" | "patch")
                        || target.is_object() && matches!(verb, "create" | "delete") =>
                {
                    Box::pin(self.writes.handle(Write { head, target, verb }, body)).await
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
        requests::count(verb, response.status());
        (self.writes.conflicts.journal.traffic).request(subject, verb, response.status());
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
    ) -> Result<Response<Body>, RelayError> {
        // A proxied service may answer while the body still comes, so only one of known length is awaited.
        let payload = match body.size_hint().exact() {
            Some(_) if body.is_end_stream() => Payload::Whole(Default::default()),
            None if target.is_none() => Payload::Stream(boxed(body), Overflow::TooLarge),
            _ => Payload::hold_upload(boxed(body))
                .await
                .map_err(RelayError::Upload)?,
        };
        let response = self.upstream.send(head, payload).await?;
        if let Some(Target { resource, .. }) =
            target.filter(|_| response.status() == StatusCode::CONFLICT)
        {
            let labels = ResourceLabels::of(&resource.group, &resource.plural, true);
            self.writes.conflicts.journal.add_other(labels, verb);
            self.writes.conflicts.journal.add_returned(labels);
        }
        Ok(response)
    }

    async fn stream(
        &self,
        mut head: Head,
        body: Incoming,
        target: &Target,
        is_watch: bool,
    ) -> Result<Response<Body>, RelayError> {
        let query = Query(head.path.query().unwrap_or_default());
        // It is scanned under any policy, since that may change while the watch is open.
        let watch = is_watch.then(|| Watch::of(target, query)).flatten();
        if watch.is_some() && self.writes.rescues(&target.resource) {
            // Newer servers gzip watches, and the scanner reads them as they go by.
            head.headers.remove(ACCEPT_ENCODING);
        }
        let response = self.forward(&head, body, None, "watch").await?;
        if response.status() != StatusCode::OK {
            return Ok(response);
        }
        let headers = response.headers();
        let encoding = headers
            .get(CONTENT_TYPE)
            .and_then(|value| Encoding::of(value.to_str().ok()?));
        let encoding = encoding.filter(|_| !headers.contains_key(CONTENT_ENCODING));
        let follower = watch.map(Arc::new).zip(encoding).map(|(watch, encoding)| {
            let echoes = &self.writes.conflicts.rescuer.echoes;
            Follower {
                repeater: echoes.listen(&head, target, watch.clone(), encoding),
                ..self.follow(target, watch, Scanner::new(encoding))
            }
        });
        Ok(
            response
                .map(|body| Body::new(Stream::new(body, is_watch, follower, self.stop.clone()))),
        )
    }

    /// Its caller gets no hidden answer, so a watch over a WebSocket needs no echo.
    fn follow_websocket(&self, head: &Head, target: &Target) -> Option<Follower> {
        self.writes
            .conflicts
            .rescuer
            .callers
            .watches_by_websocket(head);
        let accept = header(&head.headers, ACCEPT);
        let watch = Watch::of(target, Query(head.path.query().unwrap_or_default()))
            .filter(|_| !Encoding::Protobuf.is_allowed_by(accept))?;
        Some(self.follow(target, watch.into(), Scanner::websocket()))
    }

    fn follow(&self, target: &Target, watch: Arc<Watch>, scanner: Scanner) -> Follower {
        Follower {
            resource: target.resource.clone(),
            tracker: self.writes.cache_wait.track(watch, scanner),
            repeater: None,
            rescuer: self.writes.conflicts.rescuer.clone(),
        }
    }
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
