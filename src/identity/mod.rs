//! Who restatus is to the controller: its CA and token, and the files that lead there.

mod certificates;
mod files;
pub mod publish;
mod state;
mod token;

pub use state::Identity;
pub use token::Token;
