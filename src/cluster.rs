//! The cluster as a person at a terminal reaches it, for `check` and `report`.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use http::{
    Request,
    header::{HOST, USER_AGENT},
};
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use kube_client::{Api, Client};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{
    inject::ADMIN_PORT_NAME,
    upstream::{self, Source},
};

const PAGE_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_PAGE: usize = 32 << 20;

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The kubeconfig to use [default: $KUBECONFIG, then ~/.kube/config, then the pod]
    #[arg(long, env = "RESTATUS_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, env = "RESTATUS_CONTEXT", value_name = "NAME")]
    context: Option<String>,
}

impl ClusterArgs {
    pub async fn client(&self) -> anyhow::Result<Client> {
        let source = Source::find_as_kubectl(self.kubeconfig.clone(), self.context.clone())?;
        let unusable = format!("cannot use {source}");
        upstream::client(source).await.context(unusable)
    }
}

/// Reads a page of the admin port of a pod's sidecar, by port-forward.
pub async fn admin_page(client: &Client, pod: &Value, path: &str) -> anyhow::Result<Bytes> {
    let [name, namespace] =
        ["name", "namespace"].map(|field| pod["metadata"][field].as_str().unwrap_or_default());
    let Some(port) = admin_port(pod) else {
        bail!("pod {name} has no restatus sidecar (no container port is named {ADMIN_PORT_NAME})");
    };
    let pods: Api<Pod> = Api::namespaced(client.clone(), namespace);
    let mut forward = tokio::time::timeout(PAGE_TIMEOUT, pods.portforward(name, &[port]))
        .await
        .map_err(anyhow::Error::from)
        .and_then(|forward| Ok(forward?))
        .with_context(|| format!("cannot port-forward to pod {name} (it must be running, and you need pods/portforward)"))?;
    let stream = forward
        .take_stream(port)
        .context("the port-forward has no stream")?;
    get(stream, path)
        .await
        .with_context(|| format!("cannot read {path} of pod {name}"))
}

/// From raw JSON, since the code that reads a typed `Pod` is a tenth of the whole binary.
fn admin_port(pod: &Value) -> Option<u16> {
    let port = ["initContainers", "containers"]
        .into_iter()
        .flat_map(|list| pod["spec"][list].as_array().into_iter().flatten())
        .flat_map(|container| container["ports"].as_array().into_iter().flatten())
        .find(|port| port["name"] == ADMIN_PORT_NAME)?;
    port["containerPort"].as_u64()?.try_into().ok()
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
    tokio::time::timeout(PAGE_TIMEOUT, exchange)
        .await
        .context("no answer in time")?
}
