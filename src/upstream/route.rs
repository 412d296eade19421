//! One reading of the upstream configuration, with the connections made under it.

use std::{convert::Infallible, net::SocketAddr, sync::Arc};

use anyhow::{Context, ensure};
use futures_util::FutureExt;
use http::{
    HeaderMap, Request, Uri,
    header::AUTHORIZATION,
    uri::{Authority, Scheme},
};
use kube_client::{Config, client::ConfigExt, config::AuthInfo};
use tower::{Layer, Service};

use super::{
    credentials::Credentials,
    dial::{Dialer, Endpoint},
    pool::Pool,
    request::{Failure, Head},
    selection::Selection,
};

pub struct Route {
    pub digest: u64,
    pub credentials: Credentials,
    scheme: Scheme,
    authority: Authority,
    /// The path of the server's URL, without its last slash.
    prefix: String,
    /// The kubeconfig's `as` and its relatives.
    impersonation: HeaderMap,
    /// For callers without our token. The server tries a client certificate before a token, so
    /// they never share a connection with the upstream login.
    anonymous: Arc<Pool>,
}

impl Route {
    pub fn new(selection: &Selection, listeners: &Arc<[SocketAddr]>) -> anyhow::Result<Self> {
        let digest = selection.digest();
        let server = server_url(selection)?;
        let (scheme, authority) = server
            .scheme()
            .cloned()
            .zip(server.authority().cloned())
            .context("the server has no host")?;
        let endpoint = Arc::new(Endpoint::new(server.clone(), selection, listeners.clone())?);
        Ok(Self {
            digest,
            anonymous: Pool::new(Dialer::new(&endpoint, AuthInfo::default())?),
            credentials: Credentials::new(&selection.user, &selection.cluster, &endpoint)?,
            impersonation: impersonation(&server, &selection.user)?,
            prefix: server.path().trim_end_matches('/').into(),
            scheme,
            authority,
        })
    }

    /// The request as it goes upstream, and the connections that it may use.
    pub async fn prepare(&self, head: &Head) -> Result<(Arc<Pool>, Request<()>), Failure> {
        let uri = Uri::builder()
            .scheme(self.scheme.clone())
            .authority(self.authority.clone());
        let uri = match self.prefix.as_str() {
            "" => uri.path_and_query(head.path.clone()),
            prefix => uri.path_and_query(format!("{prefix}{}", head.path)),
        };
        let mut request = Request::new(());
        *request.method_mut() = head.method.clone();
        *request.uri_mut() = uri
            .build()
            .map_err(|error| Failure::Connect(error.into()))?;
        *request.headers_mut() = head.headers.clone();
        if !head.trusted {
            return Ok((self.anonymous.clone(), request));
        }
        let login = self
            .credentials
            .current()
            .await
            .map_err(|error| Failure::Credentials(error.into()))?;
        let headers = request.headers_mut();
        if let Some(authorization) = login.authorization {
            headers.insert(AUTHORIZATION, authorization);
        }
        // As in client-go, a caller's own impersonation replaces the kubeconfig's.
        if !self.impersonation.is_empty() && !headers.contains_key("impersonate-user") {
            headers.extend(self.impersonation.clone());
        }
        Ok((login.pool, request))
    }
}

fn server_url(selection: &Selection) -> anyhow::Result<Uri> {
    let server = selection
        .cluster
        .server
        .as_deref()
        .map(str::trim)
        .filter(|server| !server.is_empty());
    let server = server.context("its cluster has no server")?;
    ensure!(
        !server.contains('@'),
        "the server's URL must not hold a user or password"
    );
    let url = if server.contains("://") {
        server.parse()
    } else {
        format!("https://{server}").parse::<Uri>()
    };
    let url = url.with_context(|| format!("the server {server:?} is not a URL"))?;
    ensure!(
        matches!(url.scheme_str(), Some("http" | "https")),
        "the server {server:?} is neither https nor http"
    );
    Ok(url)
}

/// kube-client knows how these headers are escaped, but gives them out only as a layer.
fn impersonation(server: &Uri, user: &AuthInfo) -> anyhow::Result<HeaderMap> {
    let mut config = Config::new(server.clone());
    config.auth_info = user.clone();
    let echo =
        tower::service_fn(|request: Request<()>| std::future::ready(Ok::<_, Infallible>(request)));
    let layer = config
        .extra_headers_layer()
        .context("its user's impersonation cannot be sent as headers")?;
    let echoed = layer
        .layer(echo)
        .call(Request::new(()))
        .now_or_never()
        .context("no impersonation headers")?;
    Ok(echoed?.into_parts().0.headers)
}
