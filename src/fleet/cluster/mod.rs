//! The cluster as a person at a terminal reaches it, for `check`, `report` and `status`.

mod admin;
mod api;
mod first_release;
mod pods;
mod progress;
mod sidecars;
mod workload;

use std::path::PathBuf;

pub use admin::{get, read_url};
pub use api::Cluster;
pub use pods::{Namespaces, Pods};
pub use sidecars::{Sidecar, SidecarState, Unreachable, by_workload, read_sidecars};
pub use workload::{Workload, owner, title};

use crate::kube::upstream::{self, Source};

/// The flags that choose a cluster.
#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The kubeconfig to use [default: $KUBECONFIG, then ~/.kube/config, then the pod]
    #[arg(long, env = "RESTATUS_KUBECONFIG", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, env = "RESTATUS_CONTEXT", value_name = "NAME")]
    context: Option<String>,
}

impl ClusterArgs {
    /// Logs in. The result covers all namespaces.
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        let source = Source::find_as_kubectl(self.kubeconfig.clone(), self.context.clone())?;
        Ok(Cluster {
            client: upstream::client(source).await?,
            namespace: None,
        })
    }

    /// The flags that lead kubectl to the same cluster.
    pub fn kubectl_flags(&self) -> Vec<String> {
        let file = (self.kubeconfig.iter())
            .flat_map(|it| ["--kubeconfig".into(), it.display().to_string()]);
        let context = (self.context.iter()).flat_map(|it| ["--context".into(), it.clone()]);
        file.chain(context).collect()
    }
}
