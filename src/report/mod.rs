//! From a proxy's record of conflicts to advice. Pure.

mod suggestions;
mod summary;
#[cfg(test)]
mod tests;
mod text;

pub use summary::Report;
