//! The commands that read a cluster and its sidecars.

pub mod check;
pub mod cluster;
pub mod report;
pub mod status;
