//! The three-way merge: parsed versions of an object in, merged members or an objection out.
//! It has no I/O, clock, metrics or flags. Null stands for an absent value throughout.

mod case;
mod compare;
mod comparison;
mod diff;
mod findings;
mod keyed;
mod list_keys;
mod managers;
mod metadata;
mod observations;
mod parts;
pub mod patch;
mod path;
mod places;
mod server_edits;
mod sides;
mod state;
mod status;
mod trail;
mod verdict;

pub use case::{Case, Facts, Form};
pub use compare::{entries, fingerprint, instant, same};
pub use comparison::Comparison;
pub use diff::Changes;
pub use managers::last_written;
pub use metadata::WRITABLE;
pub use observations::{conventional_key, is_read_by_name};
pub use parts::{Endpoint, generation, is_spec, same_content, same_spec, same_status};
pub use server_edits::with_edits;
pub use sides::Sides;
pub use trail::{Author, Step, Trail};
pub use verdict::{Cause, Clash, Objection, OwnWrite, Strategy};
