//! The version that the caller read before it wrote.

use bytes::Bytes;

/// Base, in the encodings that a rescue needs.
#[derive(Clone)]
pub struct Base {
    pub json: Bytes,
    /// Present only if a protobuf update is compared with it, or a protobuf answer is built from it.
    pub protobuf: Option<Bytes>,
}
