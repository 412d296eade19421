//! A write on its way to the API server.

mod reply;
mod request;
mod sender;

pub use reply::Reply;
pub use request::Write;
pub use sender::{Buffering, Sender};
