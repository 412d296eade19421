//! The pure decision: three versions as JSON and a strategy in, a retry and an answer or an objection out.
//!
//! Nothing here waits, so only one decision at a time holds parsed JSON, which is many times its text.

mod answer;
mod long_lists;
mod parse;
mod retry;
#[cfg(test)]
mod tests;
mod versions;

pub use answer::{Draft, Source};
pub use parse::Unreadable;
pub use retry::{Decision, Explanation, Retry, decide, expected, overwrite};
pub use versions::{Form, Versions};
