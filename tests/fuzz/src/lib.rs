//! The parsers, compiled from their source so that the product's library need not export them.

#[path = "../../../src/kube/wire/mod.rs"]
pub mod wire;
