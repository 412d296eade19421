//! The API server: its address, our login, and the connections to it.

mod client;
mod credentials;
mod dial;
mod download;
mod exec;
mod http2;
mod impersonation;
mod login;
mod plugin;
mod pool;
mod request;
mod route;
mod selection;
mod source;
mod tls;
mod window;

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use http::{Method, Response, StatusCode};
use parking_lot::{Mutex, RwLock};
use tokio::time::Instant;

pub use client::client;
pub use request::{ApiServer, Exchange, Failure, Head};
pub use selection::Selection;
pub use source::Source;

use crate::base::{
    body::{Body, Payload, boxed},
    worker::off_thread,
};
use route::Route;

/// GOAWAY is routine, and a busy request can meet several in a row.
const MAX_REPLAYS: usize = 16;

/// One API server. Its configuration can change while it is in use.
pub struct Upstream {
    source: Source,
    /// Our own ports, which must not be the upstream.
    listeners: Arc<[SocketAddr]>,
    route: RwLock<Arc<Route>>,
    /// The files of the last reload, and their fingerprint just before it.
    loaded: Mutex<(Vec<PathBuf>, Option<u64>)>,
}

impl Upstream {
    /// Checks the whole configuration and runs its exec plugin, but does not connect.
    pub async fn new(
        source: Source,
        listeners: Arc<[SocketAddr]>,
    ) -> anyhow::Result<(Self, Selection)> {
        let (upstream, selection) = off_thread(|| {
            let selection = source.load()?;
            let upstream = Self {
                route: RwLock::new(Arc::new(Route::new(&selection, &listeners)?)),
                loaded: Mutex::new((source.files(&selection), None)),
                // `kubectl config use-context` must not move a running controller to another cluster.
                source: source.pinned_to(&selection),
                listeners,
            };
            anyhow::Ok((upstream, selection))
        })
        .await?;
        let route = upstream.route.read().clone();
        route.credentials.current().await?;
        Ok((upstream, selection))
    }

    /// Where its configuration is read from.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// The last good content of the login's token file, if it has such a file.
    pub fn token_from_file(&self) -> Option<String> {
        self.route.read().credentials.token_from_file()
    }

    /// Takes up changed files. What is damaged keeps its last good value, and is the error.
    /// Open streams stay on their old connections. None if no file has changed.
    ///
    /// A large kubeconfig takes most of a second to parse, so this must not run on the relay's thread.
    pub fn reload(&self) -> anyhow::Result<Option<Selection>> {
        let (route, mut loaded) = (self.route.read().clone(), self.loaded.lock());
        let fingerprint = self.source.fingerprint(&loaded.0);
        if fingerprint.is_some() && fingerprint == loaded.1 {
            return Ok(None);
        }
        let token = route.credentials.reload_token();
        let selection = self.source.load()?;
        if selection.digest() == route.digest {
            token?;
        } else {
            let changed = Route::new(&selection, &self.listeners)?;
            *self.route.write() = Arc::new(changed);
            tracing::info!(source = %self.source, "took up a changed upstream configuration");
        }
        *loaded = (self.source.files(&selection), fingerprint);
        Ok(Some(selection))
    }

    /// Sends a request, and again where that is certain to do no harm.
    async fn deliver(&self, head: &Head, mut payload: Payload) -> Result<Response<Body>, Failure> {
        let is_read = matches!(head.method, Method::GET | Method::HEAD);
        let (mut replays, mut lost_once) = (0, false);
        loop {
            let replay = payload.whole().ok().cloned();
            let (failure, replay) = match (self.attempt(head, payload).await, replay) {
                (Ok(response), _) => return Ok(response),
                (Err(failure), Some(replay)) => (failure, replay),
                (Err(failure), None) => return Err(failure.noted()),
            };
            match failure {
                Failure::Refused(_) if replays < MAX_REPLAYS => replays += 1,
                // client-go repeats a read whose connection broke, but not one that we answer with a 502.
                Failure::Lost(_) if is_read && !lost_once => lost_once = true,
                failure => return Err(failure.noted()),
            }
            payload = Payload::Whole(replay);
        }
    }

    async fn attempt(&self, head: &Head, payload: Payload) -> Result<Response<Body>, Failure> {
        let route = self.route.read().clone();
        let (pool, request) = route.prepare(head).await?;
        let sent = Instant::now();
        let response = pool.send(request, payload).await?;
        if head.trusted && response.status() == StatusCode::UNAUTHORIZED {
            route.credentials.rejected(sent);
        }
        Ok(response)
    }
}

impl ApiServer for Upstream {
    fn send<'a>(&'a self, head: &'a Head, payload: Payload) -> Exchange<'a> {
        Box::pin(self.deliver(head, payload))
    }

    fn upgrade<'a>(&'a self, head: &'a Head, body: Body) -> Exchange<'a> {
        Box::pin(async {
            let route = self.route.read().clone();
            let (pool, request) = route.prepare(head).await.map_err(Failure::noted)?;
            let response = pool.upgrade(request.map(|()| body)).await;
            Ok(response.map_err(Failure::noted)?.map(boxed))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_kubeconfig_is_parsed_only_after_it_or_a_file_that_it_names_has_changed() {
        let folder = tempfile::tempdir().unwrap();
        let write =
            |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        let config = "{current-context: x, contexts: [{name: x, context: {cluster: c, user: u}}],
            clusters: [{name: c, cluster: {server: 'http://127.0.0.1:1'}}], users: [{name: u, user: {tokenFile: token}}]}";
        write("config", config);
        write("token", "first");
        let source = Source::kubeconfig(vec![folder.path().join("config")], None);
        let (upstream, _) = Upstream::new(source, Arc::default()).await.unwrap();
        let parses = || [(); 2].map(|()| upstream.reload().unwrap().is_some());
        assert_eq!(parses(), [true, false]);
        write("token", "other");
        assert_eq!(parses(), [true, false]);
        assert_eq!(upstream.token_from_file().unwrap(), "other");
        write("config", "[");
        assert!(upstream.reload().is_err());
        write("config", &config.replace(":1", ":2"));
        assert_eq!(parses(), [true, false]);
    }
}
