//! The pod mutation that the webhook and `restatus inject` share. It does no I/O.
//!
//! Pods stay raw JSON throughout: a typed struct would drop the fields that it does not know.

mod env;
mod kubeconfigs;
mod limit_range;
pub mod manifests;
mod mistakes;
mod original;
mod patch;
pub mod pod;
mod quantity;
mod remove;
mod resources;
mod settings;
mod sidecar;
mod skip;
mod stamp;
mod targets;
#[cfg(test)]
mod tests;
mod token;

use serde_json::{Value, json};

pub use mistakes::{has_near_miss, misplaced_on_workload, mistakes};
pub use patch::Editor;
use pod::{items, text};
use settings::Settings;
pub use settings::{DEFAULT_PORT, Preset};
use sidecar::Layout;
pub use skip::{Reason, Skip};
pub use stamp::is_from_webhook;
use targets::Target;
pub use token::Account;

/// The label by which a pod or a namespace opts in, and a pod opts out.
pub const OPT_IN_LABEL: &str = "restatus.dev/inject";
/// Marks injected pods, since a PodMonitor can select by label only.
pub const INJECTED_LABEL: &str = "restatus.dev/injected";
/// The name of the sidecar's container port that serves the admin pages.
pub const ADMIN_PORT_NAME: &str = "restatus-admin";
/// Says why a pod has no sidecar.
pub const SKIPPED_ANNOTATION: &str = "restatus.dev/skipped";
const ORIGINAL_ANNOTATION: &str = "restatus.dev/original";
const STRATEGY_ANNOTATION: &str = "restatus.dev/strategy";

/// What is the same for every pod.
#[derive(clap::Args)]
pub struct Injector {
    /// The sidecar's image, built from this project's Dockerfile
    #[arg(long, env = "RESTATUS_IMAGE", value_parser = settings::image)]
    image: String,

    /// The sidecar's image pull policy [default: as Kubernetes decides]
    #[arg(long, env = "RESTATUS_IMAGE_PULL_POLICY", value_name = "POLICY")]
    #[arg(value_parser = ["Always", "IfNotPresent", "Never"])]
    image_pull_policy: Option<String>,

    /// A pull secret to add to injected pods; it must exist in their namespace (repeatable)
    #[arg(long, env = "RESTATUS_IMAGE_PULL_SECRET", value_name = "NAME")]
    #[arg(value_delimiter = ',')]
    image_pull_secret: Vec<String>,

    /// The value for pods that lack the annotation restatus.dev/KEY (repeatable)
    #[arg(long = "default", env = "RESTATUS_DEFAULT", value_name = "KEY=VALUE")]
    #[arg(value_delimiter = ',')]
    defaults: Vec<Preset>,
}

/// Where in its life a pod is met.
#[derive(Clone, Copy)]
pub enum Stage<'a> {
    /// Kubernetes has mounted the service-account token, if the pod is to have one.
    Admission,
    /// It has not yet. The pod's ServiceAccount is given if it is among the manifests.
    Manifest(Option<&'a Account>),
}

/// The objects around a pod that bear on its injection. One that is not known is null.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub namespace: &'a Value,
    pub limit_ranges: &'a [Value],
    /// The Deployment or the like whose template the pod is.
    pub workload: &'a Value,
}

impl Surroundings<'_> {
    pub const UNKNOWN: Self = Self {
        namespace: &Value::Null,
        limit_ranges: &[],
        workload: &Value::Null,
    };
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Injected {
        warnings: Vec<String>,
    },
    /// The pod opted out, or has the sidecar already.
    Untouched,
    Skipped(Skip),
}

impl Injector {
    /// Adds the sidecar. The pod is edited only if the outcome is `Injected`.
    pub fn inject(&self, editor: &mut Editor, stage: Stage, surroundings: Surroundings) -> Outcome {
        let pod = editor.pod().clone();
        if pod::opts_out(&pod) || pod::sidecar(&pod).is_some() {
            return Outcome::Untouched;
        }
        let warnings = match Plan::new(self, &pod, stage, surroundings) {
            Ok(plan) => plan.apply(editor),
            Err(skip) => return Outcome::Skipped(skip),
        };
        if let Stage::Manifest(_) = stage {
            original::note(editor, &pod);
        }
        Outcome::Injected { warnings }
    }
}

/// Passes a namespace's `observe` on to a pod that came with its sidecar, which `restatus inject`
/// made without seeing that namespace. The sidecar follows the annotation.
pub fn inherit_observe(editor: &mut Editor, namespace: &Value) {
    let strategy = |object: &Value| object["metadata"]["annotations"][STRATEGY_ANNOTATION].clone();
    let would_rescue = pod::sidecar(editor.pod())
        .is_some_and(|sidecar| sidecar.words().all(|word| word != "--strategy=observe"));
    if would_rescue
        && pod::check_shape(editor.pod()).is_ok()
        && strategy(editor.pod()).is_null()
        && text(&strategy(namespace)).trim() == "observe"
    {
        editor.set_metadata("annotations", STRATEGY_ANNOTATION, "observe");
    }
}

