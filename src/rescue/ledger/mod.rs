//! What restatus remembers of past writes. It is bounded, and a restart forgets it.

mod guards;
mod own_writes;

pub use guards::{GUARD_LIFE, Guard};
pub use own_writes::{History, Ticket, Wrote};

#[derive(Default)]
pub struct Ledger {
    pub own_writes: own_writes::OwnWrites,
    pub guards: guards::Guards,
}
