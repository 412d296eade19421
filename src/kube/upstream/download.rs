//! The body of a response that comes over HTTP/2.
//!
//! Each frame that h2 hands out keeps a whole read buffer alive, so a stalled reader's 200-byte
//! events would hold 16 KiB each. They are copied out as they arrive, and counted until they have
//! been written to the caller. Only then does the stream's window open again.

use std::{
    collections::{BTreeMap, VecDeque},
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
    time::Duration,
};

use bytes::Bytes;
use h2::{FlowControl, RecvStream};
use http::HeaderMap;
use hyper::body::{Body, Frame};
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::window;
use crate::base::{
    body::BoxError,
    logs::RateLimit,
    memory::{KIB, Share, TRAFFIC, UNREAD},
};

/// Small frames are joined up to this size, which is that of a TLS record.
const BLOCK: usize = 16 * KIB;
/// What an open stream holds while it has no data.
const OPEN_STREAM: usize = 4 * KIB;

/// A reader that takes nothing for this long has stalled, however little is waiting.
const STALL: Duration = Duration::from_secs(1);

/// Every response under way, by its address.
static DOWNLOADS: Mutex<BTreeMap<usize, Transfer>> = Mutex::new(BTreeMap::new());

/// One response's state, which its reader and its copying task both use.
type Transfer = Arc<Mutex<Unread>>;

/// A response's body, as the caller's side reads it.
pub struct Download(Transfer);

/// The part of a response that has arrived and has not reached the caller yet.
struct Unread {
    blocks: VecDeque<(Vec<u8>, Share)>,
    /// Blocks that the reader has taken and not written yet.
    on_their_way: usize,
    /// When the reader last wrote a block, or had nothing left to write.
    waiting_since: Instant,
    /// How the stream ended: with an error, or with trailers that the reader has not taken, or plainly.
    end: Option<Result<Option<HeaderMap>, BoxError>>,
    reader: Option<Waker>,
    /// These two keep the stream open.
    window: Option<FlowControl>,
    copier: Option<AbortOnDropHandle<()>>,
}

/// A block that is on its way to the caller.
struct Block {
    bytes: Vec<u8>,
    from: Transfer,
    _share: Share,
}

impl Download {
    /// `held` is dropped when the stream ends.
    pub fn new(mut stream: RecvStream, held: impl Send + 'static) -> Self {
        let unread = Arc::new(Mutex::new(Unread::new(Some(stream.flow_control().clone()))));
        DOWNLOADS.lock().insert(address(&unread), unread.clone());
        // Most answers have arrived whole, and need no task.
        if copy(
            &mut stream,
            &unread,
            &mut Context::from_waker(Waker::noop()),
        )
        .is_pending()
        {
            let shared = unread.clone();
            let copier = tokio::spawn(async move {
                let _held = (held, TRAFFIC.take(OPEN_STREAM));
                poll_fn(|cx| copy(&mut stream, &shared, cx)).await;
            });
            let mut unread = unread.lock();
            unread.copier = Some(AbortOnDropHandle::new(copier));
            if unread.window.is_none() {
                unread.close();
            }
        }
        Self(unread)
    }
}

/// Copies what has arrived. It is ready once the stream has ended.
fn copy(stream: &mut RecvStream, shared: &Transfer, cx: &mut Context) -> Poll<()> {
    let end = loop {
        match ready!(stream.poll_data(cx)) {
            Some(Ok(chunk)) => {
                let mut unread = shared.lock();
                if unread.window.is_none() {
                    return Poll::Ready(());
                }
                unread.add(&chunk);
                drop(unread);
                while UNREAD.is_overdrawn() && end_the_longest_stalled() {}
            }
            Some(Err(error)) => break Err(error),
            None => break ready!(stream.poll_trailers(cx)),
        }
    };
    let mut unread = shared.lock();
    // The error becomes text. Otherwise hyper would pass the server's reset code on as if it were ours.
    let end = end.map_err(|error| error.to_string().into());
    unread.end.get_or_insert(end);
    unread.wake();
    Poll::Ready(())
}

/// The API server too ends a watch that is not read, and an informer then resumes where it was.
/// False if no response has a backlog to give up.
fn end_the_longest_stalled() -> bool {
    static LOG: RateLimit = RateLimit::new();
    let (downloads, now) = (DOWNLOADS.lock(), Instant::now());
    let stalled = downloads.values().filter_map(|shared| {
        let unread = shared.lock();
        (unread.has_backlog(now)).then_some((unread.waiting_since, shared))
    });
    let Some((since, shared)) = stalled.min_by_key(|(since, _)| *since) else {
        return false;
    };
    let mut unread = shared.lock();
    unread.close();
    unread.end = Some(Err(
        "the controller did not read this response, and restatus has no memory left for it".into(),
    ));
    unread.wake();
    if let Some(suppressed) = LOG.admit(now) {
        let unread_for_ms = since.elapsed().as_millis() as u64;
        tracing::warn!(
            unread_for_ms,
            suppressed,
            "ended a response that the controller does not read, to stay within the memory budget"
        );
    }
    true
}

fn address(shared: &Transfer) -> usize {
    Arc::as_ptr(shared).addr()
}

