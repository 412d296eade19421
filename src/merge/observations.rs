//! The parts of a status that report on the world: conditions, Gateway API entries, `observedGeneration`.

use serde_json::Value;

use super::{
    compare::{fingerprint, same, same_but_for},
    walk::Sides,
};

const GATEWAY_REFS: [&str; 2] = ["parentRef", "ancestorRef"];

pub fn names_conditions(name: &str) -> bool {
    ends_with_any_case(name, "conditions")
}

pub fn ends_with_any_case(name: &str, end: &str) -> bool {
    let start = name.len().checked_sub(end.len());
    start.is_some_and(|start| name.as_bytes()[start..].eq_ignore_ascii_case(end.as_bytes()))
}

pub fn condition_type(condition: &Value) -> Option<&str> {
    condition["type"].as_str()
}

/// The controller and the ref, with the defaults that the API server would fill in.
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

/// The ref is part of the key, so it is equal already but for its defaults.
pub fn same_gateway_entry(a: &Value, b: &Value) -> bool {
    same_but_for(a, b, |name| GATEWAY_REFS.contains(&name))
}

pub fn same_beside_conditions(a: &Value, b: &Value) -> bool {
    same_but_for(a, b, |name| {
        name == "conditions" || GATEWAY_REFS.contains(&name)
    })
}

/// The winner of a condition that both sides changed.
pub fn settle_condition(sides: Sides<&Value>) -> Option<&Value> {
    let Sides { ours, theirs, .. } = sides;
    if same_but_for(ours, theirs, |name| {
        name.starts_with("last") && name.ends_with("Time")
    }) {
        return Some(theirs);
    }
    is_newer(&ours["observedGeneration"], &theirs["observedGeneration"]).then_some(ours)
}

/// The winner of an `observedGeneration` that both sides changed.
pub fn settle_generation(sides: Sides<&Value>) -> Option<&Value> {
    (same(sides.ours, sides.theirs) || is_newer(sides.ours, sides.theirs)).then_some(sides.ours)
}

fn is_newer(a: &Value, b: &Value) -> bool {
    a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| a > b)
}
