//! Opens one connection to the API server: TCP, through a proxy if there is one, then TLS.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, ensure};
use http::Uri;
use hyper_util::{
    client::{
        legacy::connect::{
            HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
        proxy::matcher::{Intercept, Matcher},
    },
    rt::TokioIo,
};
use rustls::{pki_types::ServerName, sign::CertifiedKey};
use tokio::io::{AsyncRead, AsyncWrite, BufReader};
use tokio_rustls::TlsConnector;
use tower::ServiceExt;

use super::{
    selection::{Selection, ip_address},
    tls::{self, Trust},
};

/// rustls asks the socket for 4 KiB at a time, which makes a large list cost a system call for each.
const READ_BUFFER: usize = 64 << 10;

/// An open connection, with or without TLS or a proxy.
pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

/// How to reach and verify the server. It has no credentials, so every login shares it.
pub struct Remote {
    /// None for plain HTTP.
    trust: Option<Trust>,
    /// Always with its port, which the proxy connectors would otherwise guess.
    address: Uri,
    name: ServerName<'static>,
    proxy: Option<Intercept>,
    /// For a proxy that is itself reached over TLS.
    proxy_tls: Option<TlsConnector>,
    listeners: Arc<[SocketAddr]>,
}

impl Remote {
    pub fn new(selection: &Selection, listeners: Arc<[SocketAddr]>) -> anyhow::Result<Self> {
        let Selection {
            server, cluster, ..
        } = selection;
        let scheme = server.scheme_str().unwrap_or("https");
        let port = server
            .port_u16()
            .unwrap_or(if scheme == "https" { 443 } else { 80 });
        let bracketed = server.host().unwrap_or_default();
        let host = bracketed.trim_matches(['[', ']']);
        let ip = ip_address(server);
        let name = cluster.tls_server_name.as_deref().unwrap_or(host);

        let is_loopback = ip.is_some_and(|ip| ip.is_loopback());
        let proxy = proxy_for(server, port, cluster.proxy_url.as_deref(), is_loopback)?;
        let endpoint = Self {
            trust: (scheme == "https")
                .then(|| Trust::server(cluster))
                .transpose()?,
            address: format!("{scheme}://{bracketed}:{port}").parse()?,
            name: server_name(name)?,
            proxy_tls: (proxy.as_ref())
                .filter(|proxy| proxy.uri().scheme_str() == Some("https"))
                .map(|_| tls::connector(&Trust::proxy(cluster)?, None))
                .transpose()?,
            proxy,
            listeners,
        };
        if let (Some(ip), None) = (ip, &endpoint.proxy) {
            endpoint.refuse_own_listener((ip, port).into())?;
        }
        Ok(endpoint)
    }

    fn refuse_own_listener(&self, peer: SocketAddr) -> anyhow::Result<()> {
        let ip = peer.ip().to_canonical();
        let ours = |listener: &SocketAddr| {
            listener.port() == peer.port() && (listener.ip() == ip || ip.is_unspecified())
        };
        ensure!(
            !self.listeners.iter().any(ours),
            "the server {peer} is restatus's own listener, so requests would loop"
        );
        Ok(())
    }

    async fn connect(&self) -> anyhow::Result<Box<dyn Io>> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        // For HTTP/1.1 and upgraded connections, which have no pings.
        tcp.set_keepalive(Some(Duration::from_secs(25)));
        tcp.set_keepalive_interval(Some(Duration::from_secs(5)));
        tcp.set_keepalive_retries(Some(3));

        let address = self.address.clone();
        let Some(proxy) = &self.proxy else {
            let stream = tcp.oneshot(address).await?.into_inner();
            self.refuse_own_listener(stream.peer_addr()?)?;
            return Ok(Box::new(stream));
        };
        let uri = proxy.uri().clone();
        let tunnelled = async {
            anyhow::Ok(match (uri.scheme_str(), self.proxy_tls.clone()) {
                (Some("http"), _) => boxed(tunnel(proxy, tcp).oneshot(address).await?),
                (_, Some(tls)) => {
                    let secure = tower::service_fn(move |uri| {
                        Box::pin(connect_tls(tcp.clone(), tls.clone(), uri))
                    });
                    boxed(tunnel(proxy, secure).oneshot(address).await?)
                }
                _ => {
                    let mut socks = SocksV5::new(uri.clone(), tcp);
                    if let Some((user, password)) = proxy.raw_auth() {
                        socks = socks.with_auth(user.into(), password.into());
                    }
                    boxed(socks.oneshot(address).await?)
                }
            })
        };
        tunnelled
            .await
            .with_context(|| format!("through the proxy {uri}"))
    }
}

