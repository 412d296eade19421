//! Picks one context out of a kubeconfig.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    net::{IpAddr, Ipv4Addr},
};

use anyhow::{Context, bail, ensure};
use http::Uri;

use crate::kube::kubeconfig::{ClusterEntry, Kubeconfig, User};

/// One context, with its cluster and user looked up, and their certificates read.
pub struct Selection {
    pub context: String,
    pub namespace: Option<String>,
    pub server: Uri,
    pub cluster: ClusterEntry,
    pub user: User,
    /// The whole of what it was selected from.
    pub kubeconfig: Kubeconfig,
}

impl Selection {
    /// The cluster's CAs, as PEM. Without them the system's roots apply.
    pub fn ca(&self) -> Option<&[u8]> {
        Some(&self.cluster.certificate_authority.as_ref()?.content)
    }

    /// Changes when anything does that needs new connections. A token file's content is not among those.
    pub(super) fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (&self.cluster, &self.user).hash(&mut hasher);
        hasher.finish()
    }
}

/// Looks up the wanted context, or else the current one.
pub fn select(kubeconfig: Kubeconfig, wanted: Option<&str>) -> anyhow::Result<Selection> {
    let name = wanted.or(kubeconfig.current_context.as_deref());
    let name = name.unwrap_or_default().to_owned();
    let Some(context) = kubeconfig.context(&name)? else {
        let known = kubeconfig.context_names();
        match name.as_str() {
            "" => bail!("it has no current-context; give --context (it has {known:?})"),
            _ => bail!("it has no context {name:?} (it has {known:?})"),
        }
    };
    let cluster = kubeconfig.cluster(&context.cluster)?;
    let cluster = cluster.with_context(|| match context.cluster.as_str() {
        "" => format!("context {name:?} names no cluster"),
        cluster => format!("context {name:?} names the cluster {cluster:?}, which is not defined"),
    })?;
    let user = kubeconfig.user(&context.user)?;
    let server = server_url(&cluster.server, default_scheme(&cluster, user.as_ref()))?;
    let stays_here =
        cluster.proxy_url.is_none() && ip_address(&server).is_some_and(|ip| ip.is_loopback());
    let user = match user {
        // Unlike kubectl, restatus 0.1 logs in to a plain HTTP server, which is harmless on this machine.
        Some(user) if stays_here => user,
        // client-go sends no credentials in the clear, and so needs none for `kubectl proxy`.
        user if server.scheme_str() == Some("http") => User {
            impersonation: user.and_then(|user| user.impersonation),
            ..User::default()
        },
        Some(user) => user,
        None if context.user.is_empty() => User::default(),
        None => bail!(
            "context {name:?} names the user {:?}, who is not defined",
            context.user
        ),
    };
    Ok(Selection {
        context: name,
        namespace: context.namespace,
        server,
        cluster,
        user,
        kubeconfig,
    })
}

/// The server's address, if that is known without a lookup.
pub(super) fn ip_address(server: &Uri) -> Option<IpAddr> {
    match server.host()?.trim_matches(['[', ']']) {
        "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
        host => host.parse().ok(),
    }
}

/// To kubectl a server without a scheme is plain HTTP. That cannot be meant if there is anything
/// to verify or to log in with.
fn default_scheme(cluster: &ClusterEntry, user: Option<&User>) -> &'static str {
    let needs_tls = cluster.certificate_authority.is_some()
        || cluster.insecure_skip_tls_verify
        || user.is_some_and(User::has_credentials);
    if needs_tls { "https" } else { "http" }
}

/// Parses a cluster's `server`, which may lack its scheme.
pub fn server_url(server: &str, default_scheme: &str) -> anyhow::Result<Uri> {
    let server = server.trim();
    let (scheme, rest) = server.split_once("://").unwrap_or((default_scheme, server));
    let url = format!("{scheme}://{rest}").parse::<Uri>();
    // Checked first, since the other messages quote the URL.
    let authority = url.as_ref().ok().and_then(Uri::authority);
    ensure!(
        !authority.map_or(server, |it| it.as_str()).contains('@'),
        "the server's URL must not hold a user or password"
    );
    let url = url.with_context(|| format!("the server {server:?} is not a URL"))?;
    ensure!(
        matches!(url.scheme_str(), Some("http" | "https")),
        "the server {server:?} is neither https nor http"
    );
    Ok(url)
}
