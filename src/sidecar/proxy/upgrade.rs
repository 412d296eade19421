//! exec, attach, port-forward and fabric8's watches: WebSocket or SPDY, relayed as bytes.

use std::{
    io::{self, ErrorKind},
    sync::Arc,
};

use http::{
    HeaderValue, Request, Response, StatusCode,
    header::{CONNECTION, SEC_WEBSOCKET_EXTENSIONS, UPGRADE},
};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::Semaphore,
};
use tokio_util::io::InspectWriter;

use super::{errors::RelayError, follower::Follower, headers::connection_options};
use crate::base::{
    body::{Body, full},
    memory,
};
use crate::kube::upstream::{ApiServer, Head};

/// A caller's request to switch protocols.
pub struct Upgrade {
    protocols: Vec<HeaderValue>,
    caller: OnUpgrade,
}

/// The upgrade that a request asks for, if it does.
pub fn requested<B>(request: &mut Request<B>) -> Option<Upgrade> {
    let headers = request.headers();
    if !headers.contains_key(UPGRADE)
        || !connection_options(headers).any(|option| option.eq_ignore_ascii_case("upgrade"))
    {
        return None;
    }
    Some(Upgrade {
        protocols: headers.get_all(UPGRADE).iter().cloned().collect(),
        caller: hyper::upgrade::on(request),
    })
}

impl Upgrade {
    /// Asks the server for the upgrade, and if it agrees, copies bytes both ways in the background.
    pub async fn relay(
        self,
        server: &dyn ApiServer,
        tunnels: Arc<Semaphore>,
        mut head: Head,
        body: Body,
        follower: Option<Follower>,
    ) -> Result<Response<Body>, RelayError> {
        let permit = tunnels
            .try_acquire_owned()
            .map_err(|_| RelayError::TooManyUpgrades)?;
        head.headers
            .insert(CONNECTION, HeaderValue::from_static("Upgrade"));
        head.headers.extend(
            self.protocols
                .into_iter()
                .map(|protocol| (UPGRADE, protocol)),
        );
        let mut response = server.upgrade(&head, body).await?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Ok(response);
        }
        // An extension, such as compression, would change the frames.
        let mut follower =
            follower.filter(|_| !response.headers().contains_key(SEC_WEBSOCKET_EXTENSIONS));
        let server = hyper::upgrade::on(&mut response);
        tokio::spawn(async move {
            // Both connections have left the tasks that counted them, and each direction has a buffer.
            let _shares = [(); 3].map(|()| memory::connection());
            if let Ok((caller, server)) = tokio::try_join!(self.caller, server) {
                let (from_caller, to_caller) = tokio::io::split(TokioIo::new(caller));
                let to_caller = InspectWriter::new(to_caller, move |sent: &[u8]| {
                    if let Some(follower) = &mut follower {
                        follower.forwarded(sent);
                    }
                });
                let (from_server, to_server) = tokio::io::split(TokioIo::new(server));
                if let Err(error) =
                    tokio::try_join!(pump(from_caller, to_server), pump(from_server, to_caller))
                {
                    tracing::debug!(%error, "an upgraded connection broke");
                }
            }
            drop(permit);
        });
        Ok(response.map(|_| full("")))
    }
}

/// Copies one direction. When it ends, only that direction is closed.
async fn pump(mut from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    match tokio::io::copy(&mut from, &mut to).await {
        // Some peers close their side without a TLS close_notify.
        Err(error) if error.kind() != ErrorKind::UnexpectedEof => Err(error),
        _ => to.shutdown().await,
    }
}
