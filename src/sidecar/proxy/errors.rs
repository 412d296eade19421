//! The one place where our own failures become responses.

use http::{HeaderValue, Response, StatusCode, header::RETRY_AFTER};
use tokio::time::Instant;

use crate::base::{
    body::{Body, BoxError, boxed},
    logs::RateLimit,
    messages::describe,
    serve::respond,
};
use crate::kube::{upstream::Failure, wire::status};
use crate::sidecar::rescue::{Reason, Unconfirmed};

/// Why a request has no answer from the API server.
#[derive(Debug, thiserror::Error)]
pub enum RelayError {
    #[error(transparent)]
    Upstream(#[from] Failure),
    #[error("this write was retried after a conflict, and it may have been applied")]
    Retry(#[source] Unconfirmed),
    #[error("cannot read the request's body")]
    Upload(#[source] BoxError),
    #[error("the request has no path; this is not a forward proxy")]
    NoPath,
    #[error("too many upgraded connections are open")]
    TooManyUpgrades,
    #[error("there is no memory for this request at the moment")]
    NoMemory,
}

impl RelayError {
    /// The `Status` that the caller gets. This also logs the cause.
    pub fn into_response(self, is_watch: bool, log: &RateLimit) -> Response<Body> {
        let message = format!("restatus: {}", describe(&self));
        // A failure of the upstream is logged where it is counted.
        if !matches!(self, Self::Upstream(_) | Self::Retry(Unconfirmed::Lost(_)))
            && let Some(suppressed) = log.admit(Instant::now())
        {
            tracing::warn!(error = describe(&self), suppressed, "a request failed");
        }
        match self {
            Self::Retry(_) => {
                let mut response =
                    status_response(StatusCode::BAD_GATEWAY, "InternalError", &message);
                set_outcome(&mut response, Some(Reason::Upstream));
                response
            }
            Self::Upload(_) | Self::NoPath => {
                status_response(StatusCode::BAD_REQUEST, "BadRequest", &message)
            }
            // An informer backs off and resumes after a 429, as it does after a refused connection.
            // Any other error makes it list everything again.
            _ if is_watch => {
                status_response(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests", &message)
            }
            Self::Upstream(failure) if failure.may_have_been_applied() => {
                let message = format!("{message}; the request may have been applied");
                status_response(StatusCode::BAD_GATEWAY, "InternalError", &message)
            }
            // client-go repeats even a POST on `Retry-After`, so only what never left may have it.
            Self::Upstream(_) | Self::TooManyUpgrades | Self::NoMemory => {
                let mut response = status_response(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "ServiceUnavailable",
                    &message,
                );
                response.headers_mut().insert(RETRY_AFTER, 1.into());
                response
            }
        }
    }
}

/// Says in a header how a conflict ended, and to the relay why it goes back. `None` stands for rescued.
pub fn set_outcome(response: &mut Response<Body>, returned: Option<Reason>) {
    let outcome = returned.map_or("rescued".into(), |reason| {
        format!("returned; reason={}", <&str>::from(reason))
    });
    if let Some(reason) = returned {
        response.extensions_mut().insert(reason);
    }
    if let Ok(outcome) = HeaderValue::try_from(outcome) {
        response.headers_mut().insert("restatus-outcome", outcome);
    }
}

/// An error of our own, in the form that Kubernetes clients read.
fn status_response(code: StatusCode, reason: &str, message: &str) -> Response<Body> {
    respond(
        code,
        "application/json",
        status::failure(code.as_u16(), reason, message),
    )
    .map(boxed)
}
