//! From the records of one or more proxies to evidence and advice. Pure.

mod advice;
mod evidence;
mod fleet;
mod replicas;
mod setting;
mod summary;
#[cfg(test)]
mod tests;
mod text;

pub use fleet::Fleet;
pub use summary::Report;
