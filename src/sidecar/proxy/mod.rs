//! The proxy: its ports, what it does with each request, and its end.

mod annotations;
mod common;
mod conflict;
mod errors;
mod follower;
mod headers;
mod marked_patch;
mod port;
mod relay;
#[cfg(test)]
mod simulation;
mod stream;
mod upgrade;
mod write;

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

use crate::base::{hash, logs::Logs, serve::Address};
use crate::kube::upstream::Source;
use crate::shared::{
    admin::Admin,
    metrics::{Metrics, describe_proxy_metrics},
    page::Page,
    policy::{InForce, Policy},
};
use crate::sidecar::{
    identity::{Identity, PodTokens, publish::Publisher},
    journal::Journal,
};
pub use annotations::Annotations;
use common::Common;
use port::{Port, Shared};

/// How long requests may take to finish after SIGTERM. A pod gets 30 s by default.
const DRAIN: Duration = Duration::from_secs(25);
/// How long the last bytes get to leave, so that a client which does not read cannot delay the exit.
const FLUSH: Duration = Duration::from_secs(1);
/// How long the last page waits for conflicts that are still being explained.
const LAST_EXPLANATIONS: Duration = Duration::from_secs(2);

/// What the flags say about a proxy.
pub struct ProxySettings {
    pub source: Source,
    pub listen: SocketAddr,
    pub admin_listen: Address,
    /// Further upstreams, each with the port that leads there.
    pub extra: Vec<(SocketAddr, PathBuf)>,
    pub state_dir: PathBuf,
    pub publish_dir: Option<PathBuf>,
    pub policy: Policy,
    pub logs: Logs,
    /// They override the policy, from the start and as they change.
    pub annotations: Option<Annotations>,
}

/// A running proxy.
pub struct Proxy(Arc<Shared>);

impl Proxy {
    /// Returns once the ports are open and the files published. The upstream need not be up.
    pub async fn start(settings: ProxySettings) -> anyhow::Result<Self> {
        let (source, state_dir) = (settings.source, settings.state_dir);
        let policy = InForce::new(settings.policy);
        if let Some(annotations) = settings.annotations {
            annotations.follow(policy.clone(), settings.logs.clone());
        }
        let unusable = format!("cannot use {source}");
        let mut inputs = source.files(&source.load().context(unusable.clone())?);
        inputs.extend(settings.extra.iter().map(|(_, file)| file.clone()));

        let listener = Address::Exact(settings.listen).bind("--listen")?;
        let admin_listener = settings.admin_listen.bind("--admin-listen")?;
        let (listen, admin) = (listener.local_addr()?, admin_listener.local_addr()?);
        let (mut listeners, mut extra) = (vec![listen], Vec::new());
        for (address, file) in settings.extra {
            let listener = Address::Exact(address).bind("--extra-kubeconfig")?;
            listeners.push(listener.local_addr()?);
            extra.push((listener, file));
        }

        let metrics = Metrics::install("proxy", settings.logs)?.with_policy(policy.clone());
        describe_proxy_metrics();
        let identity = Identity::open(&state_dir)?;
        ensure!(
            hash::set_key(identity.hash_key()),
            "a hash was made before its key was read, so no fence would outlast a restart"
        );
        let publish_dir = settings.publish_dir.as_deref();
        let shared = Arc::new(Shared {
            common: Arc::new(Common::open(&state_dir, identity.is_inherited, policy)?),
            publisher: Publisher::new(&identity, &state_dir, publish_dir, &inputs)?.into(),
            identity,
            listeners: listeners.into(),
            pod_tokens: Arc::new(PodTokens::open(&state_dir)),
            servers: TaskTracker::new(),
        });
        Port::open(&shared, None, source, listen)
            .await
            .context(unusable)?
            .serve(listener);
        for (listener, file) in extra {
            Port::serve_extra(shared.clone(), file, listener).await?;
        }

        let journal = shared.common.journal.clone();
        Admin {
            metrics,
            stopping: shared.common.stop.clone(),
            conflicts: Some(Box::new(move || journal.page())),
        }
        .spawn(admin_listener);
        let (policy, proxy) = (shared.common.policy.get(), Self(shared));
        tracing::info!(%listen, %admin, kubeconfig = %proxy.kubeconfig().display(), strategy = %policy.strategy, rescue = %policy.rescue, "listening");
        Ok(proxy)
    }

    /// The file that leads a controller here.
    pub fn kubeconfig(&self) -> PathBuf {
        self.0.publisher.lock().kubeconfig_path()
    }

    /// The record of its conflicts.
    pub fn journal(&self) -> &Journal {
        &self.0.common.journal
    }

    /// The record of conflicts, once those that are still being explained are in it.
    pub async fn last_page(&self) -> Page {
        let _ = timeout(LAST_EXPLANATIONS, self.0.common.capacity.idle()).await;
        self.0.common.journal.page()
    }

    /// Ends watches at once, and lets other requests finish.
    pub async fn drain(&self) {
        let (Common { stop, requests, .. }, servers) = (&*self.0.common, &self.0.servers);
        stop.cancel();
        requests.close();
        servers.close();
        let drained = async {
            // A request that was already on its way may arrive while the connections close.
            loop {
                requests.wait().await;
                if timeout(FLUSH, servers.wait()).await.is_ok() || requests.is_empty() {
                    break;
                }
            }
        };
        if timeout(DRAIN, drained).await.is_err() {
            tracing::warn!(
                requests = requests.len(),
                "stopping with requests still under way"
            );
        }
    }
}
