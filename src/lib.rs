//! A sidecar that resolves Kubernetes status-write conflicts for unmodified controllers.
//!
//! The command line is the interface; this library offers only its entry point.

mod base;
mod cli;
mod engine;
mod fleet;
mod injector;
mod kube;
mod shared;
mod sidecar;

pub use cli::main;
