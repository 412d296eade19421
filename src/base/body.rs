//! Bodies as they stream, and the memory budget for those that must be held whole.

use std::{
    collections::VecDeque,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{HeaderMap, HeaderName};
use http_body_util::{BodyExt, BodyStream, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Body as HttpBody, Frame};

use crate::base::memory::{MIB, SMALL_BODIES, Share, TRAFFIC};

/// Any error of a body or a connection.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
/// A request's or a response's body, of any origin.
pub type Body = UnsyncBoxBody<Bytes, BoxError>;

/// The largest body that is held. The API server itself accepts only 3 MiB in a request.
pub const MAX_HELD: usize = 4 << 20;
/// Bodies up to this size have a part of the budget to themselves.
pub const SMALL: usize = 64 << 10;
/// Callers' bodies leave this much of the budget free. Otherwise many large conflicts would use it up,
/// and no rescue would have room to finish.
const FOR_RESCUES: usize = 14 * MIB;

/// Any body as a [`Body`].
pub fn boxed(body: impl HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static) -> Body {
    body.map_err(Into::into).boxed_unsync()
}

/// A body that is already in memory.
pub fn full(bytes: impl Into<Bytes>) -> Body {
    boxed(Full::new(bytes.into()))
}

/// A header's first value; empty if there is none.
pub fn header(headers: &HeaderMap, name: HeaderName) -> &str {
    headers
        .get(name)
        .map_or("", |value| value.to_str().unwrap_or("\u{fffd}"))
}

/// A body on its way upstream.
pub enum Payload {
    /// It can be read, and sent again.
    Whole(Bytes),
    Stream(Body, Overflow),
}

/// Why a body is not held.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overflow {
    TooLarge,
    NoMemory,
}

impl Payload {
    /// Holds a caller's body if it fits. Otherwise it streams on, with nothing lost.
    pub async fn hold_upload(body: Body) -> Result<Self, BoxError> {
        Self::hold_within(body, MAX_HELD, |size| share(size, FOR_RESCUES)).await
    }

    /// Holds any other body if it fits, and may use the room that uploads leave free.
    pub async fn hold(body: Body) -> Result<Self, BoxError> {
        Self::hold_within(body, MAX_HELD, reserve).await
    }

    /// As [`Self::hold`], for a port that anyone can reach. Announcing a large body costs the sender
    /// nothing, so the budget is charged only as the bytes arrive.
    pub async fn hold_untrusted(body: Body) -> Result<Self, BoxError> {
        if body.size_hint().lower() > MAX_HELD as u64 {
            return Ok(Self::Stream(body, Overflow::TooLarge));
        }
        let of_unknown_length = StreamBody::new(BodyStream::new(body));
        Self::hold(boxed(of_unknown_length)).await
    }

    /// Holds the answer to a retry even if that overdraws the budget. No further rescue starts meanwhile.
    pub async fn hold_regardless(body: Body) -> Result<Self, BoxError> {
        Self::hold_within(body, 2 * MAX_HELD, |size| Ok(TRAFFIC.take(size))).await
    }

    async fn hold_within(
        mut body: Body,
        limit: usize,
        share: impl Fn(usize) -> Result<Share, Overflow>,
    ) -> Result<Self, BoxError> {
        if body.size_hint().lower() > limit as u64 {
            return Ok(Self::Stream(body, Overflow::TooLarge));
        }
        let (mut bytes, mut charge) = (Vec::new(), None);
        while let Some(frame) = body.frame().await {
            let Ok(chunk) = frame?.into_data() else {
                continue;
            };
            let size = bytes.len() + chunk.len();
            if size > bytes.capacity() {
                let capacity = size
                    .saturating_add(body.size_hint().lower() as usize)
                    .max(bytes.capacity() * 3 / 2)
                    .min(limit);
                let room = if size > limit {
                    Err(Overflow::TooLarge)
                } else {
                    share(capacity)
                };
                match room {
                    Ok(room) => charge = Some(room),
                    Err(overflow) => {
                        let read = [Bytes::from_owner(Held(bytes, charge)), chunk]
                            .into_iter()
                            .filter(|part| !part.is_empty())
                            .collect();
                        return Ok(Self::Stream(boxed(Resumed { read, rest: body }), overflow));
                    }
                }
                bytes.reserve_exact(capacity - bytes.len());
            }
            bytes.extend_from_slice(&chunk);
        }
        if let Some(charge) = &mut charge {
            bytes.shrink_to_fit();
            charge.resize(bytes.capacity());
        }
        Ok(Self::Whole(Bytes::from_owner(Held(bytes, charge))))
    }

