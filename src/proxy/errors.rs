//! The one place where our own failures become responses.

use http::{Response, StatusCode, header::RETRY_AFTER};

use crate::{
    body::Body,
    serve::{BoxError, status_response},
    telemetry::describe,
    upstream::Failure,
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Upstream(#[from] Failure),
    #[error("cannot read the request's body")]
    Upload(#[source] BoxError),
    #[error("the request has no path; this is not a forward proxy")]
    NoPath,
    #[error("too many upgraded connections are open")]
    TooManyUpgrades,
}

impl Error {
    pub fn into_response(self, is_watch: bool) -> Response<Body> {
        let message = format!("restatus: {}", describe(&self));
        match self {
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
            Self::Upstream(_) | Self::TooManyUpgrades => {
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
