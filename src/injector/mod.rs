//! Puts the sidecar into pods and manifests, and takes it out again.

pub mod inject;
pub mod webhook;
