//! One reading of the upstream configuration, with the connections made under it.

use std::{net::SocketAddr, sync::Arc};

use anyhow::Context;
use http::{
    HeaderMap, Request, Uri,
    header::AUTHORIZATION,
    uri::{Authority, Scheme},
};

use super::{
    credentials::Credentials,
    dial::{Dialer, Remote},
    impersonation,
    pool::Pool,
    request::{Failure, Head},
    selection::Selection,
};

/// Where requests go, and as whom. A changed configuration gets a new one.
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
        let server = &selection.server;
        let (scheme, authority) = server
            .scheme()
            .cloned()
            .zip(server.authority().cloned())
            .context("the server has no host")?;
        let endpoint = Arc::new(Remote::new(selection, listeners.clone())?);
        Ok(Self {
            digest,
            anonymous: Pool::new(Dialer::new(&endpoint, None)?),
            credentials: Credentials::new(&selection.user, &selection.cluster, &endpoint)?,
            impersonation: impersonation::headers(selection.user.impersonation.as_ref())?,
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
