//! The labels, annotations and port name by which injected pods are recognised.

/// The label by which a pod or a namespace opts in, and a pod opts out.
pub const OPT_IN_LABEL: &str = "restatus.dev/inject";
/// Marks injected pods, since a PodMonitor can select by label only.
pub const INJECTED_LABEL: &str = "restatus.dev/injected";
/// The name of the sidecar's container port that serves the admin pages.
pub const ADMIN_PORT_NAME: &str = "restatus-admin";
/// Says why a pod has no sidecar.
pub const SKIPPED_ANNOTATION: &str = "restatus.dev/skipped";
/// Keeps what `restatus uninject` could not work out from an injected manifest.
pub(super) const ORIGINAL_ANNOTATION: &str = "restatus.dev/original";
/// Names the strategy of a pod, or of all pods in a namespace.
pub const STRATEGY_ANNOTATION: &str = "restatus.dev/strategy";
