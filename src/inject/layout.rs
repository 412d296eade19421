//! The names of the sidecar's volumes, and where they are mounted.

use serde_json::{Value, json};

use super::pod;

/// Where the image has the program.
pub(super) const BINARY: &str = "/restatus";

/// Names and paths, all derived from the sidecar's name. A path means the same in every container.
pub(super) struct Layout {
    pub name: String,
    root: String,
}

impl Layout {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            root: format!("/var/run/{name}"),
        }
    }

    pub fn volume_names(&self) -> [String; 4] {
        ["state", "published", "token", "annotations"].map(|part| self.volume(part))
    }

    pub fn token_volume(&self) -> String {
        self.volume("token")
    }

    pub fn published_volume(&self) -> String {
        self.volume("published")
    }

    /// The Vault Agent injector takes the first mount whose path has `serviceaccount` in it.
    pub fn token_dir(&self) -> String {
        self.path("serviceaccount")
    }

    /// Whether a path is in the sidecar's own folder.
    pub fn has_path(&self, path: &str) -> bool {
        pod::canonical(path).starts_with(pod::canonical(&self.root))
    }

    pub fn kubeconfig(&self) -> String {
        self.path("published/kubeconfig")
    }

    pub fn originals_dir(&self, number: usize) -> String {
        self.path(&format!("originals/{number}"))
    }

    pub fn published_mount(&self) -> Value {
        self.overlay("", &self.path("published"))
    }

    /// Mounts a part of what the sidecar publishes at `path`.
    pub fn overlay(&self, part: &str, path: &str) -> Value {
        read_only(&self.published_volume(), part, path)
    }

    /// The name of one of the sidecar's volumes.
    pub fn volume(&self, part: &str) -> String {
        format!("{}-{part}", self.name)
    }

    /// A path in the sidecar's own folder.
    pub fn path(&self, part: &str) -> String {
        format!("{}/{part}", self.root)
    }
}

pub(super) fn read_only(volume: &str, sub_path: &str, path: &str) -> Value {
    let mut mount = json!({"name": volume, "mountPath": path, "readOnly": true});
    if !sub_path.is_empty() {
        mount["subPath"] = sub_path.into();
    }
    mount
}
