//! Fits the sidecar to a namespace's LimitRanges, as the LimitRanger admission plugin reads them.
//!
//! That plugin runs again after a webhook, and gives its defaults to whatever the sidecar leaves
//! unset. So each resource that a LimitRange names is settled here.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    pod::{self, items},
    quantity::{MEBIBYTE, Quantity, amount},
    skip::{Skip, SkipReason},
    wish::{CPU_LIMIT, MEMORY_LIMIT, Wish},
};

/// With a lower limit than these the sidecar would slow the controller, or be killed under load.
const LEAST_MILLICORES: f64 = 50.0;
const LEAST_MEMORY: f64 = 64.0 * MEBIBYTE;

/// The resources of which a LimitRange says anything for pods or containers.
pub(super) fn resources(ranges: &[Value]) -> BTreeSet<&str> {
    let limits = limits(ranges, "Container").chain(limits(ranges, "Pod"));
    let maps = limits.flat_map(|limit| limit.as_object().into_iter().flatten());
    let names = maps.filter_map(|(_, map)| map.as_object()).flatten();
    names.map(|(name, _)| name.as_str()).collect()
}

/// The request and limit nearest to the wanted ones with which Kubernetes accepts the pod.
pub(super) fn fit(pod: &Value, name: &str, wish: Wish, ranges: &[Value]) -> Result<Wish, Skip> {
    // Whole millicores and bytes, in which sums are exact.
    let unit = if name == "cpu" { 1000.0 } else { 1.0 };
    let whole = |amount: f64| (amount * unit).round();
    let stated = |resources: &Value, side: &str| amount(&resources[side][name]).map(whole);
    let [own, together] = ["Container", "Pod"].map(|kind| Bounds::of(ranges, kind, name, unit));
    let [pod_request, pod_limit] =
        ["requests", "limits"].map(|it| stated(&pod["spec"]["resources"], it));
    let [used_request, used_limit] = [
        total(pod, |it| {
            stated(it, "requests")
                .or(stated(it, "limits"))
                .or(own.default_request)
        }),
        total(pod, |it| stated(it, "limits").or(own.default_limit)),
    ];
    let [wanted_request, wanted_limit] =
        [&wish.request, &wish.limit].map(|it| Some(whole(it.as_ref()?.amount)));
    let no_room = || {
        SkipReason::LimitRange.because(format!(
            "the namespace's LimitRange leaves too little {name} for the sidecar"
        ))
    };

    let ceilings = [pod_request, pod_limit].into_iter().flatten();
    let request_room = (ceilings.fold(together.max, f64::min) - used_request).max(0.0);

    let (usual, least) = match name {
        "cpu" => (Quantity::parse(CPU_LIMIT), LEAST_MILLICORES),
        "memory" => (Quantity::parse(MEMORY_LIMIT), LEAST_MEMORY),
        _ => (None, 1.0),
    };
    let usual = usual.map(|it| whole(it.amount));
    let mut limit = match (wanted_limit, own.default_limit) {
        (Some(wanted), _) => Some(wanted),
        (None, Some(default)) => Some(default.max(usual.unwrap_or(0.0))),
        // A ratio refuses a container that has no limit.
        (None, None) if own.ratio.is_finite() => Some(usual.ok_or_else(no_room)?),
        (None, None) => None,
    };
    if let Some(limit) = &mut limit {
        let mut room = own.max;
        if own.ratio.is_finite() {
            room = room.min((request_room * own.ratio).floor());
        }
        // Without a limit for the whole pod, the containers' limits are added up.
        if pod_limit.is_none() {
            let by_ratio = pod_request.map_or(f64::INFINITY, |it| (it * together.ratio).floor());
            room = room.min(together.max.min(by_ratio) - used_limit);
        }
        if room < least.min(*limit).max(own.min) {
            return Err(no_room());
        }
        *limit = limit.max(own.min).min(room).min(pod_limit.unwrap_or(room));
    }

    // Without a request of its own, even one of zero, the sidecar would get its limit or the default.
    let mut request = wanted_request.or(limit.or(own.default_request).map(|_| 0.0));
    let all_limits = pod_limit.unwrap_or(used_limit + limit.unwrap_or(0.0));
    if let Some(request) = &mut request {
        let for_own_ratio = limit.unwrap_or(0.0) / own.ratio;
        let for_pods_ratio =
            pod_request.map_or(all_limits / together.ratio - used_request, |_| 0.0);
        let needed = own.min.max(for_own_ratio.ceil()).max(for_pods_ratio.ceil());
        *request = request.min(limit.unwrap_or(*request)).max(needed);
        if *request > request_room || limit.is_some_and(|limit| *request > limit) {
            return Err(no_room());
        }
    }
    let spelled = |wanted: Option<Quantity>, amount: Option<f64>| {
        let kept = wanted.filter(|it| Some(whole(it.amount)) == amount);
        kept.or(amount.map(|amount| Quantity::of(name, amount / unit)))
    };
    Ok(Wish {
        request: spelled(wish.request, request),
        limit: spelled(wish.limit, limit),
    })
}

/// What all LimitRanges together say of one resource, for a container or for a whole pod.
struct Bounds {
    min: f64,
    max: f64,
    /// The most that a limit may be, as a multiple of its request.
    ratio: f64,
    default_request: Option<f64>,
    default_limit: Option<f64>,
}

impl Bounds {
    fn of(ranges: &[Value], kind: &str, name: &str, unit: f64) -> Self {
        let stated = |field| limits(ranges, kind).filter_map(move |it| amount(&it[field][name]));
        let amounts = |field| stated(field).map(|amount| (amount * unit).round());
        let [min, default_request, default_limit] =
            ["min", "defaultRequest", "default"].map(|field| amounts(field).reduce(f64::max));
        let max = amounts("max").reduce(f64::min);
        // The API server fills these in when it stores a LimitRange, but a manifest lacks them.
        let default_limit = default_limit.or(max);
        Self {
            min: min.unwrap_or(0.0),
            max: max.unwrap_or(f64::INFINITY),
            ratio: stated("maxLimitRequestRatio").fold(f64::INFINITY, f64::min),
            default_request: default_request.or(default_limit).or(min),
            default_limit,
        }
    }
}

fn limits<'a>(ranges: &'a [Value], kind: &str) -> impl Iterator<Item = &'a Value> {
    let limits = ranges
        .iter()
        .flat_map(|range| items(&range["spec"]["limits"]));
    limits.filter(move |limit| limit["type"] == kind)
}

/// What the pod's containers need at once. It counts every sidecar beside every init container,
/// which is never less than Kubernetes counts.
fn total(pod: &Value, of: impl Fn(&Value) -> Option<f64>) -> f64 {
    let (mut regular, mut sidecars, mut largest_init) = (0.0, 0.0, 0.0_f64);
    for container in pod::containers(pod) {
        let amount = of(&container.value["resources"]).unwrap_or(0.0);
        match container.init_index() {
            None => regular += amount,
            Some(_) if container.value["restartPolicy"] == "Always" => sidecars += amount,
            Some(_) => largest_init = largest_init.max(amount),
        }
    }
    sidecars + largest_init.max(regular)
}
