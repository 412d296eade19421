//! One HTTP/2 connection upstream. It uses h2 without hyper, which hides what a replay must know:
//! whether the server saw a request.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use bytes::Bytes;
use h2::{Ping, PingPong, Reason, SendStream, client::SendRequest};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Frame;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{dial::Io, download::Download, request::Failure, window};
use crate::base::{
    body::{Body, BoxError, Payload},
    memory::{self, TRAFFIC},
};

const MAX_STREAMS: usize = 1000;
/// It has room for the windows of all streams, so that stalled readers hold up nobody else.
const CONNECTION_WINDOW: u32 = 2 * window::WIDE * MAX_STREAMS as u32;
const MAX_FRAME: u32 = 64 << 10;
/// For each upload that is not held whole.
const SEND_BUFFER: usize = 64 << 10;
const MAX_HEADER_BYTES: u32 = 1 << 20;
/// The client's own pings end at our listener. Together these stay under client-go's 45 s.
const PING_INTERVAL: Duration = Duration::from_secs(25);
const PING_TIMEOUT: Duration = Duration::from_secs(15);

/// An open connection, which hands out a [`Slot`] for each request.
pub struct Connection {
    sender: SendRequest<Bytes>,
    state: Arc<ConnectionState>,
}

/// What a connection shares with its streams and its task.
#[derive(Default)]
struct ConnectionState {
    streams: AtomicUsize,
    /// It takes no more streams, though those it has may go on.
    retired: AtomicBool,
}

impl Connection {
    /// Starts HTTP/2, and returns once the server's stream limit is known.
    pub async fn handshake(stream: Box<dyn Io>) -> anyhow::Result<Self> {
        let mut announced = window::current();
        let (sender, mut connection) = h2::client::Builder::new()
            .initial_window_size(announced)
            .max_send_buffer_size(SEND_BUFFER)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_frame_size(MAX_FRAME)
            .max_header_list_size(MAX_HEADER_BYTES)
            // Unread watch events are many small frames. The stream window bounds them already.
            .data_frame_budget(usize::MAX)
            .enable_push(false)
            .handshake(stream)
            .await?;
        let mut pings = connection
            .ping_pong()
            .ok_or_else(|| anyhow::anyhow!("pings are unavailable"))?;
        // The server sends its stream limit before it answers a ping.
        tokio::select! {
            pong = pings.ping(Ping::opaque()) => { pong?; }
            closed = &mut connection => anyhow::bail!("the server closed the connection: {closed:?}"),
        }
        let state = Arc::<ConnectionState>::default();
        let retired = state.clone();
        tokio::spawn(async move {
            // A task of its own, so that the timer is not polled with every frame.
            let silence = AbortOnDropHandle::new(tokio::spawn(until_silent(pings)));
            // Data that arrives wakes this task, so the windows are adjusted just when that matters.
            let traffic = poll_fn(|cx| {
                let wanted = window::current();
                // It fails while the server has not acknowledged the last change.
                if wanted != announced && connection.set_initial_window_size(wanted).is_ok() {
                    announced = wanted;
                }
                Pin::new(&mut connection).poll(cx)
            });
            let _share = memory::connection();
            tokio::select! {
                biased;
                _ = traffic => {}
                _ = silence => {}
            }
            retired.retired.store(true, Relaxed);
        });
        Ok(Self { sender, state })
    }

    /// Whether it still takes new streams.
    pub fn is_usable(&self) -> bool {
        !self.state.retired.load(Relaxed)
    }

    /// A stream of its own for one request, if the server allows one more.
    pub fn slot(&self) -> Option<Slot> {
        (self.state.streams.load(Relaxed) < self.sender.current_max_send_streams().min(MAX_STREAMS))
            .then(|| {
                self.state.streams.fetch_add(1, Relaxed);
                Slot {
                    sender: self.sender.clone(),
                    occupied: Occupied(self.state.clone()),
                }
            })
    }
}

async fn until_silent(mut pings: PingPong) {
    loop {
        sleep(PING_INTERVAL).await;
        if timeout(PING_TIMEOUT, pings.ping(Ping::opaque()))
            .await
            .is_err()
        {
            return tracing::warn!(
                "the API server stopped answering pings; closing the connection"
            );
        }
    }
}

