//! Where the upstream configuration comes from: a kubeconfig, or the pod.

use std::{
    env,
    ffi::OsString,
    fmt, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::selection::{Selection, select, server_url};
use crate::kube::kubeconfig::{ClusterEntry, Kubeconfig, Pem, Pipes, User};

/// The files that say where the API server is and how to log in.
#[derive(Clone)]
pub enum Source {
    /// Several files merge, as those in `KUBECONFIG` do.
    Kubeconfig {
        files: Vec<PathBuf>,
        context: Option<String>,
        pipes: Pipes,
    },
    Pod {
        server: String,
        account: PathBuf,
    },
}

impl Source {
    /// Where the kubelet mounts a pod's token.
    pub const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

    /// These files, and this context or else their current one.
    pub fn kubeconfig(files: Vec<PathBuf>, context: Option<String>) -> Self {
        let pipes = Pipes::default();
        Self::Kubeconfig {
            files,
            context,
            pipes,
        }
    }

    /// In a controller's order: the flag, `KUBECONFIG`, the pod, and then the home folder.
    /// A source that is named but broken is an error, never a reason to try the next.
    pub fn find(
        kubeconfig: Option<PathBuf>,
        context: Option<String>,
        service_account: &Path,
    ) -> anyhow::Result<Self> {
        let context = context.filter(|name| !name.is_empty());
        let mut files = named_files(kubeconfig);
        if files.is_empty() {
            if let (None, Some(server)) = (&context, pod_server()) {
                return Ok(Self::Pod {
                    server,
                    account: std::path::absolute(service_account)?,
                });
            }
            files.push(home_file().context(
                "no upstream: this is not a pod and there is no ~/.kube/config; give --kubeconfig",
            )?);
        }
        Ok(Self::kubeconfig(files, context))
    }

    /// In kubectl's order, which has the home folder before the pod.
    pub fn find_as_kubectl(
        kubeconfig: Option<PathBuf>,
        context: Option<String>,
    ) -> anyhow::Result<Self> {
        let kubeconfig = match variable("KUBECONFIG") {
            Some(_) => kubeconfig,
            None => kubeconfig.or_else(home_file),
        };
        Self::find(kubeconfig, context, Path::new(Self::SERVICE_ACCOUNT))
    }

    /// The same source, which from now on ignores a change of `current-context`.
    pub(super) fn pinned_to(mut self, selection: &Selection) -> Self {
        if let Self::Kubeconfig { context, .. } = &mut self {
            *context = Some(selection.context.clone());
        }
        self
    }

    /// The folder of the pod's service account, if this is a pod.
    pub fn service_account(&self) -> Option<&Path> {
        match self {
            Self::Pod { account, .. } => Some(account),
            Self::Kubeconfig { .. } => None,
        }
    }

    /// A hash of what these files hold now. None for a pod, whose files need no parsing.
    pub(super) fn fingerprint(&self, files: &[PathBuf]) -> Option<u64> {
        let Self::Kubeconfig { pipes, .. } = self else {
            return None;
        };
        let mut hasher = DefaultHasher::new();
        (files.iter()).for_each(|file| pipes.read(file).ok().hash(&mut hasher));
        Some(hasher.finish())
    }

    /// Reads the files as they are now.
    pub fn load(&self) -> anyhow::Result<Selection> {
        match self {
            Self::Kubeconfig {
                files,
                context,
                pipes,
            } => select(Kubeconfig::load(files, pipes)?, context.as_deref()),
            Self::Pod { server, account } => {
                let cluster = ClusterEntry {
                    server: server.clone(),
                    certificate_authority: Some(Pem::from_file(account.join("ca.crt"))?),
                    ..ClusterEntry::default()
                };
                Ok(Selection {
                    context: "restatus".into(),
                    namespace: fs::read_to_string(account.join("namespace"))
                        .ok()
                        .map(|name| name.trim().into()),
                    server: server_url(server, "https")?,
                    cluster,
                    user: User {
                        token_file: Some(account.join("token")),
                        ..User::default()
                    },
                    kubeconfig: Kubeconfig::default(),
                })
            }
        }
    }

    /// Every file that this source reads.
    pub fn files(&self, selection: &Selection) -> Vec<PathBuf> {
        let Selection { cluster, user, .. } = selection;
        let named = (user.client_certificate.iter())
            .flat_map(|(chain, key)| [chain, key])
            .chain(&cluster.certificate_authority)
            .filter_map(|pem| pem.file.as_ref())
            .chain(&user.token_file);
        let kubeconfigs = match self {
            Self::Kubeconfig { files, .. } => files.as_slice(),
            Self::Pod { .. } => &[],
        };
        named.chain(kubeconfigs).cloned().collect()
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kubeconfig { files, .. } => {
                let names: Vec<_> = files.iter().map(|file| file.to_string_lossy()).collect();
                write!(f, "kubeconfig {}", names.join(":"))
            }
            Self::Pod { account, .. } => {
                write!(f, "the pod's service account in {}", account.display())
            }
        }
    }
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn named_files(flag: Option<PathBuf>) -> Vec<PathBuf> {
    if let Some(file) = flag {
        return vec![file];
    }
    let list = variable("KUBECONFIG").unwrap_or_default();
    let mut files: Vec<_> = env::split_paths(&list).collect();
    files.retain(|file| !file.as_os_str().is_empty());
    // kubectl passes over the missing files of a list. If all are missing, the error names the first.
    if files.iter().any(|file| file.exists()) {
        files.retain(|file| file.exists());
    }
    files
}

fn home_file() -> Option<PathBuf> {
    Some(env::home_dir()?.join(".kube/config")).filter(|file| file.exists())
}

fn pod_server() -> Option<String> {
    let text = |name| variable(name)?.into_string().ok();
    let host = text("KUBERNETES_SERVICE_HOST")?;
    let port = text("KUBERNETES_SERVICE_PORT").unwrap_or_else(|| "443".into());
    Some(match host.parse::<std::net::Ipv6Addr>() {
        Ok(_) => format!("https://[{host}]:{port}"),
        Err(_) => format!("https://{host}:{port}"),
    })
}
