//! The few headers that do not pass through.

use http::{
    HeaderMap, HeaderName,
    header::{AUTHORIZATION, CONNECTION, EXPECT, HOST},
    request::Parts,
};

use super::errors::RelayError;
use crate::base::memory::{KIB, Share, TRAFFIC};
use crate::kube::upstream::Head;
use crate::sidecar::identity::Token;

/// The caller's request as it goes upstream. Our own token is taken out of it.
pub fn outgoing(request: Parts, token: &Token) -> Result<Head, RelayError> {
    let Parts {
        method,
        uri,
        mut headers,
        ..
    } = request;
    let path = uri
        .into_parts()
        .path_and_query
        .filter(|path| path.path().starts_with('/'))
        .ok_or(RelayError::NoPath)?;
    drop_hop_by_hop(&mut headers);
    headers.remove(HOST);
    // We read the body ourselves, and so have told the caller to go on.
    headers.remove(EXPECT);
    let trusted = headers
        .get(AUTHORIZATION)
        .is_some_and(|value| token.is_in(value));
    if trusted {
        headers.remove(AUTHORIZATION);
    }
    Ok(Head {
        method,
        path,
        headers,
        trusted,
    })
}

/// Removes the headers that belong to one connection.
pub fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let standard = headers.keys().filter(|name| {
        matches!(
            name.as_str(),
            "connection"
                | "keep-alive"
                | "proxy-authenticate"
                | "proxy-authorization"
                | "proxy-connection"
                | "te"
                | "transfer-encoding"
                | "upgrade"
        )
    });
    let named = connection_options(headers).filter_map(|name| name.parse().ok());
    for name in standard.cloned().chain(named).collect::<Vec<HeaderName>>() {
        headers.remove(name);
    }
}

/// The words of the `Connection` header.
pub fn connection_options(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    let values = headers
        .get_all(CONNECTION)
        .into_iter()
        .filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim)
}

/// Counts a request against the memory budget. Only one with unusually large headers can be refused.
pub fn share(request: &Parts) -> Option<Share> {
    const REQUEST: usize = 4 * KIB;
    const USUAL_HEADERS: usize = 32 * KIB;
    let headers = request.headers.iter();
    let size = request
        .uri
        .path_and_query()
        .map_or(0, |path| path.as_str().len())
        + headers
            .map(|(name, value)| name.as_str().len() + value.len())
            .sum::<usize>();
    if size <= USUAL_HEADERS {
        Some(TRAFFIC.take(REQUEST + size))
    } else {
        // They are encoded once more on their way upstream.
        TRAFFIC.try_take(REQUEST + 2 * size, 0)
    }
}
