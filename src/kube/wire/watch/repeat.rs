//! Makes a watch show an object once more.

use serde_json::json;

use super::protobuf::{frame, object};
use crate::kube::wire::{json, object::Encoding, protobuf::only_version};

/// The object in a whole event.
pub fn object_in(encoding: Encoding, event: &[u8]) -> Option<&[u8]> {
    match encoding {
        Encoding::Json => json::text(&json::members(event)?, "object").map(str::as_bytes),
        Encoding::Protobuf => object(event),
    }
}

/// A MODIFIED event for an object, and then a bookmark. A client resumes a watch from the version
/// of the last event, so the bookmark takes it back to the version that the watch has `reached`.
pub fn repeated(encoding: Encoding, object: &[u8], reached: u64) -> Option<Vec<u8>> {
    let reached = reached.to_string();
    if encoding == Encoding::Protobuf {
        let bookmark = only_version(object, &reached)?;
        return Some([frame("MODIFIED", object), frame("BOOKMARK", &bookmark)].concat());
    }
    let members = json::members(object)?;
    let bookmark = json!({"type": "BOOKMARK", "object": {
        "kind": members.get("kind")?,
        "apiVersion": members.get("apiVersion")?,
        "metadata": {"resourceVersion": reached},
    }});
    let mut events = br#"{"type":"MODIFIED","object":"#.to_vec();
    // An event is one line, and the answer to a write may have been indented.
    events.extend(object.iter().filter(|byte| **byte != b'\n'));
    events.extend(format!("}}\n{bookmark}\n").bytes());
    Some(events)
}
