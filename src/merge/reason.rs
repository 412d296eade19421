//! The words in which a conflict's end is told: in the header, the logs, the metrics and the report.

use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// Why a 409 went back to the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Observe,
    StatusChanged,
    GenerationChanged,
    StateChanged,
    Collision,
    Superseded,
    OwnWriteUnseen,
    Recreated,
    Gone,
    NoBase,
    Forbidden,
    Encoding,
    TooLarge,
    Rejected,
    Exhausted,
    Overloaded,
    Upstream,
}

/// What made the caller's copy stale.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, Serialize, Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    OwnWrite,
    Spec,
    Metadata,
    Status,
    Unknown,
}
