//! What every port shares: binding, a bounded accept loop, TLS, HTTP limits and a graceful stop.

mod address;
mod connection;
mod recent;
mod signals;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Request, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::Full;
use hyper::body::{Body, Incoming};
use tokio::{net::TcpListener, time::Instant};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use address::{Address, is_localhost};
pub use signals::stop_on_signal;

use crate::base::{body::BoxError, logs::RateLimit};
use recent::Recent;

/// One listening port and its limits.
pub struct Server {
    pub listener: TcpListener,
    /// Plain HTTP/1.1 without it; with it, HTTP/2 too if the client's ALPN picks `h2`.
    pub tls: Option<Arc<rustls::ServerConfig>>,
    /// Further connections are closed at once, unless idle ones may be closed to make room.
    pub max_connections: usize,
    /// How long an HTTP/1.1 connection may take to bring its next request's headers. None means that
    /// an idle connection is never closed.
    pub idle_timeout: Option<Duration>,
    /// Closes the port, and each connection once its requests are answered.
    pub stop: CancellationToken,
}

impl Server {
    /// Serves until `stop` fires and the last connection has closed.
    pub async fn run<H, F, B>(self, handler: H)
    where
        H: Fn(Request<Incoming>, SocketAddr) -> F + Clone + Send + Sync + 'static,
        F: Future<Output = Response<B>> + Send + 'static,
        B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let Self {
            listener,
            tls,
            max_connections,
            idle_timeout,
            stop,
        } = self;
        let (connections, recent, mut last_id) = (TaskTracker::new(), Recent::new(), 0);
        let (warnings, closes_idle) = (RateLimit::new(), idle_timeout.is_some());
        let warn = |problem: &str| {
            if let Some(suppressed) = warnings.admit(Instant::now()) {
                tracing::warn!(problem, suppressed, "cannot take a connection");
            }
        };
        while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
            match accepted {
                Ok(_) if recent.count() >= max_connections && !closes_idle => {
                    warn(&format!(
                        "the limit of {max_connections} connections is reached"
                    ));
                }
                Ok((tcp, peer)) => {
                    // The oldest makes room, or idle connections could keep a probe out.
                    if recent.count() >= max_connections {
                        recent.drop_oldest();
                        // A backlog of connections must not push out one that has not had its turn yet.
                        tokio::task::yield_now().await;
                    }
                    last_id += 1;
                    let (place, handler) = (recent.add(last_id), handler.clone());
                    let dropped = place.dropped.clone();
                    let handler = move |request| {
                        if closes_idle {
                            place.touch();
                        }
                        handler(request, peer)
                    };
                    let served =
                        connection::serve(tcp, tls.clone(), idle_timeout, stop.clone(), handler);
                    connections.spawn(dropped.run_until_cancelled_owned(served));
                }
                Err(error) => {
                    warn(&error.to_string());
                    // Out of descriptors, most likely: trying again at once would only spin.
                    tokio::time::sleep(Duration::from_millis(50)).await;
                }
            }
        }
        drop(listener);
        connections.close();
        connections.wait().await;
    }
}

/// A whole response from memory.
pub fn respond(
    status: StatusCode,
    content_type: &'static str,
    body: impl Into<Bytes>,
) -> Response<Full<Bytes>> {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, http::HeaderValue::from_static(content_type));
    response
}
