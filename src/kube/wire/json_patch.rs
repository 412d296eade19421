//! What a JSON patch (RFC 6902) may change, as far as that shows without the object.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value, value::RawValue};

/// The API server takes no more.
const MAX_OPERATIONS: usize = 10_000;
/// A path is followed this far, and a value is read up to this size. Past either it is unknown.
const MAX_DEPTH: usize = 8;
const MAX_VALUE: usize = 512;
pub(super) const VERSION: &str = "/metadata/resourceVersion";

/// One step of a JSON patch.
#[derive(Deserialize)]
pub(super) struct Operation<'a> {
    #[serde(default)]
    op: String,
    pub path: String,
    from: Option<String>,
    #[serde(borrow)]
    pub value: Option<&'a RawValue>,
}

/// A patch's operations. They are counted before any is kept.
pub(super) fn operations<'a, T: Deserialize<'a>>(patch: &'a [u8]) -> Option<Vec<T>> {
    let count = serde_json::from_slice::<Vec<IgnoredAny>>(patch).ok()?.len();
    (count <= MAX_OPERATIONS).then(|| serde_json::from_slice(patch).ok())?
}

/// A strategic merge patch that names all that the operations change, and the resourceVersion that
/// they set or test. Where the new value cannot be told, as in a list, it has one that no object has.
pub fn as_merge_patch(patch: &[u8]) -> Option<Value> {
    let mut named = Value::from(Map::new());
    for step in operations::<Operation>(patch)? {
        let value = match (step.op.as_str(), step.value) {
            ("test", _) if step.path != VERSION => continue,
            ("remove", _) => Some(Value::Null),
            (_, Some(value)) if value.get().len() <= MAX_VALUE => {
                serde_json::from_str(value.get()).ok()
            }
            _ => None,
        };
        if let Some(from) = step.from.filter(|_| step.op == "move") {
            set(&mut named, &from, Some(Value::Null));
        }
        set(&mut named, &step.path, value);
    }
    Some(named)
}

fn set(mut named: &mut Value, pointer: &str, mut value: Option<Value>) {
    for (depth, name) in pointer.split('/').skip(1).enumerate() {
        let is_index = name == "-" || name.parse::<usize>().is_ok();
        if is_index || depth == MAX_DEPTH || !named.is_object() {
            value = None;
            break;
        }
        named = &mut named[name.replace("~1", "/").replace("~0", "~")];
        if named.is_null() {
            *named = Map::new().into();
        }
    }
    *named = value.unwrap_or_else(|| "\0unknown".into());
    if named.is_object() {
        named["$patch"] = "replace".into();
    }
}
