//! The proxy that runs beside a controller.

pub mod cache_wait;
pub mod echo;
pub mod identity;
pub mod journal;
pub mod own_writes;
pub mod proxy;
pub mod rescue;
pub mod write;
