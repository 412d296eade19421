//! The files that lead a controller to the proxy.

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use base64::prelude::*;
use serde_json::{Value, json};

use super::{files, state::Identity};
use crate::kube::yaml;

/// The controller may run as another user.
const READABLE: u32 = 0o644;
const PRIVATE: u32 = 0o600;
const FOLDER: u32 = 0o755;
const NAME: &str = "restatus";

/// Writes the files in the publish folder.
pub struct Publisher {
    folder: PathBuf,
    mode: u32,
    ca_pem: String,
    /// The files of the upstream configurations, which must never be written over.
    inputs: Vec<PathBuf>,
}

/// One of our ports, as a kubeconfig describes it.
pub struct Entrance<'a> {
    pub address: SocketAddr,
    pub token: &'a str,
    pub context: &'a str,
    pub namespace: Option<&'a str>,
}

impl Publisher {
    /// Makes the folder. Its files are readable by others, unless it is the state folder.
    pub fn new(
        identity: &Identity,
        state: &Path,
        folder: Option<&Path>,
        inputs: &[PathBuf],
    ) -> anyhow::Result<Self> {
        let folder = std::path::absolute(folder.unwrap_or(state))?;
        files::make_folder(&folder, FOLDER)?;
        Ok(Self {
            mode: if folder.canonicalize()? == state.canonicalize()? {
                PRIVATE
            } else {
                READABLE
            },
            folder,
            ca_pem: identity.ca_pem.clone(),
            inputs: inputs
                .iter()
                .flat_map(|input| [place(input), input.canonicalize().ok()])
                .flatten()
                .collect(),
        })
    }

    /// Where the main kubeconfig is published.
    pub fn kubeconfig_path(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    /// In a pod there is a `token_file`, which client-go reads again as it rotates. An operator may
    /// reuse its client's token and CA for other services, so both are valid beyond restatus there.
    pub fn kubeconfig(&self, entrance: &Entrance, token_file: Option<&Path>) -> anyhow::Result<()> {
        let mut kubeconfig = self.redirect(json!({}), entrance);
        if let Some(file) = token_file {
            let ca_file = self.folder.join("serviceaccount/ca.crt");
            // The Python client copies inline data to a temporary file, which a read-only pod cannot make.
            let cluster = &mut kubeconfig["clusters"][0]["cluster"];
            *cluster = json!({"server": cluster["server"], "certificate-authority": ca_file.to_string_lossy()});
            kubeconfig["users"][0]["user"]["tokenFile"] = file.to_string_lossy().into();
        }
        self.write(&self.folder.join("ca.crt"), self.ca_pem.as_bytes())?;
        self.write(
            &self.kubeconfig_path(),
            yaml::document(&kubeconfig).as_bytes(),
        )
    }

    /// A stand-in for the service-account folder, which trusts our CA as well as the cluster's.
    pub fn service_account(&self, real: &Path, cluster_ca: &[u8]) -> anyhow::Result<()> {
        let mirror = self.folder.join("serviceaccount");
        files::make_folder(&mirror, FOLDER)?;
        self.write(
            &mirror.join("ca.crt"),
            &[self.ca_pem.as_bytes(), cluster_ca].concat(),
        )?;
        link_entries(real, &mirror)
    }

    /// A stand-in for a mounted kubeconfig, whose other contexts stay as they are.
    pub fn extra_kubeconfig(
        &self,
        file: &Path,
        original: Value,
        entrance: &Entrance,
    ) -> anyhow::Result<()> {
        let kubeconfig = yaml::document(&self.redirect(original, entrance));
        self.write(
            &self
                .extra_folder(file)?
                .join(file.file_name().unwrap_or_default()),
            kubeconfig.as_bytes(),
        )
    }

    /// For a mounted kubeconfig that we cannot serve. A copy, as the kubelet mounts no `subPath`
    /// that is a link out of its volume.
    pub fn extra_unchanged(&self, file: &Path) -> anyhow::Result<()> {
        let copy = self
            .extra_folder(file)?
            .join(file.file_name().unwrap_or_default());
        fs::read(file).map_or(Ok(()), |original| self.write(&copy, &original))
    }

    /// A stand-in for a mounted kubeconfig's folder, which leads to the files beside it.
    fn extra_folder(&self, file: &Path) -> anyhow::Result<PathBuf> {
        let real = file.parent().context("a kubeconfig must be a file")?;
        let mirror = self
            .folder
            .join("kubeconfigs")
            .join(real.strip_prefix("/")?);
        files::make_folder(&mirror, FOLDER)?;
        link_entries(real, &mirror)?;
        Ok(mirror)
    }

    /// Makes the entrance the current context, and drops the cluster and user that nothing else uses.
    fn redirect(&self, original: Value, entrance: &Entrance) -> Value {
        let listed = |list: &str| original[list].as_array().cloned().unwrap_or_default();
        let mut contexts = listed("contexts");
        contexts.retain(|context| context["name"] != entrance.context);
        let still_used = |list: &str, kind: &str| {
            let mut entries = listed(list);
            entries.retain(|entry| {
                contexts
                    .iter()
                    .any(|context| context["context"][kind] == entry["name"])
            });
            entries
        };
        let (mut clusters, mut users) = (
            still_used("clusters", "cluster"),
            still_used("users", "user"),
        );
        let mut name = NAME.to_owned();
        while clusters
            .iter()
            .chain(&users)
            .any(|entry| entry["name"] == name)
        {
            name.push_str("-proxy");
        }

        let mut context = json!({"cluster": name, "user": name});
        if let Some(namespace) = entrance.namespace {
            context["namespace"] = namespace.into();
        }
        let cluster = json!({
            "server": format!("https://{}", entrance.address),
            "certificate-authority-data": BASE64_STANDARD.encode(&self.ca_pem),
        });
        contexts.insert(0, json!({"name": entrance.context, "context": context}));
        clusters.insert(0, json!({"name": name, "cluster": cluster}));
        users.insert(0, json!({"name": name, "user": {"token": entrance.token}}));
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": entrance.context,
            "contexts": contexts,
            "clusters": clusters,
            "users": users,
        })
    }

    fn write(&self, path: &Path, content: &[u8]) -> anyhow::Result<()> {
        let is_input = place(path).is_some_and(|path| self.inputs.contains(&path));
        ensure!(
            !is_input,
            "{} is part of the upstream configuration and would be overwritten; give another --publish-dir",
            path.display()
        );
        files::write(path, content, self.mode)
    }
}

/// The directory entry itself, even if it is a link.
fn place(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
}

/// Links rather than copies, so that the kubelet's rotations show through at once.
/// What the mirror has already stays.
fn link_entries(real: &Path, mirror: &Path) -> anyhow::Result<()> {
    for entry in fs::read_dir(real).with_context(|| format!("cannot list {}", real.display()))? {
        let name = entry?.file_name();
        let link = mirror.join(&name);
        // The kubelet's own `..data` and dated folders come and go.
        if !name.as_encoded_bytes().starts_with(b"..") && link.symlink_metadata().is_err() {
            std::os::unix::fs::symlink(real.join(&name), &link)
                .with_context(|| format!("cannot make {}", link.display()))?;
        }
    }
    Ok(())
}
