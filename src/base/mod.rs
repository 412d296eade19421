//! What any server needs: bodies, memory, connections and logs.

pub mod body;
pub mod hash;
pub mod logs;
pub mod memory;
pub mod messages;
pub mod pki;
pub mod serve;
pub mod worker;
