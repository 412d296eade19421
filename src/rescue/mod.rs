//! What happens after a 409: the reads, the decision, the retries and the answer.

mod answer;
mod attempts;
mod base;
mod conflict;
mod copies;
mod judge;
mod ours;
mod own_writes;
mod reads;
mod reason;
mod record;
mod versions;

pub use attempts::{Learned, Outcome, Rescuer, Unconfirmed, await_explanations};
pub use conflict::{Conflict, Lock};
pub use own_writes::Start;
pub use reason::{Declined, Reason};
pub use record::Record;
