//! What `managedFields` tells of who wrote an object, and when.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::Value;

use super::{compare::instant, path::Path};

/// One manager's latest write of one kind. Its time is in whole seconds, and a write that only
/// removes fields does not move it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ManagerStamp<'a> {
    manager: &'a str,
    time: Option<Timestamp>,
    operation: Option<&'a str>,
    subresource: Option<&'a str>,
}

/// The time of an object's latest write, by one manager or by any, as far as it shows.
pub fn last_written(object: &Value, manager: Option<&str>) -> Option<Timestamp> {
    let is_wanted = |stamp: &ManagerStamp| manager.is_none_or(|manager| manager == stamp.manager);
    stamps(object)
        .filter(is_wanted)
        .filter_map(|stamp| stamp.time)
        .max()
}

fn stamps(object: &Value) -> impl Iterator<Item = ManagerStamp<'_>> {
    entries(object).map(|entry| ManagerStamp {
        manager: manager(entry),
        time: entry["time"].as_str().and_then(instant),
        operation: entry["operation"].as_str(),
        subresource: entry["subresource"].as_str(),
    })
}

/// The managers that have a stamp in `after` which `before` lacks.
pub fn stamped_between<'a>(before: &Value, after: &'a Value) -> BTreeSet<&'a str> {
    let old: BTreeSet<_> = stamps(before).collect();
    stamps(after)
        .filter(|stamp| !old.contains(stamp))
        .map(|stamp| stamp.manager)
        .collect()
}

/// Whether some write between two versions went through the status subresource, as far as it shows.
pub fn status_was_written(before: &Value, after: &Value) -> bool {
    let through_status = |entry: &&Value| entry["subresource"] == "status";
    let old: Vec<_> = entries(before).filter(through_status).collect();
    entries(after)
        .filter(through_status)
        .any(|entry| !old.contains(&entry))
}

/// The managers that own a path. One whose fields were too many to parse may own any.
pub fn owners<'a>(object: &'a Value, path: &Path) -> Vec<&'a str> {
    entries(object)
        .filter(|entry| entry["fieldsV1"].is_string() || !path.within(&entry["fieldsV1"]).is_null())
        .map(manager)
        .collect()
}

fn entries(object: &Value) -> impl Iterator<Item = &Value> {
    object["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten()
}

fn manager(entry: &Value) -> &str {
    entry["manager"].as_str().unwrap_or_default()
}
