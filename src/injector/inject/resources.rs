//! The sidecar's requests and limits, fitted to its pod.

use serde_json::{Value, json};

use super::{
    limit_range, pod,
    quantity::amount,
    skip::Skip,
    wish::{CPU_LIMIT, CPU_REQUEST, MEMORY_LIMIT, MEMORY_REQUEST, Wish, Wishes},
};

/// The sidecar's `resources`, given the LimitRanges of its namespace.
pub(super) fn for_sidecar(pod: &Value, wishes: &Wishes, ranges: &[Value]) -> Result<Value, Skip> {
    // The sidecar shares a budget that is set for the whole pod. Figures of its own could exceed
    // that budget, and the API server would refuse the pod.
    let has_budget = ["requests", "limits"].iter().any(|side| {
        let stated = pod["spec"]["resources"][side].as_object();
        stated.is_some_and(|it| !it.is_empty())
    });
    let all = |holds: &dyn Fn(&Value) -> bool| {
        pod::containers(pod).all(|it| holds(&it.value["resources"]))
    };
    // A quota on CPU limits admits only pods in which every container has one.
    let limits_cpu = all(&|own| amount(&own["limits"]["cpu"]).is_some());
    let is_guaranteed = !has_budget
        && all(&|own| {
            ["cpu", "memory"].iter().all(|name| {
                let (request, limit) = (&own["requests"][name], amount(&own["limits"][name]));
                limit.is_some() && (request.is_null() || amount(request) == limit)
            })
        });

    let (mut resources, limited) = (json!({}), limit_range::resources(ranges));
    let others = limited
        .iter()
        .filter(|it| !matches!(**it, "cpu" | "memory"));
    for name in ["cpu", "memory"].into_iter().chain(others.copied()) {
        let mut wish = match name {
            _ if has_budget => Wish::default(),
            "cpu" => (wishes.cpu).or(name, CPU_REQUEST, limits_cpu.then_some(CPU_LIMIT))?,
            "memory" => wishes.memory.or(name, MEMORY_REQUEST, Some(MEMORY_LIMIT))?,
            _ => Wish::default(),
        };
        if is_guaranteed {
            wish.request.clone_from(&wish.limit);
        }
        if limited.contains(name) {
            wish = limit_range::fit(pod, name, wish, ranges)?;
        }
        for (side, quantity) in [("requests", wish.request), ("limits", wish.limit)] {
            if let Some(quantity) = quantity {
                resources[side][name] = quantity.text.into();
            }
        }
    }
    Ok(resources)
}
