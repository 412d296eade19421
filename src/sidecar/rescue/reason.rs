//! Why a 409 goes back to the caller, in the one word that the header, the log and the metrics all use.

use http::StatusCode;
use strum::IntoStaticStr;

use crate::base::body::Overflow;
use crate::engine::{
    decision::Unreadable,
    merge::{Clash, Objection},
};

/// Why a conflict was not rescued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    Observe,
    /// `--rescue` does not name this class of request.
    NotEnabled,
    #[strum(transparent)]
    Clash(Clash),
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

/// A reason, and what the log can say beside it.
#[derive(Clone, Debug)]
pub struct Declined {
    pub reason: Reason,
    /// Where the versions clash.
    pub paths: Vec<String>,
    /// What the API server answered to the read or the retry that ended the rescue.
    pub code: Option<StatusCode>,
}

impl From<Reason> for Declined {
    fn from(reason: Reason) -> Self {
        Self {
            reason,
            paths: Vec::new(),
            code: None,
        }
    }
}

impl From<Objection> for Declined {
    fn from(objection: Objection) -> Self {
        Self {
            paths: objection.paths,
            ..Reason::Clash(objection.clash).into()
        }
    }
}

impl From<StatusCode> for Declined {
    fn from(code: StatusCode) -> Self {
        let reason = match code.as_u16() {
            401 | 403 => Reason::Forbidden,
            404 => Reason::Gone,
            429 => Reason::Overloaded,
            300..500 => Reason::Rejected,
            _ => Reason::Upstream,
        };
        Self {
            code: Some(code),
            ..reason.into()
        }
    }
}

impl From<Overflow> for Declined {
    fn from(overflow: Overflow) -> Self {
        match overflow {
            Overflow::TooLarge => Reason::TooLarge.into(),
            Overflow::NoMemory => Reason::Overloaded.into(),
        }
    }
}

impl From<Unreadable> for Declined {
    fn from(unreadable: Unreadable) -> Self {
        match unreadable {
            Unreadable::TooLarge => Reason::TooLarge.into(),
            Unreadable::Malformed => Reason::Encoding.into(),
        }
    }
}
