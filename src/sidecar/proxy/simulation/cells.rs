//! An object as independent cells, so that a check can say who changed what without the code under test.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// Values by names such as `spec.size` and `condition.Ready`. An empty value is an absent one.
pub type Cells = BTreeMap<String, String>;

/// The cell that has a value once a deletion has begun.
pub const DELETING: &str = "deleting";

const MAPS: [(&str, &str); 3] = [
    ("label", "/metadata/labels"),
    ("spec", "/spec"),
    ("status", "/status"),
];

/// The cells that an object has.
pub fn cells(object: &Value) -> Cells {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let mut cells = Cells::new();
    for (place, pointer) in MAPS {
        let map = object.pointer(pointer).and_then(Value::as_object);
        for (name, value) in map.into_iter().flatten() {
            cells.insert(format!("{place}.{name}"), text(value));
        }
    }
    for condition in list(&object["status"]["conditions"]) {
        let name = format!("condition.{}", text(&condition["type"]));
        cells.insert(name, text(&condition["reason"]));
    }
    for finalizer in list(&object["metadata"]["finalizers"]) {
        cells.insert(format!("finalizer.{}", text(&finalizer)), "set".into());
    }
    cells.insert(
        DELETING.into(),
        text(&object["metadata"]["deletionTimestamp"]),
    );
    cells.retain(|_, value| !value.is_empty());
    cells
}

/// The object with some cells changed.
pub fn edited(object: &Value, changes: &Cells) -> Value {
    let mut object = object.clone();
    for (cell, value) in changes {
        let (place, name) = cell.split_once('.').unwrap();
        let (parent, member) = match place {
            "label" => (&mut object["metadata"]["labels"], name),
            "finalizer" => (&mut object["metadata"], "finalizers"),
            "condition" => (&mut object["status"], "conditions"),
            _ => (&mut object[place], name),
        };
        let entry = match place {
            "finalizer" => json!(name),
            "condition" => json!({"type": name, "status": "True", "reason": value}),
            _ => json!(value),
        };
        if member != name {
            let mut list = parent[member].as_array().cloned().unwrap_or_default();
            list.retain(|old| old != name && old["type"] != name);
            list.extend((!value.is_empty()).then_some(entry));
            parent[member] = list.into();
        } else if !value.is_empty() {
            parent[member] = entry;
        } else if let Some(map) = parent.as_object_mut() {
            map.shift_remove(member);
        }
    }
    object
}

/// One change.
pub fn set(cell: &str, value: impl ToString) -> Cells {
    Cells::from([(cell.into(), value.to_string())])
}

/// A cell's value, which is empty if it is absent.
pub fn get<'a>(cells: &'a Cells, cell: &str) -> &'a str {
    cells.get(cell).map_or("", String::as_str)
}

/// The cells after some changes.
pub fn with(cells: &Cells, changes: &Cells) -> Cells {
    let mut cells = cells.clone();
    cells.extend(changes.clone());
    cells.retain(|_, value| !value.is_empty());
    cells
}

/// The changes that make `after` from `before`.
pub fn changes(before: &Cells, after: &Cells) -> Cells {
    (before.keys().chain(after.keys()))
        .filter(|cell| before.get(*cell) != after.get(*cell))
        .map(|cell| (cell.clone(), get(after, cell).into()))
        .collect()
}

/// Whether a cell is written through the status subresource.
pub fn is_status(cell: &str) -> bool {
    cell.starts_with("status.") || cell.starts_with("condition.")
}

/// Whether a change to this cell moves the generation.
pub fn moves_generation(cell: &str) -> bool {
    cell.starts_with("spec.") || cell == DELETING
}

/// An object's resourceVersion, or zero.
pub fn version(object: &Value) -> u64 {
    let text = object["metadata"]["resourceVersion"].as_str();
    text.map_or(0, |text| text.parse().unwrap())
}

/// Whether an object has restatus's marker.
pub fn is_marked(object: &Value) -> bool {
    object["metadata"]["selfLink"].is_string()
}
