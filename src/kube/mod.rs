//! Kubernetes' formats, and the way to an API server.

pub mod kubeconfig;
pub mod upstream;
pub mod verb;
pub mod wire;
pub mod yaml;
