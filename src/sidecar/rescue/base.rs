//! The version that the caller read before it wrote.

use bytes::Bytes;

/// Base, in the encodings that a rescue needs.
#[derive(Clone)]
pub struct Base {
    pub json: Bytes,
    /// Present only if the caller was shown it so, or if a protobuf update or answer needs it.
    pub protobuf: Option<Bytes>,
}
