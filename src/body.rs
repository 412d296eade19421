//! Bodies as they stream, and the memory budget for those that must be held whole.

use std::{
    collections::VecDeque,
    pin::Pin,
    task::{Context, Poll},
};

use bytes::Bytes;
use http::{HeaderMap, HeaderName};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::body::{Body as HttpBody, Frame};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::memory;

/// Any error of a body or a connection.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
/// A request's or a response's body, of any origin.
pub type Body = UnsyncBoxBody<Bytes, BoxError>;

/// Above the 3 MiB that the API server accepts in a request.
pub const MAX_HELD: usize = 4 << 20;
/// Smaller bodies are not counted, so a Lease renewal never competes with large objects.
/// The limits on streams and rescues bound their sum.
pub const SMALL: usize = 64 << 10;
static BUDGET: Semaphore = Semaphore::const_new(memory::BODIES);

pub fn boxed(body: impl HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static) -> Body {
    body.map_err(Into::into).boxed_unsync()
}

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
    /// Holds a body if it fits. Otherwise it streams on, with nothing lost.
    pub async fn hold(body: Body) -> Result<Self, BoxError> {
        Self::hold_within(body, MAX_HELD, &BUDGET).await
    }

    /// For an answer that must not go unread, which the caller has bounded in number.
    pub async fn hold_regardless(body: Body) -> Result<Self, BoxError> {
        static UNLIMITED: Semaphore = Semaphore::const_new(Semaphore::MAX_PERMITS);
        Self::hold_within(body, 2 * MAX_HELD, &UNLIMITED).await
    }

    async fn hold_within(
        mut body: Body,
        limit: usize,
        budget: &'static Semaphore,
    ) -> Result<Self, BoxError> {
        if body.size_hint().lower() > limit as u64 {
            return Ok(Self::Stream(body, Overflow::TooLarge));
        }
        let mut held = Held {
            bytes: Vec::new(),
            charge: None,
        };
        while let Some(frame) = body.frame().await {
            let Ok(chunk) = frame?.into_data() else {
                continue;
            };
            if held.bytes.is_empty() && chunk.len() <= SMALL && body.is_end_stream() {
                return Ok(Self::Whole(chunk));
            }
            let size = held.bytes.len() + chunk.len();
            if let Err(overflow) =
                held.make_room(size, body.size_hint().lower() as usize, limit, budget)
            {
                let read = [Bytes::from_owner(held), chunk]
                    .into_iter()
                    .filter(|part| !part.is_empty())
                    .collect();
                return Ok(Self::Stream(boxed(Resumed { read, rest: body }), overflow));
            }
            held.bytes.extend_from_slice(&chunk);
        }
        Ok(Self::Whole(Bytes::from_owner(held)))
    }

    pub fn whole(&self) -> Result<&Bytes, Overflow> {
        match self {
            Self::Whole(bytes) => Ok(bytes),
            Self::Stream(_, overflow) => Err(*overflow),
        }
    }

    pub fn into_body(self) -> Body {
        match self {
            Self::Whole(bytes) => full(bytes),
            Self::Stream(body, _) => body,
        }
    }
}

/// Counts bytes that were made here against the budget, for as long as they live.
pub fn charged(bytes: Vec<u8>) -> Result<Bytes, Overflow> {
    let mut held = Held {
        bytes,
        charge: None,
    };
    held.charge_for(held.bytes.capacity(), &BUDGET)?;
    Ok(Bytes::from_owner(held))
}

/// Counts memory that is held elsewhere against the budget, until the result is dropped.
pub fn reserve(size: usize) -> Result<Reserved, Overflow> {
    let mut held = Held {
        bytes: Vec::new(),
        charge: None,
    };
    held.charge_for(size, &BUDGET)?;
    Ok(Reserved { _share: held })
}

/// A share of the budget.
pub struct Reserved {
    _share: Held,
}

/// Bytes that return their share of the budget when the last reader drops them.
struct Held {
    bytes: Vec<u8>,
    charge: Option<SemaphorePermit<'static>>,
}

impl Held {
    fn make_room(
        &mut self,
        size: usize,
        to_come: usize,
        limit: usize,
        budget: &'static Semaphore,
    ) -> Result<(), Overflow> {
        if size > limit {
            return Err(Overflow::TooLarge);
        }
        if size > self.bytes.capacity() {
            let capacity = size
                .saturating_add(to_come)
                .max(self.bytes.capacity() * 3 / 2)
                .min(limit);
            self.charge_for(capacity, budget)?;
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
        Ok(())
    }

    fn charge_for(&mut self, capacity: usize, budget: &'static Semaphore) -> Result<(), Overflow> {
        if capacity <= SMALL {
            return Ok(());
        }
        let more = capacity - self.charge.as_ref().map_or(0, SemaphorePermit::num_permits);
        let permit = u32::try_from(more)
            .ok()
            .and_then(|more| budget.try_acquire_many(more).ok());
        match (&mut self.charge, permit.ok_or(Overflow::NoMemory)?) {
            (Some(charge), permit) => charge.merge(permit),
            (charge, permit) => *charge = Some(permit),
        }
        Ok(())
    }
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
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
        static BUDGET: Semaphore = Semaphore::const_new(5 * SMALL);
        for (limit, expected) in [
            (3 * SMALL, Overflow::TooLarge),
            (MAX_HELD, Overflow::NoMemory),
        ] {
            let payload = Payload::hold_within(in_pieces(8), limit, &BUDGET)
                .await
                .unwrap();
            assert_eq!(payload.whole(), Err(expected));
            assert!(BUDGET.available_permits() < 5 * SMALL);
            assert_eq!(bytes(payload.into_body()).await, bytes(in_pieces(8)).await);
            assert_eq!(BUDGET.available_permits(), 5 * SMALL);
        }
    }
}
