//! YAML as kubectl reads it, and edits that leave the rest of its text alone.
//!
//! The parser is a port of libyaml, as kubectl's go-yaml is. A YAML 1.2 parser refuses some of what
//! those two accept, and no crate that edits YAML in place is built on libyaml.

mod edit;
mod emit;
mod scalar;
#[cfg(test)]
mod tests;
mod text;
mod tree;

pub use edit::rewrite;
pub use emit::document;
pub use text::{YamlError, decode, line_after, lines};
pub use tree::{Dialect, documents, is_parser_panic, read};
