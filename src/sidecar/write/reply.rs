//! The API server's response to a write.

use std::io::Read;

use bytes::Bytes;
use http::{
    HeaderValue, Response, StatusCode,
    header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE},
};

use crate::base::body::{
    Body, BoxError, MAX_HELD, Payload, SMALL, charged_regardless, full, header,
};
use crate::kube::{
    upstream::Failure,
    wire::object::{Encoding, Meta},
};

/// A response, and what could be read of it.
pub struct Reply {
    pub response: Response<Body>,
    /// The version of the object that the caller should find in its cache next.
    pub shows: Option<Meta>,
    /// The body, if it was held and is not compressed.
    pub plain: Option<(Encoding, Bytes)>,
    /// It is a hidden answer, and so does not show what is stored.
    pub is_hidden: bool,
}

impl Reply {
    /// A reply whose body streams on without being looked at.
    pub fn unread(response: Response<Body>) -> Self {
        Self {
            response,
            shows: None,
            plain: None,
            is_hidden: false,
        }
    }

    /// Holds the body with `hold`, and reads which version it shows.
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
            Encoding::of(header(&head.headers, CONTENT_TYPE)).zip(payload.whole().ok().cloned());
        let (shows, plain) = match (readable, header(&head.headers, CONTENT_ENCODING)) {
            (Some((encoding, bytes)), "" | "identity") => {
                (encoding.meta_in_prefix(&bytes), Some((encoding, bytes)))
            }
            (Some((encoding, bytes)), "gzip") => {
                // The metadata comes early, and is seldom long.
                let within = |limit| encoding.meta_in_prefix(&gunzip(&bytes, limit)?);
                (
                    [SMALL, 8 * SMALL, MAX_HELD].into_iter().find_map(within),
                    None,
                )
            }
            _ => (None, None),
        };
        Ok(Self {
            response: Response::from_parts(head, payload.into_body()),
            shows,
            plain,
            is_hidden: false,
        })
    }

    /// Gives the caller another body than the server's.
    pub fn replace_body(&mut self, encoding: Encoding, body: Bytes) {
        let headers = self.response.headers_mut();
        headers.insert(
            CONTENT_TYPE,
            HeaderValue::from_static(encoding.media_type()),
        );
        headers.insert(CONTENT_LENGTH, body.len().into());
        *self.response.body_mut() = full(charged_regardless(body));
        self.plain = None;
    }

    /// The HTTP status code.
    pub fn code(&self) -> StatusCode {
        self.response.status()
    }
}

fn gunzip(bytes: &[u8], limit: usize) -> Option<Vec<u8>> {
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(bytes)
        .take(limit as u64)
        .read_to_end(&mut plain)
        .ok()?;
    Some(plain)
}
