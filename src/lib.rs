//! A sidecar that resolves Kubernetes status-write conflicts for unmodified controllers.
//!
//! The command line is the interface; this library offers only its entry point.
#![allow(dead_code)]

mod admin;
mod check;
mod cli;
mod cluster;
mod inject;
mod merge;
mod serve;
mod telemetry;
mod webhook;
mod wire;

pub use cli::main;
