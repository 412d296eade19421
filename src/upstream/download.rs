//! The body of an HTTP/2 stream that brings small pieces for a long time.
//!
//! Each frame that h2 hands out keeps a whole read buffer alive, so a stalled reader's 200-byte
//! events would hold 16 KiB each. They are copied out as they arrive. The stream's window opens
//! only as they are read, which bounds the copy.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker},
};

use bytes::Bytes;
use h2::{FlowControl, RecvStream};
use hyper::body::{Body, Frame};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::body::BoxError;

/// Marks a request whose answer is such a stream.
#[derive(Clone)]
pub struct Trickles;

pub struct Trickle {
    unread: Arc<Mutex<Unread>>,
    window: FlowControl,
    _copier: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Unread {
    bytes: Vec<u8>,
    error: Option<h2::Error>,
    ended: bool,
    reader: Option<Waker>,
}

impl Trickle {
    /// `held` is dropped when the stream ends.
    pub fn new(mut stream: RecvStream, held: impl Send + 'static) -> Self {
        let (unread, window) = (
            Arc::<Mutex<Unread>>::default(),
            stream.flow_control().clone(),
        );
        let shared = unread.clone();
        let copier = tokio::spawn(async move {
            while shared.lock().is_open() {
                let next = stream.data().await;
                shared.lock().add(next);
            }
            drop(held);
        });
        Self {
            unread,
            window,
            _copier: AbortOnDropHandle::new(copier),
        }
    }
}

impl Unread {
    fn is_open(&self) -> bool {
        !self.ended
    }

    fn add(&mut self, next: Option<Result<Bytes, h2::Error>>) {
        match next {
            Some(Ok(chunk)) => self.bytes.extend_from_slice(&chunk),
            end => (self.ended, self.error) = (true, end.and_then(Result::err)),
        }
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }
}

impl Body for Trickle {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self { unread, window, .. } = self.get_mut();
        let mut unread = unread.lock();
        if !unread.bytes.is_empty() {
            // It fails only on a closed stream, which needs no more room.
            let _ = window.release_capacity(unread.bytes.len());
            return Poll::Ready(Some(Ok(Frame::data(
                std::mem::take(&mut unread.bytes).into(),
            ))));
        }
        if unread.is_open() {
            unread.reader = Some(cx.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(
            unread
                .error
                .take()
                .map(|error| Err(super::http2::broke(error))),
        )
    }
}
