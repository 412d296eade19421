//! A request to the API server, and the ways in which it can fail to get an answer.

use futures_util::future::BoxFuture;
use http::{HeaderMap, Method, Response, uri::PathAndQuery};
use tokio::time::Instant;

use crate::base::{
    body::{Body, BoxError, Payload},
    logs::RateLimit,
    messages::describe,
};

/// The one way to the API server. The simulation puts a model behind it.
pub trait ApiServer: Send + Sync {
    /// Sends a request.
    fn send<'a>(&'a self, head: &'a Head, payload: Payload) -> Exchange<'a>;

    /// Sends an upgrade request on an HTTP/1.1 connection of its own.
    fn upgrade<'a>(&'a self, head: &'a Head, body: Body) -> Exchange<'a>;
}

/// A request that is under way.
pub type Exchange<'a> = BoxFuture<'a, Result<Response<Body>, Failure>>;

/// A request without its body, free of hop-by-hop headers.
#[derive(Clone)]
pub struct Head {
    pub method: Method,
    pub path: PathAndQuery,
    pub headers: HeaderMap,
    /// The caller showed our token, and so goes with the upstream login.
    pub trusted: bool,
}

/// Why a request got no answer. The variant's name is the metric's label `kind`.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Failure {
    #[error("cannot get credentials for the API server")]
    Credentials(#[source] BoxError),
    #[error("cannot reach the API server")]
    Connect(#[source] BoxError),
    #[error("the API server turned the request away unread")]
    Refused(#[source] BoxError),
    #[error("lost the connection to the API server")]
    Lost(#[source] BoxError),
}

impl Failure {
    /// Whether the server may have acted on the request, so that it must not be sent again.
    pub fn may_have_been_applied(&self) -> bool {
        matches!(self, Self::Lost(_))
    }

    /// Counts and logs a failure that a caller is about to feel.
    pub fn noted(self) -> Self {
        static LOG: RateLimit = RateLimit::new();
        metrics::counter!("restatus_upstream_errors_total", "kind" => <&str>::from(&self))
            .increment(1);
        if let Some(suppressed) = LOG.admit(Instant::now()) {
            tracing::warn!(
                error = describe(&self),
                suppressed,
                "an upstream request failed"
            );
        }
        self
    }
}
