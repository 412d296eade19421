//! What the three products agree on: the policy, the admin port and its pages, and the metrics.

pub mod admin;
pub mod labels;
pub mod metrics;
pub mod page;
pub mod patterns;
pub mod policy;
pub mod tuning;
pub mod unmatched;
