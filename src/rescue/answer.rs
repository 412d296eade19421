use std::io::Read;

use bytes::Bytes;
use http::{
    HeaderValue, Response, StatusCode,
    header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE},
};

use super::write::text;
use crate::{
    body::{Body, MAX_HELD, Overflow, Payload, full},
    merge::Reason,
    serve::BoxError,
    upstream::Failure,
    wire::object::{Encoding, Meta},
};

const OUTCOME: &str = "restatus-outcome";

/// The response to a write.
pub struct Answer {
    pub response: Response<Body>,
    /// The version of the object that the caller should find in its cache next.
    pub shows: Option<Meta>,
    /// It is a 409, because the caller's copy lacked the caller's own last write.
    pub missed_own_write: bool,
    /// It was to be read, but the memory budget is spent.
    pub(super) lacked_memory: bool,
    /// The body, if it was held and is not compressed.
    plain: Option<(Encoding, Bytes)>,
}

impl Answer {
    pub(super) fn unread(response: Response<Body>) -> Self {
        Self {
            response,
            shows: None,
            missed_own_write: false,
            lacked_memory: false,
            plain: None,
        }
    }

    pub(super) async fn read<F>(
        response: Response<Body>,
        hold: impl FnOnce(Body) -> F,
    ) -> Result<Self, Failure>
    where
        F: Future<Output = Result<Payload, BoxError>>,
    {
        let (head, body) = response.into_parts();
        let payload = hold(body)
            .await
            .map_err(|error| Failure::Lost(error).noted())?;
        let readable =
            Encoding::of(text(&head.headers, CONTENT_TYPE)).zip(payload.whole().ok().cloned());
        let (shows, plain) = match (readable, text(&head.headers, CONTENT_ENCODING)) {
            (Some((encoding, bytes)), "" | "identity") => {
                (encoding.meta(&bytes), Some((encoding, bytes)))
            }
            (Some((encoding, bytes)), "gzip") => {
                (gunzip(&bytes).and_then(|bytes| encoding.meta(&bytes)), None)
            }
            _ => (None, None),
        };
        Ok(Self {
            lacked_memory: payload.whole() == Err(Overflow::NoMemory),
            response: Response::from_parts(head, payload.into_body()),
            shows,
            missed_own_write: false,
            plain,
        })
    }

    pub(super) fn status(&self) -> StatusCode {
        self.response.status()
    }

    /// Shows the caller no generation above the one it has read. True if that changed anything.
    pub(super) fn put_back_generation(&mut self, read: i64) -> bool {
        let is_newer = self
            .shows
            .as_ref()
            .is_some_and(|meta| meta.generation > read);
        let plain = self.plain.as_ref().filter(|_| is_newer);
        let Some(rewritten) =
            plain.and_then(|(encoding, bytes)| encoding.with_generation(bytes, read))
        else {
            return false;
        };
        self.response
            .headers_mut()
            .insert(CONTENT_LENGTH, rewritten.len().into());
        *self.response.body_mut() = full(rewritten);
        true
    }

    /// `None` stands for rescued.
    pub(super) fn with_outcome(mut self, returned: Option<Reason>) -> Self {
        let outcome = returned.map_or("rescued".into(), |reason| {
            format!("returned; reason={}", <&str>::from(reason))
        });
        if let Ok(outcome) = HeaderValue::try_from(outcome) {
            self.response.headers_mut().insert(OUTCOME, outcome);
        }
        self
    }
}

fn gunzip(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(bytes)
        .take(MAX_HELD as u64)
        .read_to_end(&mut plain)
        .ok()?;
    Some(plain)
}
