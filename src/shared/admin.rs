//! The admin port: health, metrics and recent conflicts.

use std::{future::ready, net::SocketAddr, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header::HOST};
use http_body_util::Full;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::base::serve::{Server, is_localhost, respond};
use crate::kube::wire::path::Query;
use crate::shared::{
    metrics::Metrics,
    page::{Page, SCHEMA},
};

const MAX_CONNECTIONS: usize = 64;
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);
const TEXT: &str = "text/plain; charset=utf-8";

/// Gives the record of conflicts as it is now.
pub type PageSource = Box<dyn Fn() -> Page + Send + Sync>;

/// What the admin port serves.
pub struct Admin {
    pub metrics: Metrics,
    /// Once it fires, `/readyz` fails. The port itself stays open through the drain.
    pub stopping: CancellationToken,
    /// What `/conflicts` shows, where there is such a page.
    pub conflicts: Option<PageSource>,
}

impl Admin {
    /// Serves in the background for as long as the process lives.
    pub fn spawn(self, listener: TcpListener) {
        let admin = Arc::new(self);
        let server = Server {
            listener,
            tls: None,
            max_connections: MAX_CONNECTIONS,
            idle_timeout: Some(IDLE_TIMEOUT),
            stop: CancellationToken::new(),
        };
        tokio::spawn(server.run(move |request, peer| ready(admin.answer(&request, peer))));
    }

    fn answer<B>(&self, request: &Request<B>, peer: SocketAddr) -> Response<Full<Bytes>> {
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return respond(
                StatusCode::METHOD_NOT_ALLOWED,
                TEXT,
                "only GET and HEAD are served\n",
            );
        }
        match (request.uri().path(), &self.conflicts) {
            ("/readyz", _) if self.stopping.is_cancelled() => {
                respond(StatusCode::SERVICE_UNAVAILABLE, TEXT, "stopping\n")
            }
            ("/healthz" | "/readyz", _) => respond(StatusCode::OK, TEXT, "ok\n"),
            ("/metrics", _) => respond(
                StatusCode::OK,
                "text/plain; version=0.0.4",
                self.metrics.render(),
            ),
            ("/conflicts", Some(page)) if is_localhost(peer.ip()) => conflicts(request, page()),
            ("/conflicts", Some(_)) => respond(
                StatusCode::FORBIDDEN,
                TEXT,
                "/conflicts names objects, so it is served to 127.0.0.1 and ::1 only; use `restatus report POD`\n",
            ),
            _ => respond(StatusCode::NOT_FOUND, TEXT, "not found\n"),
        }
    }
}

/// The page in the newest schema that the client reads.
fn conflicts<B>(request: &Request<B>, page: Page) -> Response<Full<Bytes>> {
    let asked = Query(request.uri().query().unwrap_or_default()).get("schema");
    // The `report` of restatus 0.1 cannot ask. It is the only HTTP client that sends nothing but `Host`.
    let is_first_release = request.headers().keys().all(|name| name == HOST);
    let page = match asked.map(|schema| schema.parse::<u32>()) {
        Some(Ok(SCHEMA..)) => page,
        Some(Ok(1)) => page.without_disjoint(),
        Some(_) => {
            return respond(
                StatusCode::BAD_REQUEST,
                TEXT,
                "schema must be a number from 1 up\n",
            );
        }
        None if is_first_release => page.without_disjoint(),
        None => page,
    };
    let page = serde_json::to_string(&page).unwrap_or_default();
    respond(StatusCode::OK, "application/json", page)
}