/// Whether a pod's sidecar takes its settings from the pod's annotations while it runs.
pub fn follows_annotations(pod: &Value) -> bool {
    pod::sidecar(pod).is_some_and(|sidecar| {
        pod::named(&sidecar.value["env"], "RESTATUS_ANNOTATIONS").is_some()
            || sidecar
                .words()
                .any(|word| word.split('=').next() == Some("--annotations"))
    })
}

/// An injection that has passed every check, so that applying it cannot fail halfway.
struct Plan<'a> {
    injector: &'a Injector,
    pod: &'a Value,
    stage: Stage<'a>,
    namespace: &'a Value,
    settings: Settings,
    layout: Layout,
    resources: Value,
    /// The container whose service account token and route to the API server the sidecar takes on.
    model: Target<'a>,
    /// The containers to redirect, the model among them.
    targets: Vec<Target<'a>>,
    warnings: Vec<String>,
}

impl<'a> Plan<'a> {
    fn new(
        injector: &'a Injector,
        pod: &'a Value,
        stage: Stage<'a>,
        surroundings: Surroundings<'a>,
    ) -> Result<Self, Skip> {
        pod::check_shape(pod)?;
        skip::check_platform(pod)?;
        let mut warnings = Vec::new();
        let settings = Settings::read(&injector.defaults, surroundings, pod, &mut warnings)?;
        let layout = Layout::new(&settings.name);
        let resources =
            resources::for_sidecar(pod, &settings.resources, surroundings.limit_ranges)?;
        let (model, targets) = targets::choose(pod, stage, &settings, &mut warnings)?;
        skip::check_ports(pod, &settings)?;
        skip::check_names(pod, &layout)?;
        Ok(Self {
            injector,
            pod,
            stage,
            namespace: surroundings.namespace,
            settings,
            layout,
            resources,
            model,
            targets,
            warnings,
        })
    }

    fn apply(self, editor: &mut Editor) -> Vec<String> {
        for target in &self.targets {
            self.redirect(editor, target);
        }
        // Last, unless an init container needs it: a mesh's network set-up then comes first.
        // This follows the redirects because it shifts the init containers' indexes.
        let position = (self.targets.iter())
            .find_map(|target| target.container.init_index())
            .unwrap_or(items(&self.pod["spec"]["initContainers"]).len());
        editor.insert("/spec", "initContainers", position, self.sidecar());
        for volume in self.volumes() {
            editor.push("/spec", "volumes", volume);
        }
        self.add_pull_secrets(editor);
        editor.set_metadata("labels", INJECTED_LABEL, "true");
        editor.remove_annotation(SKIPPED_ANNOTATION);
        self.warnings
    }

    fn redirect(&self, editor: &mut Editor, target: &Target) {
        let Self { layout, .. } = self;
        let at = target.container.pointer();
        let covered = |editor: &Editor, mount: &Value| {
            let mut mounts = editor.list(&at, "volumeMounts").iter();
            mounts
                .position(|old| pod::same_path(text(&old["mountPath"]), text(&mount["mountPath"])))
        };
        // Other injectors copy a container's first token mount without its `subPath`, so the real
        // token must come before our overlay.
        let overlay = layout.overlay(token::PUBLISHED, token::STANDARD_DIR);
        let position = covered(editor, &overlay).filter(|_| target.in_cluster);
        let position = position.unwrap_or(editor.list(&at, "volumeMounts").len());
        let token = self.model.token.mount(layout, &layout.token_dir());
        editor.insert(&at, "volumeMounts", position, token);

        let mounts = (target.in_cluster.then_some(overlay).into_iter())
            .chain([layout.published_mount()])
            .chain(kubeconfigs::overlays(&target.kubeconfigs, layout));
        for mount in mounts {
            match covered(editor, &mount) {
                Some(index) => editor.replace(&format!("{at}/volumeMounts/{index}"), mount),
                None => editor.push(&at, "volumeMounts", mount),
            }
        }
        if target.in_cluster {
            env::redirect_address(editor, &at, self.settings.port);
        }
        if target.by_kubeconfig {
            env::redirect_kubeconfig(editor, &at, &layout.kubeconfig());
        }
        env::exempt_loopback(editor, &at);
    }

    fn add_pull_secrets(&self, editor: &mut Editor) {
        let ours = &self.injector.image_pull_secret;
        // Kubernetes adds a ServiceAccount's pull secrets only to a pod that names none.
        let inherited = match self.stage {
            Stage::Manifest(Some(account))
                if !ours.is_empty() && items(&self.pod["spec"]["imagePullSecrets"]).is_empty() =>
            {
                account.pull_secrets.as_slice()
            }
            _ => &[],
        };
        for name in inherited.iter().chain(ours) {
            if pod::named(&editor.pod()["spec"]["imagePullSecrets"], name).is_none() {
                editor.push("/spec", "imagePullSecrets", json!({"name": name}));
            }
        }
    }
}
