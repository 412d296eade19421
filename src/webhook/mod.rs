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
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use tokio::{net::TcpListener, sync::Semaphore, time::timeout};
use tokio_util::sync::CancellationToken;

pub use certificate::{Served, pem_expiries};
pub use issuer::Issuer;
pub use lookups::Lookups;
pub use review::PROBE_ANNOTATION;
pub use rollout::settings as deployed_settings;
pub use source::Source;

use crate::{
    inject::Injector,
    serve::{Server, crypto_provider, respond},
};

/// The API server takes no request above 3 MiB, and a review adds little to the pod.
const MAX_BODY: usize = 4 << 20;
/// For all bodies that are being received.
const MAX_BUFFERED: usize = 32 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_CONNECTIONS: usize = 256;
/// Longer than the API server keeps an idle connection, so that it is the one to close it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

type BadReview = (StatusCode, String);

struct Webhook {
    injector: Injector,
    lookups: Option<Lookups>,
    stopping: CancellationToken,
    served: Arc<Served>,
    buffered: Semaphore,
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
        buffered: Semaphore::new(MAX_BUFFERED),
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
        let body = timeout(BODY_TIMEOUT, read(request.into_body(), &self.buffered))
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

/// Takes a permit of `buffered` for each byte, until the body is whole.
async fn read(
    mut body: impl Body<Data = Bytes, Error: ToString> + Unpin,
    buffered: &Semaphore,
) -> Result<Vec<u8>, BadReview> {
    let too_large = || {
        (
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is larger than {} MiB", MAX_BODY >> 20),
        )
    };
    let busy = |_| {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            "too many large reviews at once".into(),
        )
    };
    if body.size_hint().lower() > MAX_BODY as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    let mut share = buffered.try_acquire_many(0).map_err(busy)?;
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
        let data = frame.into_data().unwrap_or_default();
        if bytes.len() + data.len() > MAX_BODY {
            return Err(too_large());
        }
        share.merge(buffered.try_acquire_many(data.len() as u32).map_err(busy)?);
        bytes.extend_from_slice(&data);
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use futures_util::{FutureExt, StreamExt, stream};
    use http_body_util::StreamBody;
    use hyper::body::Frame;

    use super::*;

    #[test]
    fn a_stalled_body_counts_against_the_others_until_it_is_dropped() {
        let buffered = Semaphore::new(10);
        let start = Ok::<_, Infallible>(Frame::data(Bytes::from("123456")));
        let mut stalled = Box::pin(read(
            StreamBody::new(stream::iter([start]).chain(stream::pending())),
            &buffered,
        ));
        assert!(stalled.as_mut().now_or_never().is_none());

        let whole = |text: &'static str| read(Full::from(text), &buffered).now_or_never().unwrap();
        assert_eq!(whole("1234").unwrap(), b"1234");
        assert_eq!(
            whole("12345").unwrap_err().0,
            StatusCode::SERVICE_UNAVAILABLE
        );
        drop(stalled);
        assert!(whole("1234567890").is_ok());
    }
}
