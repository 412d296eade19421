//! What happens after a 409: the reads, the decision, the retries, the answer and its fence.

mod attempts;
mod base;
mod callers;
mod conflict;
mod copies;
mod fences;
mod hidden;
mod judge;
mod ours;
mod own_writes;
mod reads;
mod reason;
mod record;
mod versions;

pub use attempts::{Learned, RescueEnd, Rescuer, Unconfirmed, await_explanations};
pub use conflict::{Conflict, Lock};
pub use fences::{Check, Fences, Passage, Store};
pub use own_writes::Start;
pub use reason::{Declined, Reason};
pub use record::Record;
