//! Sorts each request into an upgrade, a stream, a write or the rest, and answers it.

use std::sync::Arc;

use http::{
    Request, Response, StatusCode,
    header::{ACCEPT, ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE},
};
use http_body_util::BodyExt;
use hyper::body::Body as _;

use super::{
    common::Common, conflict::Conflicts, errors::RelayError, follower::Follower, headers,
    stream::Stream, upgrade, write::WritePath,
};
use crate::base::body::{Body, Overflow, Payload, header};
use crate::kube::{
    upstream::{ApiServer, Head},
    verb::Verb,
    wire::{
        object::Encoding,
        path::{Query, Target},
        watch::Scanner,
    },
};
use crate::sidecar::{
    cache_wait::Watch,
    identity::Token,
    own_writes::Ledger,
    rescue::{Reason, Rescuer},
    write::{Sender, Write},
};

/// Answers the requests of one port.
pub struct Relay {
    pub token: Token,
    common: Arc<Common>,
    server: Arc<dyn ApiServer>,
    writes: WritePath,
}

impl Relay {
    /// `port` tells this upstream's objects from those of another. It is the same after a restart.
    pub fn new(common: Arc<Common>, server: Arc<dyn ApiServer>, token: Token, port: u64) -> Self {
        let sender = Arc::new(Sender {
            server: server.clone(),
            ledger: Ledger::default(),
        });
        let capacity = common.capacity.clone();
        let rescuer = Rescuer::new(sender.clone(), capacity, common.start, port, common.clock);
        let writes = WritePath {
            sender,
            conflicts: Conflicts {
                rescuer: Arc::new(rescuer),
                policy: common.policy.clone(),
                journal: common.journal.clone(),
            },
            cache_wait: Arc::default(),
        };
        Self {
            token,
            common,
            server,
            writes,
        }
    }

    /// Frees what has expired, which a quiet proxy would otherwise keep.
    pub fn sweep(&self) {
        self.writes.conflicts.rescuer.sweep();
    }

    /// Answers one request. A failure of our own becomes a response too.
    pub async fn handle(self: Arc<Self>, mut request: Request<Body>) -> Response<Body> {
        let in_flight = self.common.requests.token();
        let target = Target::parse(request.uri().path()).map(Arc::new);
        let query = Query(request.uri().query().unwrap_or_default());
        let verb = Verb::of(request.method(), target.as_deref(), query);
        let is_watch = verb == Verb::Watch;
        let is_stream = is_watch || verb == Verb::Get && query.flag("follow") == Some(true);
        let upgrade = upgrade::requested(&mut request);
        let (parts, body) = request.into_parts();
        let share = headers::share(&parts);
        let head = match share {
            Some(_) => headers::outgoing(parts, &self.token),
            None => Err(RelayError::NoMemory),
        };

        let result = match (head, upgrade, target.clone()) {
            (Err(error), ..) => Err(error),
            (Ok(head), Some(upgrade), target) => {
                let watch = target.filter(|_| is_watch);
                let follower = watch.and_then(|target| self.follow_websocket(&head, &target));
                let tunnels = self.common.tunnels.clone();
                Box::pin(upgrade.relay(&*self.server, tunnels, head, body, follower)).await
            }
            (Ok(head), None, Some(target)) if is_stream => {
                self.stream(head, body, &target, is_watch).await
            }
            // An edit through another subresource, such as `scale`, is one of the caller's own writes too.
            (Ok(head), None, Some(target))
                if verb.edits()
                    || target.is_object() && matches!(verb, Verb::Create | Verb::Delete) =>
            {
                Box::pin(self.writes.handle(Write { head, target, verb }, body)).await
            }
            (Ok(head), None, target) => self.forward(&head, body, target.is_some()).await,
        };
        let mut response = result
            .unwrap_or_else(|error| error.into_response(is_watch, &self.common.failure_lines));
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            headers::drop_hop_by_hop(response.headers_mut());
        }
        // An HTTP/1.0 upstream must not end the caller's keep-alive.
        *response.version_mut() = http::Version::HTTP_11;
        let has_entry = response.extensions().get::<Reason>().is_some();
        (self.common.journal).add_answer(target.as_deref(), verb, response.status(), has_entry);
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
        body: Body,
        is_resource: bool,
    ) -> Result<Response<Body>, RelayError> {
        // A proxied service may answer while the body still comes, so only one of known length is awaited.
        let payload = match body.size_hint().exact() {
            Some(_) if body.is_end_stream() => Payload::Whole(Default::default()),
            None if !is_resource => Payload::Stream(body, Overflow::TooLarge),
            _ => (Payload::hold_upload(body).await).map_err(RelayError::Upload)?,
        };
        Ok(self.server.send(head, payload).await?)
    }

    async fn stream(
        &self,
        mut head: Head,
        body: Body,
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
        let response = self.forward(&head, body, false).await?;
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
        Ok(response.map(|body| {
            Body::new(Stream::new(
                body,
                is_watch,
                follower,
                self.common.stop.clone(),
            ))
        }))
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
