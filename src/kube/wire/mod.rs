//! Pure readers and writers of what crosses the wire. They depend on nothing else in the crate,
//! so the fuzz targets compile this folder on its own.

pub mod json;
pub mod json_patch;
pub mod marker;
pub mod media_type;
mod meta;
pub mod object;
pub mod path;
pub mod protobuf;
pub mod selector;
pub mod status;
#[cfg(test)]
mod tests;
pub mod watch;