/// The right to open one stream.
pub struct Slot {
    sender: SendRequest<Bytes>,
    occupied: Occupied,
}

/// Counts as one open stream until it is dropped.
struct Occupied(Arc<ConnectionState>);

impl Drop for Occupied {
    fn drop(&mut self) {
        self.0.streams.fetch_sub(1, Relaxed);
    }
}

impl Slot {
    /// Sends one request. The failure says whether the server may have seen it.
    pub async fn send(
        self,
        request: Request<()>,
        payload: Payload,
    ) -> Result<Response<Body>, Failure> {
        let Self {
            mut sender,
            occupied,
        } = self;
        let retire = |error: h2::Error| {
            occupied.0.retired.store(true, Relaxed);
            Failure::Refused(error.into())
        };
        let is_empty = payload.whole().is_ok_and(Bytes::is_empty);
        let (response, mut stream) = sender.send_request(request, is_empty).map_err(retire)?;
        drop(sender);
        let upload = match payload {
            Payload::Whole(bytes) => {
                // If this fails, so does the response, which tells more.
                let _ = (!is_empty).then(|| stream.send_data(bytes, true));
                drop(stream);
                None
            }
            Payload::Stream(body, _) => {
                Some(AbortOnDropHandle::new(tokio::spawn(upload(body, stream))))
            }
        };
        match response.await {
            Ok(response) => {
                Ok(response.map(|stream| Body::new(Download::new(stream, (upload, occupied)))))
            }
            // h2 gives a GOAWAY only to the streams past the last that the server took.
            Err(error) if error.is_remote() && error.is_go_away() => Err(retire(error)),
            Err(error) if error.is_remote() && error.reason() == Some(Reason::REFUSED_STREAM) => {
                Err(Failure::Refused(error.into()))
            }
            Err(error) => Err(Failure::Lost(error.into())),
        }
    }
}

async fn upload(body: Body, mut stream: SendStream<Bytes>) {
    // The caller's side buffers as much as ours.
    let _share = TRAFFIC.take(2 * SEND_BUFFER);
    if copy_body(body, &mut stream).await.is_err() {
        // A body that broke off must not look complete to the server.
        stream.send_reset(Reason::CANCEL);
    }
}

async fn copy_body(body: Body, stream: &mut SendStream<Bytes>) -> Result<(), BoxError> {
    let mut body = pin!(body);
    while let Some(frame) = body.frame().await {
        let mut chunk = match frame?.into_data().map_err(Frame::into_trailers) {
            Ok(chunk) => chunk,
            Err(trailers) => return Ok(stream.send_trailers(trailers.unwrap_or_default())?),
        };
        while !chunk.is_empty() {
            stream.reserve_capacity(chunk.len());
            while stream.capacity() == 0 {
                poll_fn(|cx| stream.poll_capacity(cx))
                    .await
                    .ok_or("the stream was closed")??;
            }
            stream.send_data(chunk.split_to(stream.capacity().min(chunk.len())), false)?;
        }
    }
    Ok(stream.send_data(Bytes::new(), true)?)
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    /// A connection to a server that answers no request, and after this time no ping either.
    async fn silent_after(life: Duration) -> Connection {
        let (ours, theirs) = tokio::io::duplex(1 << 16);
        tokio::spawn(async move {
            let mut server = h2::server::handshake(theirs).await.unwrap();
            let _ = timeout(life, poll_fn(|cx| server.poll_closed(cx))).await;
            std::future::pending::<()>().await;
        });
        Connection::handshake(Box::new(ours)).await.unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn a_silently_dead_server_is_noticed_before_client_go_would_and_a_quiet_one_is_kept() {
        for life in [1, 26, 3600].map(Duration::from_secs) {
            let (began, connection) = (Instant::now(), silent_after(life).await);
            let request = Request::get("https://server/api").body(()).unwrap();
            let sent = (connection.slot().unwrap()).send(request, Payload::Whole(Bytes::new()));
            let ended = timeout(life + Duration::from_secs(45), sent).await;
            assert!(matches!(ended, Ok(Err(Failure::Lost(_)))));
            assert!(began.elapsed() > life && !connection.is_usable());
        }
    }
}