async fn connect_tls(
    tcp: HttpConnector,
    tls: TlsConnector,
    uri: Uri,
) -> anyhow::Result<TokioIo<Box<dyn Io>>> {
    let name = server_name(uri.host().unwrap_or_default())?;
    let stream = tcp.oneshot(uri).await?.into_inner();
    Ok(TokioIo::new(Box::new(tls.connect(name, stream).await?)))
}

fn server_name(host: &str) -> anyhow::Result<ServerName<'static>> {
    ServerName::try_from(host.trim_matches(['[', ']']).to_owned())
        .with_context(|| format!("{host:?} is not a server name"))
}

fn tunnel<C>(proxy: &Intercept, connector: C) -> Tunnel<C> {
    let tunnel = Tunnel::new(proxy.uri().clone(), connector);
    match proxy.basic_auth() {
        Some(authorization) => tunnel.with_auth(authorization.clone()),
        None => tunnel,
    }
}

fn boxed(stream: impl hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static) -> Box<dyn Io> {
    Box::new(TokioIo::new(stream))
}

/// As in Go: `proxy-url` always applies, and the environment never to a loopback server.
fn proxy_for(
    server: &Uri,
    port: u16,
    proxy_url: Option<&str>,
    is_loopback: bool,
) -> anyhow::Result<Option<Intercept>> {
    let variable = |name: &str| {
        let set = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        set(name)
            .or_else(|| set(&name.to_lowercase()))
            .unwrap_or_default()
    };
    let proxy = match proxy_url {
        Some(url) => Some(
            Matcher::builder()
                .all(url)
                .build()
                .intercept(server)
                .context("its proxy-url is not a proxy's URL")?,
        ),
        None if is_loopback => None,
        None => {
            let matcher = Matcher::builder()
                .https(variable("HTTPS_PROXY"))
                .http(variable("HTTP_PROXY"));
            matcher
                .no(no_proxy(&variable("NO_PROXY"), port))
                .build()
                .intercept(server)
        }
    };
    let scheme = proxy.as_ref().and_then(|proxy| proxy.uri().scheme_str());
    ensure!(
        matches!(scheme, None | Some("http" | "https" | "socks5" | "socks5h")),
        "a proxy must be http, https or socks5"
    );
    Ok(proxy)
}

/// Spells Go's wildcards and ports in the terms that the matcher knows.
fn no_proxy(list: &str, port: u16) -> String {
    let port = format!(":{port}");
    let entry = |entry: &str| match entry.trim() {
        "*" => "*,0.0.0.0/0,::/0".to_owned(),
        address if address.parse::<IpAddr>().is_ok() => address.to_owned(),
        entry => entry
            .strip_suffix(&port)
            .unwrap_or(entry)
            .trim_matches(['*', '[', ']'])
            .to_lowercase(),
    };
    list.split(',').map(entry).collect::<Vec<_>>().join(",")
}

/// An endpoint, and the client certificate to show it, if any.
pub struct Dialer {
    endpoint: Arc<Remote>,
    tls: Option<TlsConnector>,
}

impl Dialer {
    pub fn new(endpoint: &Arc<Remote>, certificate: Option<CertifiedKey>) -> anyhow::Result<Self> {
        let tls = (endpoint.trust.as_ref()).map(|trust| tls::connector(trust, certificate));
        Ok(Self {
            endpoint: endpoint.clone(),
            tls: tls.transpose()?,
        })
    }

    /// The stream, and whether it speaks HTTP/2.
    pub async fn dial(&self, offer_http2: bool) -> anyhow::Result<(Box<dyn Io>, bool)> {
        let stream = self.endpoint.connect().await?;
        let Some(tls) = &self.tls else {
            return Ok((stream, false));
        };
        let protocols = offer_http2
            .then_some(&b"h2"[..])
            .into_iter()
            .chain([&b"http/1.1"[..]])
            .map(Vec::from)
            .collect();
        let stream = BufReader::with_capacity(READ_BUFFER, stream);
        let stream = tls
            .with_alpn(protocols)
            .connect(self.endpoint.name.clone(), stream)
            .await?;
        let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok((Box::new(stream), is_http2))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_exempts_what_it_does_in_go() {
        let is_exempt = |list: &str, host| {
            let matcher = Matcher::builder().https("http://proxy").no(list).build();
            matcher
                .intercept(&format!("https://{host}").parse().unwrap())
                .is_none()
        };
        for (list, host) in [
            ("*", "10.96.0.1"),
            ("a, 10.96.0.1:443", "10.96.0.1"),
            ("[fd00::1]:443", "[fd00::1]"),
            ("*.example.com", "api.example.com"),
        ] {
            assert!(!is_exempt(list, host), "the matcher knows {list} by itself");
            assert!(is_exempt(&no_proxy(list, 443), host), "{list}");
        }
        assert!(!is_exempt(&no_proxy("10.96.0.1:80", 443), "10.96.0.1"));
    }
}
