//! The connections of one login. hyper's own pool would queue for ever at the server's stream
//! limit; this one counts streams and dials more.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use http::{Request, Response, Uri, header::HOST};
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    dial::{Dialer, Io},
    http2,
    request::Failure,
};
use crate::base::{
    body::{Body, Payload, boxed},
    memory,
    messages::describe,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_IDLE_HTTP1: usize = 32;
/// What a stalled reader can make us hold. It is also the limit on the headers of a response.
const HTTP1_BUFFER: usize = 64 << 10;

/// The open connections that show one client certificate, or none.
pub struct Pool {
    dialer: Dialer,
    http2: Mutex<Vec<http2::Connection>>,
    idle_http1: Mutex<Vec<http1::SendRequest<Body>>>,
    /// The server last chose HTTP/1.1, so there is no use in waiting for another's dial.
    expects_http1: AtomicBool,
    /// Held while dialling. It keeps the last failure, for those who waited on that dial.
    dialling: tokio::sync::Mutex<Option<(Instant, String)>>,
}

/// A way to send one request.
enum Link {
    Http2(http2::Slot),
    Http1(http1::SendRequest<Body>),
}

impl Pool {
    pub fn new(dialer: Dialer) -> Arc<Self> {
        Arc::new(Self {
            dialer,
            http2: Mutex::default(),
            idle_http1: Mutex::default(),
            expects_http1: AtomicBool::new(false),
            dialling: tokio::sync::Mutex::default(),
        })
    }

    /// Sends one request, on a new connection if no open one has room.
    pub async fn send(
        self: Arc<Self>,
        request: Request<()>,
        payload: Payload,
    ) -> Result<Response<Body>, Failure> {
        // Rare paths are boxed, or every request's future would be as large as theirs.
        let link = match self.open_link() {
            Some(link) => link,
            None => Box::pin(self.new_link())
                .await
                .map_err(|error| Failure::Connect(error.into()))?,
        };
        match link {
            Link::Http2(slot) => slot.send(request, payload).await,
            Link::Http1(sender) => {
                Box::pin(self.send_http1(sender, request.map(|()| payload.into_body()))).await
            }
        }
    }

    /// Sends an upgrade request on a new HTTP/1.1 connection, which never joins the pool.
    pub async fn upgrade(&self, request: Request<Body>) -> Result<Response<Incoming>, Failure> {
        let connect = async { http1_handshake(self.dialer.dial(false).await?.0).await };
        let mut sender = in_time(connect)
            .await
            .map_err(|error| Failure::Connect(error.into()))?;
        exchange_http1(&mut sender, request).await
    }

    fn open_link(&self) -> Option<Link> {
        let mut connections = self.http2.lock();
        connections.retain(http2::Connection::is_usable);
        if let Some(slot) = connections.iter().find_map(http2::Connection::slot) {
            return Some(Link::Http2(slot));
        }
        let mut idle = self.idle_http1.lock();
        std::iter::from_fn(|| idle.pop())
            .find(http1::SendRequest::is_ready)
            .map(Link::Http1)
    }

    async fn new_link(&self) -> anyhow::Result<Link> {
        if self.expects_http1.load(Ordering::Relaxed) {
            return in_time(self.dial()).await;
        }
        let asked = Instant::now();
        let mut last_failure = self.dialling.lock().await;
        if let Some(link) = self.open_link() {
            return Ok(link);
        }
        if let Some((_, error)) = last_failure.as_ref().filter(|(when, _)| *when > asked) {
            anyhow::bail!("{error}");
        }
        in_time(self.dial())
            .await
            .inspect_err(|error| *last_failure = Some((Instant::now(), describe(&**error))))
    }

    async fn dial(&self) -> anyhow::Result<Link> {
        let (stream, is_http2) = self.dialer.dial(true).await?;
        self.expects_http1.store(!is_http2, Ordering::Relaxed);
        if !is_http2 {
            return http1_handshake(stream).await.map(Link::Http1);
        }
        let connection = http2::Connection::handshake(stream).await?;
        let slot = connection.slot().context("the server allows no streams")?;
        self.http2.lock().push(connection);
        Ok(Link::Http2(slot))
    }

    async fn send_http1(
        self: Arc<Self>,
        mut sender: http1::SendRequest<Body>,
        request: Request<Body>,
    ) -> Result<Response<Body>, Failure> {
        let response = exchange_http1(&mut sender, request).await?;
        tokio::spawn(async move {
            // It is ready again once the response has been read to its end.
            if sender.ready().await.is_ok() {
                let mut idle = self.idle_http1.lock();
                if idle.len() < MAX_IDLE_HTTP1 {
                    idle.push(sender);
                }
            }
        });
        Ok(response.map(boxed))
    }
}

async fn in_time<T>(connect: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::time::timeout(CONNECT_TIMEOUT, connect)
        .await
        .ok()
        .context("connecting timed out")?
}

async fn http1_handshake(stream: Box<dyn Io>) -> anyhow::Result<http1::SendRequest<Body>> {
    let (sender, connection) = http1::Builder::new()
        .max_buf_size(HTTP1_BUFFER)
        .handshake(TokioIo::new(stream))
        .await?;
    tokio::spawn(async move {
        let _share = memory::connection();
        connection.with_upgrades().await
    });
    Ok(sender)
}

async fn exchange_http1(
    sender: &mut http1::SendRequest<Body>,
    mut request: Request<Body>,
) -> Result<Response<Incoming>, Failure> {
    let uri = std::mem::take(request.uri_mut()).into_parts();
    if let Some(Ok(host)) = uri.authority.map(|authority| authority.as_str().parse()) {
        request.headers_mut().insert(HOST, host);
    }
    *request.uri_mut() = uri.path_and_query.map(Uri::from).unwrap_or_default();
    sender
        .try_send_request(request)
        .await
        .map_err(|mut error| match error.take_message() {
            Some(_) => Failure::Refused(error.into_error().into()),
            None => Failure::Lost(error.into_error().into()),
        })
}
