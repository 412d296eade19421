//! One accepted connection, from its TLS handshake to its end.

use std::{
    convert::Infallible,
    pin::{Pin, pin},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use futures_util::FutureExt;
use http::{Request, Response};
use hyper::{
    body::{Body, Incoming},
    server::conn::{http1, http2},
    service::service_fn,
};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use crate::base::{body::BoxError, memory};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// What the API server itself accepts.
const MAX_HEADER_BYTES: u32 = 1 << 20;
/// Impersonation sends one header for each group.
const MAX_HEADERS: usize = 2048;
const MAX_STREAMS: u32 = 2000;
/// The caller is on loopback, where a narrow window costs little.
const STREAM_WINDOW: u32 = 64 << 10;
/// It bounds the uploads that have arrived and are not read yet. Only 256 stalled ones would hold
/// up another.
const CONNECTION_WINDOW: u32 = 256 * STREAM_WINDOW;
const SEND_BUFFER: usize = 128 << 10;
/// An HTTP/1.1 client has a connection for each watch. If it stalls, each fills these two buffers,
/// and the kernel charges its own to the container too.
const HTTP1_TLS_BUFFER: usize = 16 << 10;
const HTTP1_SOCKET_BUFFER: usize = 32 << 10;

/// Answers the requests of one connection, until it closes or `stop` fires.
pub async fn serve<H, F, B>(
    tcp: TcpStream,
    tls: Option<Arc<rustls::ServerConfig>>,
    idle_timeout: Option<Duration>,
    stop: CancellationToken,
    handler: H,
) where
    H: Fn(Request<Incoming>) -> F + Send + 'static,
    F: Future<Output = Response<B>> + Send + 'static,
    B: Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    // It fails only on a socket that is already dead, which the first read reports.
    let _ = tcp.set_nodelay(true);
    let _share = memory::connection();
    let service = service_fn(move |request| handler(request).map(Ok::<_, Infallible>));
    let mut http1 = http1::Builder::new();
    http1
        .timer(TokioTimer::new())
        .header_read_timeout(idle_timeout)
        .max_buf_size(MAX_HEADER_BYTES as usize)
        .max_headers(MAX_HEADERS);

    let Some(tls) = tls else {
        let connection = http1.serve_connection(TokioIo::new(tcp), service);
        return drive(connection, &stop, |connection| {
            connection.graceful_shutdown()
        })
        .await;
    };
    let mut stream = match timeout(HANDSHAKE_TIMEOUT, TlsAcceptor::from(tls).accept(tcp)).await {
        Ok(Ok(stream)) => stream,
        Ok(Err(error)) => return tracing::debug!(%error, "a TLS handshake failed"),
        Err(_) => return tracing::debug!("a TLS handshake timed out"),
    };
    if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
        let connection = http2::Builder::new(TokioExecutor::new())
            .max_concurrent_streams(MAX_STREAMS)
            .max_header_list_size(MAX_HEADER_BYTES)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_send_buf_size(SEND_BUFFER)
            // A controller that stops cancels all of its watches at once.
            .max_pending_accept_reset_streams(MAX_STREAMS as usize)
            .serve_connection(TokioIo::new(stream), service);
        drive(connection, &stop, |connection| {
            connection.graceful_shutdown()
        })
        .await;
    } else {
        let (tcp, tls) = stream.get_mut();
        tls.set_buffer_limit(Some(HTTP1_TLS_BUFFER));
        let _ = rustix::net::sockopt::set_socket_send_buffer_size(tcp, HTTP1_SOCKET_BUFFER);
        let connection = http1
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades();
        drive(connection, &stop, |connection| {
            connection.graceful_shutdown()
        })
        .await;
    }
}

async fn drive<C>(connection: C, stop: &CancellationToken, wind_down: impl FnOnce(Pin<&mut C>))
where
    C: Future<Output = hyper::Result<()>>,
{
    let mut connection = pin!(connection);
    let result = match stop.run_until_cancelled(connection.as_mut()).await {
        Some(result) => result,
        None => {
            wind_down(connection.as_mut());
            connection.await
        }
    };
    if let Err(error) = result {
        tracing::debug!(
            error = crate::base::messages::describe(&error),
            "a client connection failed"
        );
    }
}
