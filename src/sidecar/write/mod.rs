//! A write on its way to the API server, and the record of what each caller has written.

mod ledger;
mod loops;
mod reply;
mod request;
mod sender;

pub use ledger::{History, LATE_WRITES, Writes};
pub use reply::Reply;
pub use request::Write;
pub use sender::{Buffering, Sender};
