//! The token in the published kubeconfig.

use std::sync::Arc;

use http::HeaderValue;
use subtle::ConstantTimeEq;

use super::PodTokens;

/// What a caller shows to go upstream with the upstream login.
#[derive(Clone)]
pub struct Token {
    pub text: String,
    /// In a pod, these are published in its place and count the same.
    pub of_pod: Option<Arc<PodTokens>>,
}

impl Token {
    pub(super) fn new(text: String) -> Self {
        Self { text, of_pod: None }
    }

    /// Whether an `Authorization` header has this token, or one of the pod's.
    pub fn is_in(&self, authorization: &HeaderValue) -> bool {
        let Some((scheme, token)) = authorization.as_bytes().split_at_checked("Bearer ".len())
        else {
            return false;
        };
        let token = token.trim_ascii();
        scheme.eq_ignore_ascii_case(b"Bearer ")
            && (bool::from(token.ct_eq(self.text.as_bytes()))
                || (self.of_pod.as_ref()).is_some_and(|tokens| tokens.contains(token)))
    }
}
