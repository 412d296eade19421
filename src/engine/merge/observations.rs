//! The parts of a status that report on the world: conditions, Gateway API entries, `observedGeneration`.

use serde_json::Value;

use super::{
    compare::{fingerprint, same, same_but_for},
    sides::Sides,
};

const GATEWAY_REFS: [&str; 2] = ["parentRef", "ancestorRef"];

/// Whether a list of this name holds conditions.
pub fn names_conditions(name: &str) -> bool {
    ends_with_any_case(name, "conditions")
}

/// Whether a list of this name holds Gateway API entries.
pub fn names_gateway_entries(name: &str) -> bool {
    matches!(name, "parents" | "ancestors")
}

/// Field names are in camel case, so a word in them may start with either case.
pub fn ends_with_any_case(name: &str, end: &str) -> bool {
    let start = name.len().checked_sub(end.len());
    start.is_some_and(|start| name.as_bytes()[start..].eq_ignore_ascii_case(end.as_bytes()))
}

/// The key of a condition.
pub fn condition_type(condition: &Value) -> Option<&str> {
    condition["type"].as_str()
}

/// Whether the merge reads the entries of a list with this name, even if only one side changed it.
pub fn is_read_by_name(list: &str) -> bool {
    matches!(list, "finalizers" | "ownerReferences" | "managedFields")
        || names_gateway_entries(list)
        || names_conditions(list)
}

/// The key of an entry in a list of this name, for the lists that Kubernetes' conventions key.
pub fn conventional_key(list: &str, entry: &Value) -> Option<u64> {
    match list {
        "finalizers" => Some(fingerprint(entry)),
        "ownerReferences" => entry.get("uid").map(fingerprint),
        _ if names_gateway_entries(list) => {
            gateway_key(entry).map(|(_, target)| fingerprint(&entry["controllerName"]) ^ target)
        }
        _ if names_conditions(list) => condition_type(entry).map(|_| fingerprint(&entry["type"])),
        _ => None,
    }
}

/// The key of a Gateway API entry: its controller, and its ref with the API server's defaults filled in.
pub fn gateway_key(entry: &Value) -> Option<(&str, u64)> {
    let mut target = GATEWAY_REFS
        .iter()
        .find_map(|name| entry[name].as_object())?
        .clone();
    for (field, default) in [("group", "gateway.networking.k8s.io"), ("kind", "Gateway")] {
        if target.get(field).is_none_or(Value::is_null) {
            target.insert(field.into(), default.into());
        }
    }
    Some((
        entry["controllerName"].as_str()?,
        fingerprint(&target.into()),
    ))
}

/// Whether two entries with one key are the same. Their refs are not compared, since only defaults
/// can differ there.
pub fn same_gateway_entry(a: &Value, b: &Value) -> bool {
    same_but_for(a, b, |name| GATEWAY_REFS.contains(&name))
}

/// Whether two Gateway API entries differ at most in their conditions.
pub fn same_beside_conditions(a: &Value, b: &Value) -> bool {
    same_but_for(a, b, |name| {
        name == "conditions" || GATEWAY_REFS.contains(&name)
    })
}

/// Whether two conditions say the same, whenever each was stamped.
pub fn same_condition(a: &Value, b: &Value) -> bool {
    same_but_for(a, b, |name| {
        name.starts_with("last") && name.ends_with("Time")
    })
}

/// Whether a condition reports on a newer spec than another.
pub fn is_newer_condition(a: &Value, b: &Value) -> bool {
    is_newer(&a["observedGeneration"], &b["observedGeneration"])
}

/// The winner of an `observedGeneration` that both sides changed.
pub fn settle_generation(sides: Sides<&Value>) -> Option<&Value> {
    (same(sides.ours, sides.theirs) || is_newer(sides.ours, sides.theirs)).then_some(sides.ours)
}

fn is_newer(a: &Value, b: &Value) -> bool {
    a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| a > b)
}
