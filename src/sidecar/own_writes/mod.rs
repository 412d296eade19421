//! A caller's own writes: the one record of them, and which versions of an object they made.

mod authorship;
mod ledger;

pub use authorship::{Authorship, Seen, Start};
pub use ledger::{History, Ledger, Ticket, WriterKey};
