//! Who restatus is to the controller: its CA and token, and the files that lead there.

mod certificates;
mod files;
pub mod publish;
mod state;

use std::{path::Path, sync::Arc};

use base64::prelude::*;
use http::HeaderValue;
use subtle::ConstantTimeEq;

/// The CA and token by which a controller and this proxy know each other.
pub struct Identity {
    ca_pem: String,
    token: String,
    tls: Arc<rustls::ServerConfig>,
    /// An earlier process made it, so a controller may have been running since before this one started.
    pub is_inherited: bool,
    _folder: state::Lock,
}

impl Identity {
    /// Opens the state folder, or makes it, and holds it for as long as this lives.
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        state::open(folder)
    }

    pub fn tls(&self) -> Arc<rustls::ServerConfig> {
        self.tls.clone()
    }

    pub fn token(&self) -> Token {
        Token(self.token.clone())
    }

    /// A token that opens one further upstream, and no other.
    pub fn token_for(&self, kubeconfig: &Path) -> Token {
        let key = ring::hmac::Key::new(ring::hmac::HMAC_SHA256, self.token.as_bytes());
        Token(BASE64_URL_SAFE_NO_PAD.encode(ring::hmac::sign(
            &key,
            kubeconfig.as_os_str().as_encoded_bytes(),
        )))
    }
}

/// What a caller shows to go upstream with the upstream login.
#[derive(Clone)]
pub struct Token(String);

impl Token {
    pub fn is_in(&self, authorization: &HeaderValue) -> bool {
        authorization
            .as_bytes()
            .split_at_checked("Bearer ".len())
            .is_some_and(|(scheme, token)| {
                scheme.eq_ignore_ascii_case(b"Bearer ")
                    && bool::from(token.trim_ascii().ct_eq(self.0.as_bytes()))
            })
    }
}
