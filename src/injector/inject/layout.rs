//! The names of the sidecar's volumes, and where they are mounted.

use serde_json::{Value, json};

use super::pod;

/// Where the image has the program.
pub(super) const BINARY: &str = "/restatus";

/// The volume names and paths that follow from the sidecar's name. A path means the same in every
/// container.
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

    /// Every volume that an injection may add.
    pub fn volume_names(&self) -> [String; 4] {
        ["state", "published", "token", "annotations"].map(|part| self.volume(part))
    }

    /// The token volume that `restatus inject` adds.
    pub fn token_volume(&self) -> String {
        self.volume("token")
    }

    /// The volume that the sidecar shares with the redirected containers.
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

    /// The path of the published kubeconfig.
    pub fn kubeconfig(&self) -> String {
        self.path("published/kubeconfig")
    }

    /// Where a mount that `restatus.dev/kubeconfigs` names is moved to.
    pub fn originals_dir(&self, number: usize) -> String {
        self.path(&format!("originals/{number}"))
    }

    /// The mount by which a container reads the published files.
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

/// A read-only mount. An empty `sub_path` mounts the whole volume.
pub(super) fn read_only(volume: &str, sub_path: &str, path: &str) -> Value {
    let mut mount = json!({"name": volume, "mountPath": path, "readOnly": true});
    if !sub_path.is_empty() {
        mount["subPath"] = sub_path.into();
    }
    mount
}