    /// The bytes if they are held, or else why they are not.
    pub fn whole(&self) -> Result<&Bytes, Overflow> {
        match self {
            Self::Whole(bytes) => Ok(bytes),
            Self::Stream(_, overflow) => Err(*overflow),
        }
    }

    /// The body to send on, whether it was held or not.
    pub fn into_body(self) -> Body {
        match self {
            Self::Whole(bytes) => full(bytes),
            Self::Stream(body, _) => body,
        }
    }
}

/// Counts bytes that were made here against the budget, for as long as they live.
pub fn charged(bytes: Vec<u8>) -> Result<Bytes, Overflow> {
    let share = reserve(bytes.capacity())?;
    Ok(Bytes::from_owner(Held(bytes, Some(share))))
}

/// As [`charged`], for bytes that are needed even if they overdraw the budget.
pub fn charged_regardless(bytes: Bytes) -> Bytes {
    let share = TRAFFIC.take(bytes.len());
    Bytes::from_owner(Held(bytes, Some(share)))
}

/// Counts memory that is held elsewhere against the budget, until the result is dropped.
pub fn reserve(size: usize) -> Result<Share, Overflow> {
    share(size, 0)
}

fn share(size: usize, leaving: usize) -> Result<Share, Overflow> {
    let small = (size <= SMALL).then(|| SMALL_BODIES.try_take(size, 0));
    (small.flatten())
        .or_else(|| TRAFFIC.try_take(size, leaving))
        .ok_or(Overflow::NoMemory)
}

/// Bytes that return their share of the budget when the last reader drops them.
struct Held<B>(
    B,
    #[expect(dead_code, reason = "it is held for its drop")] Option<Share>,
);

impl<B: AsRef<[u8]>> AsRef<[u8]> for Held<B> {
    fn as_ref(&self) -> &[u8] {
        self.0.as_ref()
    }
}

/// A body of which the start was already read.
struct Resumed {
    read: VecDeque<Bytes>,
    rest: Body,
}

impl HttpBody for Resumed {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        match self.read.pop_front() {
            Some(chunk) => Poll::Ready(Some(Ok(Frame::data(chunk)))),
            None => Pin::new(&mut self.rest).poll_frame(cx),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::memory::Part;

    fn in_pieces(count: u8) -> Body {
        boxed(Resumed {
            read: (0..count).map(|piece| vec![piece; SMALL].into()).collect(),
            rest: full(""),
        })
    }

    async fn bytes(body: Body) -> Bytes {
        body.collect().await.unwrap().to_bytes()
    }

    #[tokio::test]
    async fn a_body_that_does_not_fit_streams_on_whole_and_returns_its_share() {
        static BUDGET: Part = Part::new(6 * SMALL);
        let share = |size| BUDGET.try_take(size, 0).ok_or(Overflow::NoMemory);
        for (limit, expected) in [
            (3 * SMALL, Overflow::TooLarge),
            (MAX_HELD, Overflow::NoMemory),
        ] {
            let payload = Payload::hold_within(in_pieces(8), limit, share)
                .await
                .unwrap();
            assert_eq!(payload.whole(), Err(expected));
            assert!(BUDGET.used() > 0);
            assert_eq!(bytes(payload.into_body()).await, bytes(in_pieces(8)).await);
            assert_eq!(BUDGET.used(), 0);
        }
    }
}
