//! One set of credentials, ready to be sent.

use std::sync::Arc;

use anyhow::ensure;
use http::HeaderValue;

use super::pool::Pool;

/// The header and the connections with which a request logs in.
#[derive(Clone)]
pub struct Login {
    pub authorization: Option<HeaderValue>,
    /// Connections that show this login's client certificate, if it has one.
    pub pool: Arc<Pool>,
}

/// An `Authorization` header for a token. The error never quotes the token.
pub fn bearer(token: &str) -> anyhow::Result<HeaderValue> {
    let token = token.trim_start_matches('\u{feff}').trim();
    ensure!(!token.is_empty(), "it is empty");
    ensure!(
        !token.contains(char::is_control),
        "it has characters that no token has"
    );
    let mut header = HeaderValue::from_bytes(format!("Bearer {token}").as_bytes())?;
    header.set_sensitive(true);
    Ok(header)
}
