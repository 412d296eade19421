//! kube-client's `Client` on our connections, for the commands that make requests of their own.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use bytes::Bytes;
use http::{Request, Response, header::UPGRADE};
use http_body_util::BodyExt;
use kube_client::{
    Client,
    client::{Body as KubeBody, retry::RetryPolicy},
};
use tower::retry::Retry;

use super::{ApiServer, Head, Source, Upstream};
use crate::base::{
    body::{Body, BoxError, Payload, boxed, full},
    worker::off_thread,
};

const RELOAD: Duration = Duration::from_secs(10);

/// Runs the exec plugin, if there is one, so that no request's timeout covers a slow login.
pub async fn client(source: Source) -> anyhow::Result<Client> {
    let unusable = format!("cannot use {source}");
    let (upstream, selection) = (Upstream::new(source, Arc::default()).await).context(unusable)?;
    let upstream = Arc::new(upstream);
    let rotating = upstream.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(RELOAD).await;
            // A damaged file keeps its last good value, and a request says so once that is refused.
            let upstream = rotating.clone();
            off_thread(move || drop(upstream.reload())).await;
        }
    });
    let service = tower::service_fn(move |request| send(upstream.clone(), request));
    Ok(Client::new(
        Retry::new(RetryPolicy::server_retry(), service),
        selection.namespace.unwrap_or_else(|| "default".into()),
    ))
}

async fn send(
    upstream: Arc<Upstream>,
    request: Request<KubeBody>,
) -> Result<Response<Body>, BoxError> {
    let (parts, body) = request.into_parts();
    let body = body.collect_bytes().await?;
    let head = Head {
        method: parts.method,
        path: parts.uri.into_parts().path_and_query.ok_or("no path")?,
        headers: parts.headers,
        trusted: true,
    };
    Ok(match head.headers.contains_key(UPGRADE) {
        true => upstream.upgrade(&head, full(body)).await?,
        false => (upstream.send(&head, Payload::Whole(body)).await?).map(copied),
    })
}

/// kube-client keeps every frame until the body ends, and the server sends more only as ours are dropped.
fn copied(body: Body) -> Body {
    boxed(body.map_frame(|frame| frame.map_data(|data| Bytes::copy_from_slice(&data))))
}
