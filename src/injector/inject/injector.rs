//! The flags that say which sidecar is injected.

use super::settings::{self, Preset};

/// The settings that are the same for every pod. They are flags of `inject` and `webhook`.
#[derive(clap::Args)]
pub struct Injector {
    /// The sidecar's image, such as the one that `make image` builds
    #[arg(long, env = "RESTATUS_IMAGE", value_parser = settings::image)]
    pub(super) image: String,

    /// The sidecar's image pull policy [default: as Kubernetes decides]
    #[arg(long, env = "RESTATUS_IMAGE_PULL_POLICY", value_name = "POLICY")]
    #[arg(value_parser = ["Always", "IfNotPresent", "Never"])]
    pub(super) image_pull_policy: Option<String>,

    /// A pull secret to add to injected pods; it must exist in their namespace (repeatable)
    #[arg(long, env = "RESTATUS_IMAGE_PULL_SECRET", value_name = "NAME")]
    #[arg(value_delimiter = ',')]
    pub(super) image_pull_secret: Vec<String>,

    /// The value for pods that lack the annotation restatus.dev/KEY (repeatable)
    #[arg(long = "default", env = "RESTATUS_DEFAULT", value_name = "KEY=VALUE")]
    #[arg(value_delimiter = ',')]
    pub(super) defaults: Vec<Preset>,
}
