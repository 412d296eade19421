//! The admission server. It never denies a pod: at worst the pod starts without the sidecar.

mod certificate;
mod issuer;
mod lookups;
mod review;
mod rollout;
mod source;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header::CONNECTION};
use http_body_util::Full;
use hyper::body::Incoming;
use tokio::{net::TcpListener, time::timeout};
use tokio_util::sync::CancellationToken;

pub use certificate::Served;
pub use issuer::Issuer;
pub use lookups::Lookups;
pub use review::PROBE_ANNOTATION;
pub use rollout::settings as deployed_settings;
pub use source::CertificateSource;

use crate::base::{
    body::{MAX_HELD, Overflow, Payload, boxed},
    pki::crypto_provider,
    serve::{Server, respond},
};
use crate::injector::inject::Injector;

const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CONNECTIONS: usize = 256;
/// Longer than the API server keeps an idle connection, so that it is the one to close it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

/// The status code and the text for a request that cannot be reviewed.
type BadReview = (StatusCode, String);

/// What every review needs.
struct Webhook {
    injector: Injector,
    lookups: Option<Lookups>,
    stopping: CancellationToken,
    served: Arc<Served>,
}

/// Answers reviews until `stop` fires. `stopping` fires a little earlier.
pub async fn serve(
    listener: TcpListener,
    injector: Injector,
    lookups: Option<Lookups>,
    served: Arc<Served>,
    stopping: CancellationToken,
    stop: CancellationToken,
) {
    review::register_metrics();
    // With no ALPN the API server speaks HTTP/1.1, so the limit on connections is one on requests.
    let tls = rustls::ServerConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions")
        .with_no_client_auth()
        .with_cert_resolver(served.clone());
    let webhook = Arc::new(Webhook {
        injector,
        lookups,
        stopping,
        served,
    });
    let server = Server {
        listener,
        tls: Some(Arc::new(tls)),
        max_connections: MAX_CONNECTIONS,
        idle_timeout: Some(IDLE_TIMEOUT),
        stop,
    };
    server
        .run(move |request, _| webhook.clone().answer(request))
        .await;
}

impl Webhook {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Response<Full<Bytes>> {
        let mut response = match self.review(request).await {
            Ok(review) => respond(StatusCode::OK, "application/json", review),
            // The API server logs the text, and its failure policy lets the pod through.
            Err((status, text)) => respond(status, "text/plain; charset=utf-8", text + "\n"),
        };
        // An API server keeps its connection to a pod that has left the Service.
        if self.stopping.is_cancelled() {
            (response.headers_mut()).insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    async fn review(&self, request: Request<Incoming>) -> Result<String, BadReview> {
        if request.uri().path() != "/inject" {
            return Err((StatusCode::NOT_FOUND, "only /inject is served".into()));
        }
        if request.method() != Method::POST {
            return Err((
                StatusCode::METHOD_NOT_ALLOWED,
                "POST an AdmissionReview".into(),
            ));
        }
        let late = |_| {
            (
                StatusCode::REQUEST_TIMEOUT,
                "the body did not arrive in time".into(),
            )
        };
        let body = timeout(BODY_TIMEOUT, read(request.into_body()))
            .await
            .map_err(late)??;
        review::answer(
            &self.injector,
            self.lookups.as_ref(),
            &body,
            self.served.expiry(),
        )
        .await
        .map_err(|error| {
            (
                StatusCode::BAD_REQUEST,
                format!("not an AdmissionReview: {error}"),
            )
        })
    }
}

/// Reads a whole review, within the limit on one body and the memory budget for all.
async fn read(body: Incoming) -> Result<Bytes, BadReview> {
    let payload = Payload::hold_untrusted(boxed(body)).await;
    let payload = payload.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    payload.whole().cloned().map_err(|overflow| match overflow {
        Overflow::TooLarge => (
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is larger than {} MiB", MAX_HELD >> 20),
        ),
        Overflow::NoMemory => (
            StatusCode::SERVICE_UNAVAILABLE,
            "too many large reviews at once".into(),
        ),
    })
}
