//! The pure decision: three versions as JSON and a strategy in, a retry and an answer or an objection out.
//!
//! Nothing here waits, so parsed JSON, which is many times its text, lives only as long as one call.

mod answer;
mod meaning;
mod parse;
mod retry;
mod stand_ins;
#[cfg(test)]
mod tests;
mod versions;

pub use answer::{Draft, Source};
pub use parse::Unreadable;
pub use retry::{Decision, Explanation, Retry, decide, expected, overwrite};
pub use versions::{Form, Versions, step};
