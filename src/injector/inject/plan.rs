//! Works out how a pod will be injected, without changing it.

use serde_json::Value;

use super::{
    injector::Injector,
    layout::Layout,
    obstacles, resources,
    settings::Settings,
    skip::Skip,
    surroundings::{Stage, Surroundings},
    targets::{self, Redirectable},
};

/// An injection that has passed every check, so that applying it cannot fail halfway.
pub(super) struct InjectionPlan<'a> {
    pub injector: &'a Injector,
    pub pod: &'a Value,
    pub stage: Stage<'a>,
    pub namespace: &'a Value,
    pub settings: Settings,
    pub layout: Layout,
    pub resources: Value,
    /// The container whose service account token and route to the API server the sidecar takes on.
    pub model: Redirectable<'a>,
    /// The containers to redirect, the model among them.
    pub targets: Vec<Redirectable<'a>>,
    pub warnings: Vec<String>,
}

impl<'a> InjectionPlan<'a> {
    /// Makes every check. The error says why the pod gets no sidecar.
    pub fn new(
        injector: &'a Injector,
        pod: &'a Value,
        stage: Stage<'a>,
        surroundings: Surroundings<'a>,
    ) -> Result<Self, Skip> {
        obstacles::check_shape(pod)?;
        obstacles::check_platform(pod)?;
        let mut warnings = Vec::new();
        let settings = Settings::read(&injector.defaults, surroundings, pod, &mut warnings)?;
        let layout = Layout::new(&settings.name);
        let resources =
            resources::for_sidecar(pod, &settings.resources, surroundings.limit_ranges)?;
        let (model, targets) = targets::choose(pod, stage, &settings, &mut warnings)?;
        obstacles::check_ports(pod, &settings)?;
        obstacles::check_names(pod, &layout)?;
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
}
