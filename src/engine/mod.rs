//! The merge, the decision and the fence. It is pure: it has no I/O, clock or metrics.

pub mod decision;
pub mod merge;
