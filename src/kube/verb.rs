//! What a request does, in the API server's own words.

use http::Method;

use super::wire::path::{Query, Target};

/// The verb of a request. Its name is the value of the metrics' label `verb`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    Patch,
    Delete,
    Other,
}

impl Verb {
    /// `target` is None for a path that names no resource.
    pub fn of(method: &Method, target: Option<&Target>, query: Query) -> Self {
        match (method.as_str(), target) {
            ("GET", Some(target)) if target.watch_path => Self::Watch,
            ("GET", Some(target)) if target.name.is_empty() => match query.flag("watch") {
                Some(true) => Self::Watch,
                _ => Self::List,
            },
            ("GET" | "HEAD", _) => Self::Get,
            ("POST", _) => Self::Create,
            ("PUT", _) => Self::Update,
            ("PATCH", _) => Self::Patch,
            ("DELETE", _) => Self::Delete,
            _ => Self::Other,
        }
    }

    /// Whether it is an update or a patch.
    pub fn edits(self) -> bool {
        matches!(self, Self::Update | Self::Patch)
    }
}
