//! Picks one context out of a kubeconfig.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
};

use anyhow::{Context, bail, ensure};
use base64::prelude::*;
use kube_client::config::{AuthInfo, Cluster, Kubeconfig};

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

pub fn select(kubeconfig: Kubeconfig, wanted: Option<&str>) -> anyhow::Result<Selection> {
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

pub fn load_ca(cluster: &Cluster) -> anyhow::Result<Option<Vec<u8>>> {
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
