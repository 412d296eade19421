//! Who restatus is to the controller: its CA and token, and the files that lead there.

mod certificates;
mod files;
mod pod_tokens;
pub mod publish;
mod state;
mod token;

pub use pod_tokens::PodTokens;
pub use state::Identity;
pub use token::Token;
