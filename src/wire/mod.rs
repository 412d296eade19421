//! Pure readers and writers of what crosses the wire.

pub mod status;
