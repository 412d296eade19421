//! The requests and limits that are wanted for the sidecar, before they are fitted to a pod.

use super::{
    quantity::Quantity,
    skip::{Skip, SkipReason},
};

pub(super) const CPU_REQUEST: &str = "10m";
/// Set only where the pod limits its own CPU: throttling delays every request of the controller.
pub(super) const CPU_LIMIT: &str = "250m";
pub(super) const MEMORY_REQUEST: &str = "16Mi";
pub(super) const MEMORY_LIMIT: &str = "128Mi";

/// The CPU and memory that the annotations ask for.
#[derive(Default)]
pub(super) struct Wishes {
    pub cpu: Wish,
    pub memory: Wish,
}

/// The request and the limit for one resource.
#[derive(Default)]
pub(super) struct Wish {
    pub request: Option<Quantity>,
    pub limit: Option<Quantity>,
}

impl Wish {
    /// Fills in what is unset from these defaults. If the request then exceeds the limit, the default
    /// moves to the value that the user gave.
    pub fn or(&self, name: &str, request: &str, limit: Option<&str>) -> Result<Self, Skip> {
        let mut request = self.request.clone().or(Quantity::parse(request));
        let mut limit = self.limit.clone().or(limit.and_then(Quantity::parse));
        if matches!((&request, &limit), (Some(request), Some(limit)) if request.amount > limit.amount)
        {
            match (&self.request, &self.limit) {
                (None, _) => request.clone_from(&limit),
                (_, None) => limit.clone_from(&request),
                _ => {
                    let detail = format!("restatus.dev/{name}-request is above the limit");
                    return Err(SkipReason::BadAnnotation.because(detail));
                }
            }
        }
        Ok(Self { request, limit })
    }
}
