//! The parsers, compiled from their source so that the product's library need not export them.

#[path = "../../../src/kube/wire/mod.rs"]
pub mod wire;

/// The parsers name each other by the path that they have in the product.
mod kube {
    pub use crate::wire;
}
