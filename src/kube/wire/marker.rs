//! The marker in a rescue's answer. It stands in `metadata.selfLink`, which clients keep and the
//! API server never stores.

use serde_json::{Value, json, value::RawValue};

use super::{
    json,
    json_patch::{self, Operation},
    path::Query,
};

const TOKEN: &str = "restatus";
const VERSION: &str = "resourceVersion";
/// Every marker has this in it.
const SIGN: &[u8] = b"?restatus=";
/// JSON can spell any character as an escape of this length, as Gson does with `=`.
const ESCAPE: usize = r"\u003d".len();

/// What a marker says.
#[derive(Debug, PartialEq)]
pub struct Marker {
    /// The name under which a hidden answer is remembered, or that of the fence behind a true one.
    pub token: u128,
    /// The version that the answer carries.
    pub resource_version: String,
}

impl Marker {
    /// None for any other link.
    pub fn parse(self_link: &str) -> Option<Self> {
        let query = Query(self_link.split_once('?')?.1);
        Some(Self {
            token: u128::from_str_radix(&query.get(TOKEN)?, 16).ok()?,
            resource_version: query.get(VERSION)?.into_owned(),
        })
    }

    /// A link that still leads to the object, should a client follow it.
    pub fn self_link(&self, object_path: &str) -> String {
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair(TOKEN, &format!("{:032x}", self.token))
            .append_pair(VERSION, &self.resource_version)
            .finish();
        format!("{object_path}?{query}")
    }
}

/// Looks for a marker in a body that comes in pieces.
#[derive(Default)]
pub struct MarkerFinder {
    /// The end of what came before, where a marker may have begun.
    tail: Vec<u8>,
}

impl MarkerFinder {
    /// Whether a marker shows in this piece.
    pub fn feed(&mut self, piece: &[u8]) -> bool {
        self.tail.extend_from_slice(piece);
        let is_found = has_sign(&self.tail);
        self.tail = self.tail[self.tail.len().saturating_sub(SIGN.len() * ESCAPE)..].into();
        is_found
    }
}

/// Whether a JSON text has [`SIGN`] in it, in any spelling.
fn has_sign(text: &[u8]) -> bool {
    fn after<'a>(text: &'a [u8], &wanted: &u8) -> Option<&'a [u8]> {
        text.strip_prefix(&[wanted]).or_else(|| {
            let (digits, rest) = text.strip_prefix(br"\u00")?.split_at_checked(2)?;
            let code = u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()?;
            (code == wanted).then_some(rest)
        })
    }
    memchr::memchr2_iter(SIGN[0], b'\\', text)
        .any(|at| SIGN.iter().try_fold(&text[at..], after).is_some())
}

/// The patch with a lock on its marker's version, if it sets a marker and no resourceVersion.
///
/// A client that takes the difference across a write, as controller-runtime's `MergeFrom` can, finds
/// the new resourceVersion in it, and so sends a locked patch. Across a rescue it finds only the
/// marker. Without the lock, that patch could undo what the rescue stepped over.
pub fn with_lock(patch: &[u8]) -> Option<Vec<u8>> {
    has_sign(patch).then_some(())?;
    let Some(object) = json::members(patch) else {
        return operations_with_lock(patch);
    };
    let metadata = json::members(object.get("metadata")?.get().as_bytes())?;
    let marker =
        Marker::parse(&serde_json::from_str::<String>(metadata.get("selfLink")?.get()).ok()?)?;
    // A computed difference never has the name. A patch that has it is a whole object, and is meant
    // to be unlocked.
    let needs_lock = !metadata.contains_key(VERSION) && !metadata.contains_key("name");
    needs_lock.then(|| json::with_metadata(patch, VERSION, &marker.resource_version))?
}

/// The same for a JSON patch, which is a list of operations.
fn operations_with_lock(patch: &[u8]) -> Option<Vec<u8>> {
    let mut operations: Vec<&RawValue> = json_patch::operations(patch)?;
    let mut found = None;
    for (at, operation) in operations.iter().enumerate() {
        let Operation { path, value, .. } = serde_json::from_str(operation.get()).ok()?;
        match path.as_str() {
            json_patch::VERSION => return None,
            "/metadata/selfLink" => {
                found = Some((at, serde_json::from_str::<String>(value?.get()).ok()?))
            }
            _ => {}
        }
    }
    let (at, link) = found?;
    let lock: Value = json!({"op": "replace", "path": json_patch::VERSION, "value": Marker::parse(&link)?.resource_version});
    let lock = serde_json::value::to_raw_value(&lock).ok()?;
    operations[at] = &lock;
    serde_json::to_vec(&operations).ok()
}
