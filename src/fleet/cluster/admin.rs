//! Reads a proxy's admin port, by port-forward or at an address.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use futures_util::FutureExt;
use http::{
    Request, Uri,
    header::{HOST, USER_AGENT},
};
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use kube_client::{Api, Client};
use serde_json::Value;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};

use super::first_release;
use crate::injector::inject::{
    ADMIN_PORT_NAME,
    pod::{self, named, text},
};
use crate::shared::page::{Page, SCHEMA};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_PAGE: usize = 32 << 20;
const CONFLICTS: &str = "/conflicts";

/// Reads the record of a pod's sidecar.
pub(super) async fn read_pod(client: &Client, pod: &Value) -> anyhow::Result<Page> {
    // The pod stays raw JSON, since the code that parses a typed `Pod` would be a tenth of the binary.
    let port = pod::sidecar(pod)
        .and_then(|sidecar| named(&sidecar.value["ports"], ADMIN_PORT_NAME))
        .and_then(|port| port["containerPort"].as_u64()?.try_into().ok())
        .context("the pod has no admin port")?;
    let pods = Api::namespaced(client.clone(), text(&pod["metadata"]["namespace"]));
    read(async |path| forward(&pods, text(&pod["metadata"]["name"]), port, &path).await).await
}

/// Reads the record of a proxy whose admin port has this address.
pub async fn read_url(url: &Uri) -> anyhow::Result<Page> {
    ensure!(
        matches!(url.scheme_str(), None | Some("http")),
        "the admin port speaks plain http"
    );
    let host = url.host().context("it has no host")?;
    let address = (host.trim_matches(['[', ']']), url.port_u16().unwrap_or(80));
    let base = url.path().trim_end_matches('/').trim_end_matches(CONFLICTS);
    read(async |path| get(TcpStream::connect(address).await?, &format!("{base}{path}")).await).await
}

async fn read(fetch: impl AsyncFn(String) -> anyhow::Result<Bytes>) -> anyhow::Result<Page> {
    let mut page: Page =
        serde_json::from_slice(&fetch(format!("{CONFLICTS}?schema={SCHEMA}")).await?)
            .context("the answer is not restatus's list of conflicts")?;
    if page.version.is_empty() {
        first_release::complete(
            &mut page,
            &String::from_utf8_lossy(&fetch("/metrics".into()).await?),
        );
    }
    Ok(page)
}

async fn forward(pods: &Api<Pod>, name: &str, port: u16, path: &str) -> anyhow::Result<Bytes> {
    let mut forward = (timeout(TIMEOUT, pods.portforward(name, &[port])).await.ok())
        .context("cannot port-forward: the pod's node did not answer in time")?
        .context("cannot port-forward")?;
    let stream = (forward.take_stream(port)).context("the port-forward has no stream")?;
    let complaint = forward.take_error(port);
    let page = get(stream, path).await;
    // The connection would otherwise stay open for as long as the kubelet likes.
    forward.abort();
    page.map_err(|error| match complaint.and_then(|it| it.now_or_never()?) {
        Some(complaint) => anyhow!("cannot port-forward: {complaint:.300}"),
        None => error.context(format!("cannot read {path}")),
    })
}

/// One plain HTTP GET over an open stream.
pub async fn get(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    path: &str,
) -> anyhow::Result<Bytes> {
    let exchange = async {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let request = Request::get(path)
            .header(HOST, "localhost")
            .header(USER_AGENT, concat!("restatus/", env!("CARGO_PKG_VERSION")))
            .body(Empty::<Bytes>::new())?;
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = Limited::new(body, MAX_PAGE)
            .collect()
            .await
            .map_err(anyhow::Error::from_boxed)?
            .to_bytes();
        let excerpt = String::from_utf8_lossy(&body[..body.len().min(200)]);
        ensure!(
            head.status.is_success(),
            "it answered {}: {:?}",
            head.status,
            excerpt.trim()
        );
        Ok(body)
    };
    (timeout(TIMEOUT, exchange).await.ok()).context("it did not answer in time")?
}
