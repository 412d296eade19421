//! Where the upstream configuration comes from: a kubeconfig, or the pod.

use std::{
    env, fmt, fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, bail, ensure};
use base64::prelude::*;
use kube_client::config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError};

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

/// One context, with its cluster and user looked up.
pub struct Selection {
    pub context: String,
    pub namespace: Option<String>,
    pub cluster: Cluster,
    pub user: AuthInfo,
    /// PEM. Without it the system's roots apply.
    pub ca: Option<Vec<u8>>,
    /// The whole of what it was selected from.
    pub kubeconfig: Kubeconfig,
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

impl Selection {
    /// Changes when anything does that needs new connections. A token file is not among those.
    pub(super) fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        // Through `Value`, as some maps in a user have no order of their own.
        let mut settings = serde_json::to_value((&self.cluster, &self.user)).unwrap_or_default();
        settings.sort_all_objects();
        (settings.to_string(), &self.ca).hash(&mut hasher);
        for file in [&self.user.client_certificate, &self.user.client_key]
            .into_iter()
            .flatten()
        {
            fs::read(file).ok().hash(&mut hasher);
        }
        hasher.finish()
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

fn select(kubeconfig: Kubeconfig, wanted: Option<&str>) -> anyhow::Result<Selection> {
    let known = || {
        kubeconfig
            .contexts
            .iter()
            .map(|context| &context.name)
            .collect::<Vec<_>>()
    };
    let Some(name) = wanted
        .or(kubeconfig.current_context.as_deref())
        .filter(|name| !name.is_empty())
    else {
        bail!(
            "it has no current-context; give --context (it has {:?})",
            known()
        );
    };
    let context = (kubeconfig
        .contexts
        .iter()
        .find(|context| context.name == name))
    .and_then(|named| named.context.as_ref())
    .with_context(|| format!("it has no context {name:?} (it has {:?})", known()))?;
    let mut cluster = (kubeconfig
        .clusters
        .iter()
        .find(|cluster| cluster.name == context.cluster))
    .and_then(|named| named.cluster.clone())
    .with_context(|| {
        format!(
            "context {name:?} names the cluster {:?}, which is not defined",
            context.cluster
        )
    })?;
    let mut user = match context.user.as_deref().filter(|user| !user.is_empty()) {
        Some(user) => (kubeconfig
            .auth_infos
            .iter()
            .find(|named| named.name == user))
        .with_context(|| format!("context {name:?} names the user {user:?}, who is not defined"))?
        .auth_info
        .clone()
        .unwrap_or_default(),
        None => AuthInfo::default(),
    };
    // Go reads an empty string as unset, and generated files are full of them.
    for field in [
        &mut cluster.certificate_authority_data,
        &mut cluster.proxy_url,
        &mut cluster.tls_server_name,
        &mut user.client_certificate_data,
        &mut user.impersonate,
        &mut user.username,
    ] {
        field.take_if(|value| value.is_empty());
    }
    // An empty file name has by now been joined to the kubeconfig's folder.
    for file in [
        &mut cluster.certificate_authority,
        &mut user.client_certificate,
        &mut user.client_key,
        &mut user.token_file,
    ] {
        file.take_if(|file| file.ends_with('/'));
    }
    for secret in [&mut user.token, &mut user.client_key_data] {
        secret.take_if(|secret| secrecy::ExposeSecret::expose_secret(secret).is_empty());
    }
    let (context, namespace) = (name.to_owned(), context.namespace.clone());
    Ok(Selection {
        context,
        namespace,
        ca: load_ca(&cluster)?,
        cluster,
        user,
        kubeconfig,
    })
}

fn load_ca(cluster: &Cluster) -> anyhow::Result<Option<Vec<u8>>> {
    let (name, pem) = match (
        &cluster.certificate_authority_data,
        &cluster.certificate_authority,
    ) {
        (Some(data), _) => {
            let decoded = BASE64_STANDARD.decode(data.split_whitespace().collect::<String>());
            (
                "certificate-authority-data",
                decoded.context("certificate-authority-data is not base64")?,
            )
        }
        (None, Some(file)) => (
            file.as_str(),
            fs::read(file).with_context(|| format!("cannot read the CA file {file}"))?,
        ),
        (None, None) => return Ok(None),
    };
    ensure!(
        super::dial::certificates(&pem).is_some(),
        "{name} holds no valid PEM certificate"
    );
    Ok(Some(pem))
}
