//! The types that the merge shares with its callers: strategies, own writes, objections and causes.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

/// Which conflicts may be merged, from the mildest to the strongest.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case", parse_err_ty = String, parse_err_fn = unknown_strategy)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    Observe,
    Strict,
    Safe,
    Disjoint,
    Merge,
    Overwrite,
}

impl Strategy {
    /// The strategies that rescue anything, mildest first.
    pub const RESCUING: [Self; 5] = [
        Self::Strict,
        Self::Safe,
        Self::Disjoint,
        Self::Merge,
        Self::Overwrite,
    ];

    /// Whether it never undoes an acknowledged write.
    pub fn is_lossless(self) -> bool {
        self <= Self::Disjoint
    }
}

fn unknown_strategy(text: &str) -> String {
    format!(
        "unknown strategy {text:?}: expected observe, strict, safe, disjoint, merge or overwrite"
    )
}

/// What the caller itself wrote after base, which its copy may lack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OwnWrite {
    None,
    /// It wrote the object, but not the status that this request writes.
    Elsewhere,
    /// It wrote what this request writes, and no other write touched what it changed then or changes now.
    Unseen,
    /// It wrote, and another write touched what it changed then or changes now. Ours may rest on
    /// the caller's earlier write, which has since been taken back. This also stands for any doubt.
    Contested,
}

/// The way in which ours and theirs do not fit together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Clash {
    StatusChanged,
    GenerationChanged,
    ObjectChanged,
    StateChanged,
    Collision,
    Superseded,
    OwnWriteUnseen,
    Deleting,
    Finalizer,
    Lock,
    /// The caller has not seen a change, and would undo it or go on without it for too long.
    UnseenChange,
}

/// Why a strategy does not merge a conflict, and the paths that made it so.
#[derive(Clone, Debug, PartialEq)]
pub struct Objection {
    pub clash: Clash,
    pub paths: Vec<String>,
}

impl Clash {
    /// Objects if `applies`.
    pub fn when(self, applies: bool) -> Result<(), Objection> {
        match applies {
            true => Err(Objection {
                clash: self,
                paths: Vec::new(),
            }),
            false => Ok(()),
        }
    }

    /// Objects if `applies` and there are such paths.
    pub(super) fn at(self, applies: bool, paths: &[String]) -> Result<(), Objection> {
        match applies && !paths.is_empty() {
            true => Err(Objection {
                clash: self,
                paths: paths.to_vec(),
            }),
            false => Ok(()),
        }
    }
}

/// What made the caller's copy stale.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    IntoStaticStr,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    OwnWrite,
    Spec,
    Metadata,
    Status,
    #[default]
    Unknown,
}
