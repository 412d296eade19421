//! The CA and the token by which the controller and the proxy know each other, and the files that
//! hold them.

mod certificates;
pub mod files;
mod pod_tokens;
pub mod publish;
mod state;
mod token;

pub use pod_tokens::PodTokens;
pub use state::Identity;
pub use token::Token;
