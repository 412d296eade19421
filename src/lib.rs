//! A sidecar that resolves Kubernetes status-write conflicts for unmodified controllers.
//!
//! The command line is the interface; this library offers only its entry point.

mod admin;
mod body;
mod cache_wait;
mod check;
mod cli;
mod cluster;
mod decision;
mod echo;
mod encoding;
mod hash;
mod identity;
mod inject;
mod kubeconfig;
mod memory;
mod merge;
mod pki;
mod policy;
mod proxy;
mod report;
mod rescue;
mod serve;
mod status;
mod telemetry;
mod tuning;
mod upstream;
mod webhook;
mod wire;
mod worker;
mod write;
mod yaml;

pub use cli::main;
