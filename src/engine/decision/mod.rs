//! The pure decision: three versions as JSON and a strategy in, a retry and an answer or an objection out.
//! The fence, which judges the writes that follow a true answer, is here too.
//!
//! Nothing here waits, so parsed JSON, which is many times its text, lives only as long as one call.

mod answer;
mod fence;
mod meaning;
mod parse;
mod retry;
mod stand_ins;
#[cfg(test)]
mod tests;
mod unseen;
mod versions;

pub use answer::{Draft, Side};
pub use fence::{Edit, Fence, Provenance, Traits};
pub use parse::Unreadable;
pub use retry::{Answer, Decision, Explanation, Retry, decide, expected, overwrite};
pub use unseen::Parts;
pub use versions::{step, trail};
