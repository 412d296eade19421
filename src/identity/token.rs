//! The token in the published kubeconfig.

use http::HeaderValue;
use subtle::ConstantTimeEq;

/// What a caller shows to go upstream with the upstream login.
#[derive(Clone)]
pub struct Token(pub(super) String);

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
