//! JSON objects taken apart one level deep, so that what needs no change is not parsed or rewritten.

use indexmap::IndexMap;
use serde_json::value::RawValue;

pub type Members<'a> = IndexMap<String, &'a RawValue>;

pub fn members(object: &[u8]) -> Option<Members<'_>> {
    serde_json::from_slice(object).ok()
}

/// The object with another `metadata.generation`, and every other byte as it was.
pub fn with_generation(object: &[u8], generation: i64) -> Option<Vec<u8>> {
    let metadata = members(object)?.get("metadata")?.get();
    let old = members(metadata.as_bytes())?.get("generation")?.get();
    // A raw value borrows from the text that it was read from.
    let start = old.as_ptr().addr().checked_sub(object.as_ptr().addr())?;
    Some(
        [
            object.get(..start)?,
            generation.to_string().as_bytes(),
            object.get(start + old.len()..)?,
        ]
        .concat(),
    )
}
