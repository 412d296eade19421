//! What happens after a 409: the reads, the decision, the retries, the answer and its fence.

mod attempts;
mod base;
mod callers;
mod capacity;
mod conflict;
mod fences;
mod hidden;
mod judge;
mod ours;
mod reads;
mod reason;
mod record;
mod remembered;
mod versions;

pub use attempts::{Learned, RescueEnd, Rescuer, Unconfirmed};
pub use capacity::Capacity;
pub use conflict::{Conflict, Lock};
pub use fences::{Check, Passage};
pub use reason::{Declined, Reason};
pub use record::Record;
