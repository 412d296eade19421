//! One port, the upstream behind it, and the files that lead to it, kept up to date.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use parking_lot::Mutex;
use tokio::{net::TcpListener, time::sleep};
use tokio_util::task::TaskTracker;

use super::{common::Common, relay::Relay};
use crate::base::{body::boxed, hash::hash, messages::describe, serve::Server, worker::off_thread};
use crate::kube::{
    kubeconfig::Kubeconfig,
    upstream::{Selection, Source, Upstream},
};
use crate::sidecar::identity::{
    Identity, PodTokens,
    publish::{Entrance, Publisher},
};

/// This is high because an HTTP/1.1 client needs a connection for each watch.
const MAX_CONNECTIONS: usize = 4096;
const RELOAD: Duration = Duration::from_secs(2);
const RETRY_EXTRA: Duration = Duration::from_secs(10);

/// What all ports need to serve, and to publish the way to themselves.
pub struct Shared {
    pub common: Arc<Common>,
    pub identity: Identity,
    /// Ports publish from several threads, and may share a folder.
    pub publisher: Mutex<Publisher>,
    pub listeners: Arc<[SocketAddr]>,
    pub pod_tokens: Arc<PodTokens>,
    pub servers: TaskTracker,
}

/// A port whose upstream is configured, and whose files are published.
pub struct Port {
    shared: Arc<Shared>,
    /// The controller's mounted kubeconfig that it stands in for. None for the main port.
    extra: Option<PathBuf>,
    address: SocketAddr,
    upstream: Arc<Upstream>,
    relay: Arc<Relay>,
    /// The configuration that is published.
    selection: Selection,
}

impl Port {
    /// Loads the upstream's configuration, and publishes the files that lead to `address`.
    pub(super) async fn open(
        shared: &Arc<Shared>,
        extra: Option<PathBuf>,
        source: Source,
        address: SocketAddr,
    ) -> anyhow::Result<Self> {
        let is_pod = source.service_account().is_some();
        let (upstream, selection) = Upstream::new(source, shared.listeners.clone()).await?;
        let upstream = Arc::new(upstream);
        let mut token = shared.identity.token();
        token.of_pod = is_pod.then(|| shared.pod_tokens.clone());
        let token = (extra.as_ref()).map_or(token, |file| shared.identity.token_for(file));
        let key = (extra.as_ref()).map_or(0, |file| hash(file.to_string_lossy()));
        let relay = Relay::new(shared.common.clone(), upstream.clone(), token, key);
        let mut port = Self {
            shared: shared.clone(),
            extra,
            address,
            upstream,
            relay: Arc::new(relay),
            selection,
        };
        off_thread(move || port.publish().map(|()| port)).await
    }

    /// A webhook cannot see into a Secret, so a mistake here must not keep a pod from starting.
    /// The controller finds the original file until ours can be made.
    pub(super) async fn serve_extra(
        shared: Arc<Shared>,
        file: PathBuf,
        listener: TcpListener,
    ) -> anyhow::Result<()> {
        let address = listener.local_addr()?;
        let source = Source::kubeconfig(vec![file.clone()], None);
        let (copier, copied) = (shared.clone(), file.clone());
        let unchanged = move || copier.publisher.lock().extra_unchanged(&copied);
        let name = file.display().to_string();
        let open =
            async move || match Self::open(&shared, Some(file.clone()), source.clone(), address)
                .await
            {
                Err(error) => off_thread(unchanged.clone()).await.and(Err(error)),
                opened => opened,
            };
        match open().await {
            Ok(port) => port.serve(listener),
            Err(error) => {
                tracing::warn!(file = %name, error = describe(&*error), "cannot use an extra kubeconfig, so its traffic bypasses restatus");
                tokio::spawn(async move {
                    loop {
                        sleep(RETRY_EXTRA).await;
                        if let Ok(port) = open().await {
                            tracing::info!(file = %name, "the extra kubeconfig is usable now");
                            return port.serve(listener);
                        }
                    }
                });
            }
        }
        Ok(())
    }

    /// Serves in the background, and keeps the upstream and the published files current.
    pub(super) fn serve(self, listener: TcpListener) {
        let server = Server {
            listener,
            tls: Some(self.shared.identity.tls()),
            max_connections: MAX_CONNECTIONS,
            // Closing an idle connection races with the client's next request.
            idle_timeout: None,
            stop: self.shared.common.stop.clone(),
        };
        let relay = self.relay.clone();
        // The future is boxed, so that its memory is freed while a watch goes on.
        self.shared.servers.spawn(
            server.run(move |request, _| Box::pin(relay.clone().handle(request.map(boxed)))),
        );
        tokio::spawn(self.keep_current());
    }

    async fn keep_current(mut self) {
        let mut reported = None;
        loop {
            sleep(RELOAD).await;
            self.relay.sweep();
            let problem;
            (problem, self) =
                off_thread(move || (self.reload().err().map(|it| describe(&*it)), self)).await;
            if let Some(error) = problem.as_ref().filter(|_| problem != reported) {
                tracing::warn!(source = %self.upstream.source(), error, "cannot reload the upstream; keeping its last good values");
            }
            reported = problem;
        }
    }

    fn reload(&mut self) -> anyhow::Result<()> {
        if let Some(changed) = self.upstream.reload()? {
            self.selection = changed;
        }
        self.publish()
    }

    fn publish(&mut self) -> anyhow::Result<()> {
        if self.extra.is_none() {
            // Its other contexts are not published, and there may be thousands.
            self.selection.kubeconfig = Kubeconfig::default();
        }
        let (publisher, selection) = (self.shared.publisher.lock(), &self.selection);
        let entrance = Entrance {
            address: self.address,
            token: &self.relay.token.text,
            context: &selection.context,
            namespace: selection.namespace.as_deref(),
        };
        if let Some(file) = &self.extra {
            let original = serde_json::to_value(&selection.kubeconfig)?;
            return publisher.extra_kubeconfig(file, original, &entrance);
        }
        let Some(account) = self.upstream.source().service_account() else {
            return publisher.kubeconfig(&entrance, None);
        };
        publisher.service_account(account, selection.ca().unwrap_or_default())?;
        let token = self.upstream.token_from_file();
        let token = &token.context("the pod's token is not text")?;
        self.shared.pod_tokens.add(token)?;
        let entrance = Entrance { token, ..entrance };
        publisher.kubeconfig(&entrance, Some(&account.join("token")))
    }
}
