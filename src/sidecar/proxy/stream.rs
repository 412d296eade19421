//! A response that has no end of its own: a watch, or a followed log.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use hyper::body::{Body as HttpBody, Frame};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use super::follower::Follower;
use crate::base::body::{Body, BoxError};
use crate::kube::upstream::Failure;

/// The body of a watch or a followed log. It ends cleanly when the proxy stops.
pub struct Stream {
    body: Body,
    is_watch: bool,
    follower: Option<Follower>,
    stopping: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl Stream {
    pub fn new(
        body: Body,
        is_watch: bool,
        follower: Option<Follower>,
        stop: CancellationToken,
    ) -> Self {
        if is_watch {
            metrics::gauge!("restatus_open_watches").increment(1);
        }
        Self {
            body,
            is_watch,
            follower,
            stopping: Box::pin(stop.cancelled_owned()),
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.is_watch {
            metrics::gauge!("restatus_open_watches").decrement(1);
        }
    }
}

impl HttpBody for Stream {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if (self.follower.as_ref()).is_none_or(|follower| follower.tracker.is_between_events()) {
            if self.stopping.as_mut().poll(cx).is_ready() {
                return Poll::Ready(None);
            }
            if let Some(Poll::Ready(echo)) = self.follower.as_mut().map(|it| it.poll_echo(cx)) {
                return Poll::Ready(Some(Ok(Frame::data(echo))));
            }
        }
        Poll::Ready(match ready!(Pin::new(&mut self.body).poll_frame(cx)) {
            Some(Ok(frame)) => {
                if let Some((follower, chunk)) = self.follower.as_mut().zip(frame.data_ref()) {
                    follower.forwarded(chunk);
                }
                Some(Ok(frame))
            }
            // An informer resumes after the end of a watch, as it does when its own connection
            // breaks. After a reset of the stream it would list everything again.
            Some(Err(error)) if self.is_watch => {
                Failure::Lost(error).noted();
                None
            }
            other => other,
        })
    }
}
