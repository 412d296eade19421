//! The addresses that the flags give for listening.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
};

use anyhow::Context;
use tokio::net::{TcpListener, TcpSocket};

/// How many connections may wait to be accepted. The API server has as many. With the usual 128, a
/// client that opens all of its watches at once would wait a second for most of them.
const BACKLOG: u32 = 4096;

/// Where to listen: `IP:PORT`, `localhost:PORT`, or `:PORT` for every interface.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Address {
    Exact(SocketAddr),
    Everywhere(u16),
}

impl Address {
    /// `flag` is named in the error, so that the user knows what to change.
    pub fn bind(self, flag: &str) -> anyhow::Result<TcpListener> {
        let bound = match self {
            Self::Exact(address) => listen(address),
            Self::Everywhere(port) => {
                match listen((Ipv6Addr::UNSPECIFIED, port).into()) {
                    // The host may have no IPv6.
                    Err(error) if error.kind() != std::io::ErrorKind::AddrInUse => {
                        listen((Ipv4Addr::UNSPECIFIED, port).into())
                    }
                    bound => bound,
                }
            }
        };
        bound.with_context(|| format!("cannot listen on {self} ({flag})"))
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    // A restarted sidecar must get its port back while the old connections linger.
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once(':') {
            Some(("", port)) => port.parse().ok().map(Self::Everywhere),
            Some(("localhost", port)) => port
                .parse()
                .ok()
                .map(|port| Self::Exact((Ipv4Addr::LOCALHOST, port).into())),
            _ => text.parse().ok().map(Self::Exact),
        }
        .ok_or("expected IP:PORT, [IPv6]:PORT or :PORT")
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exact(address) => address.fmt(f),
            Self::Everywhere(port) => write!(f, ":{port}"),
        }
    }
}

/// Whether this is 127.0.0.1 or ::1. The rest of 127.0.0.0/8 is not: a mesh delivers outside
/// traffic from 127.0.0.6.
pub fn is_localhost(ip: IpAddr) -> bool {
    let ip = ip.to_canonical();
    ip == Ipv4Addr::LOCALHOST || ip == Ipv6Addr::LOCALHOST
}