impl Unread {
    fn new(window: Option<FlowControl>) -> Self {
        Self {
            blocks: VecDeque::new(),
            on_their_way: 0,
            waiting_since: Instant::now(),
            end: None,
            reader: None,
            window,
            copier: None,
        }
    }

    fn add(&mut self, chunk: &[u8]) {
        if self.blocks.is_empty() && self.on_their_way == 0 {
            self.waiting_since = Instant::now();
        }
        match self.blocks.back_mut() {
            Some((last, share)) if last.len() + chunk.len() <= BLOCK => {
                last.extend_from_slice(chunk);
                share.resize(last.capacity());
            }
            _ if chunk.is_empty() => {}
            _ => self
                .blocks
                .push_back((chunk.into(), UNREAD.take(chunk.len()))),
        }
        self.wake();
    }

    /// Whether the reader has fallen behind. One new block does not count, so a Lease renewal is
    /// never ended.
    fn has_backlog(&self, now: Instant) -> bool {
        match self.blocks.len() {
            0 => false,
            1 => now.duration_since(self.waiting_since) >= STALL,
            _ => true,
        }
    }

    /// Frees the backlog, and resets the stream if it is still open.
    fn close(&mut self) {
        (self.blocks, self.window, self.copier) = (VecDeque::new(), None, None);
    }

    fn wake(&mut self) {
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }
}

impl Body for Download {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let mut unread = self.0.lock();
        // A block that was handed over cannot be freed, so only one is out at a time while memory is short.
        let may_hand_over = unread.on_their_way == 0 || !window::is_narrowed();
        if may_hand_over && let Some((bytes, share)) = unread.blocks.pop_front() {
            unread.on_their_way += 1;
            return Poll::Ready(Some(Ok(Frame::data(Bytes::from_owner(Block {
                bytes,
                from: self.0.clone(),
                _share: share,
            })))));
        }
        if unread.blocks.is_empty()
            && let Some(end) = &mut unread.end
        {
            let end = std::mem::replace(end, Ok(None));
            return Poll::Ready(end.map(|end| end.map(Frame::trailers)).transpose());
        }
        unread.reader = Some(cx.waker().clone());
        Poll::Pending
    }

    fn is_end_stream(&self) -> bool {
        let unread = self.0.lock();
        unread.blocks.is_empty() && matches!(unread.end, Some(Ok(None)))
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.0.lock().close();
        DOWNLOADS.lock().remove(&address(&self.0));
    }
}

impl AsRef<[u8]> for Block {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let mut unread = self.from.lock();
        unread.on_their_way -= 1;
        if let Some(window) = &mut unread.window {
            // It fails only on a closed stream, which needs no more room.
            let _ = window.release_capacity(self.bytes.len());
        }
        if !unread.blocks.is_empty() {
            unread.waiting_since = Instant::now();
            unread.wake();
        }
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;

    use super::*;

    const SIZE: usize = 3 * BLOCK;

    #[test]
    fn a_single_block_is_a_backlog_only_once_it_has_waited() {
        let mut unread = Unread::new(None);
        let came = unread.waiting_since;
        assert!(!unread.has_backlog(came + STALL));
        unread.blocks.push_back((vec![0], TRAFFIC.take(1)));
        assert_eq!(
            [came, came + STALL].map(|now| unread.has_backlog(now)),
            [false, true]
        );
    }

    #[tokio::test]
    async fn past_the_budget_the_longest_stalled_response_is_ended_and_the_next_goes_on() {
        let (client, server) = tokio::io::duplex(1 << 20);
        tokio::spawn(async move {
            let mut server = h2::server::handshake(server).await.unwrap();
            while let Some(Ok((_, mut respond))) = server.accept().await {
                let body = respond.send_response(http::Response::new(()), false);
                let data = Bytes::from(vec![0; SIZE]);
                body.unwrap().send_data(data, true).unwrap();
            }
        });
        let handshake = h2::client::Builder::new()
            .initial_connection_window_size(1 << 20)
            .handshake::<_, Bytes>(client);
        let (mut sender, connection) = handshake.await.unwrap();
        tokio::spawn(connection);
        let mut download = async || {
            let request = http::Request::get("https://localhost/").body(()).unwrap();
            let response = sender.send_request(request, true).unwrap().0.await.unwrap();
            let download = Download::new(response.into_body(), ());
            let asked = Instant::now();
            while download.0.lock().end.is_none() {
                assert!(asked.elapsed().as_secs() < 30, "the body did not arrive");
                tokio::task::yield_now().await;
            }
            download
        };

        let stalled = download().await;
        let nearly_all: Vec<_> = std::iter::from_fn(|| UNREAD.try_take(KIB, SIZE - KIB)).collect();
        let fresh = download().await;
        // While memory is short, a reader that keeps its blocks, as `collect` does, gets only one.
        drop(nearly_all);
        let error = stalled.collect().await.unwrap_err().to_string();
        assert!(error.contains("did not read"), "{error}");
        assert_eq!(fresh.collect().await.unwrap().to_bytes().len(), SIZE);
        assert!(DOWNLOADS.lock().is_empty());
    }
}
