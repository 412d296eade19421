//! Where the upstream configuration comes from: a kubeconfig, or the pod.

use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use kube_client::config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError};

use super::selection::{Selection, load_ca, select};

#[derive(Clone)]
pub enum Source {
    /// Several files merge, as those in `KUBECONFIG` do.
    Kubeconfig {
        files: Vec<PathBuf>,
        context: Option<String>,
    },
    Pod {
        server: String,
        service_account: PathBuf,
    },
}

impl Source {
    /// In client-go's order. A source that is named but broken is an error, never a reason to try the next.
    pub fn find(
        kubeconfig: Option<PathBuf>,
        context: Option<String>,
        service_account: &Path,
    ) -> anyhow::Result<Self> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let mut files: Vec<_> = match (kubeconfig, variable("KUBECONFIG")) {
            (Some(file), _) => vec![file],
            (None, list) => list
                .iter()
                .flat_map(env::split_paths)
                .filter(|file| *file != Path::new(""))
                .collect(),
        };
        // kubectl passes over the missing files of a list.
        if files.iter().any(|file| file.exists()) {
            files.retain(|file| file.exists());
        }
        if files.is_empty()
            && context.is_none()
            && let Some(host) = variable("KUBERNETES_SERVICE_HOST")
        {
            let host = if host.parse::<std::net::Ipv6Addr>().is_ok() {
                format!("[{host}]")
            } else {
                host
            };
            let port = variable("KUBERNETES_SERVICE_PORT").unwrap_or_else(|| "443".into());
            let service_account = std::path::absolute(service_account)?;
            return Ok(Self::Pod {
                server: format!("https://{host}:{port}"),
                service_account,
            });
        }
        if files.is_empty() {
            let default = env::home_dir()
                .map(|home| home.join(".kube/config"))
                .filter(|file| file.exists());
            files.push(default.context(
                "no upstream: this is not a pod and there is no ~/.kube/config; give --kubeconfig",
            )?);
        }
        Ok(Self::Kubeconfig { files, context })
    }

    pub(super) fn pinned_to(self, selection: &Selection) -> Self {
        match self {
            Self::Kubeconfig { files, .. } => Self::Kubeconfig {
                files,
                context: Some(selection.context.clone()),
            },
            pod => pod,
        }
    }

    pub fn load(&self) -> anyhow::Result<Selection> {
        match self {
            Self::Kubeconfig { files, context } => {
                let merged = files
                    .iter()
                    .try_fold(Kubeconfig::default(), |so_far, file| {
                        anyhow::Ok(so_far.merge(read(file)?)?)
                    })?;
                select(merged, context.as_deref())
            }
            Self::Pod {
                server,
                service_account,
            } => {
                let file = |name| Some(service_account.join(name).to_string_lossy().into_owned());
                let cluster = Cluster {
                    server: Some(server.clone()),
                    certificate_authority: file("ca.crt"),
                    ..Cluster::default()
                };
                Ok(Selection {
                    context: "restatus".into(),
                    namespace: fs::read_to_string(service_account.join("namespace"))
                        .ok()
                        .map(|name| name.trim().into()),
                    ca: load_ca(&cluster)?,
                    cluster,
                    user: AuthInfo {
                        token_file: file("token"),
                        ..AuthInfo::default()
                    },
                    kubeconfig: Kubeconfig::default(),
                })
            }
        }
    }

    /// Every file that this source reads.
    pub fn files(&self, selection: &Selection) -> Vec<PathBuf> {
        let Selection { cluster, user, .. } = selection;
        let named = [
            &cluster.certificate_authority,
            &user.token_file,
            &user.client_certificate,
            &user.client_key,
        ];
        let kubeconfigs = match self {
            Self::Kubeconfig { files, .. } => files.as_slice(),
            Self::Pod { .. } => &[],
        };
        named
            .into_iter()
            .flatten()
            .map(PathBuf::from)
            .chain(kubeconfigs.iter().cloned())
            .collect()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kubeconfig { files, .. } => {
                let names: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
                write!(f, "kubeconfig {}", names.join(":"))
            }
            Self::Pod {
                service_account, ..
            } => write!(
                f,
                "the pod's service account in {}",
                service_account.display()
            ),
        }
    }
}

fn read(file: &Path) -> anyhow::Result<Kubeconfig> {
    Kubeconfig::read_from(std::path::absolute(file)?).map_err(|error| match error {
        // The full message quotes the lines around the mistake, where a token or key may stand.
        KubeconfigError::Parse(error) => {
            let place = error
                .location()
                .map(|at| format!(" at line {}, column {}", at.line(), at.column()));
            anyhow!(
                "{} is not valid YAML, or not a kubeconfig{}",
                file.display(),
                place.unwrap_or_default()
            )
        }
        other => other.into(),
    })
}
