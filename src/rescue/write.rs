use http::{
    HeaderMap, HeaderName, Method,
    header::{CONTENT_TYPE, USER_AGENT},
};

use crate::{
    merge::{Strategy, hash},
    telemetry::labels::ResourceLabels,
    upstream::Head,
    wire::{object::Encoding, path::Target},
};

/// A request that changes an object or its status.
pub struct Write {
    pub head: Head,
    pub target: Target,
    pub verb: &'static str,
    pub dry_run: bool,
    pub strategy: Strategy,
}

impl Write {
    pub(super) fn is_status_write(&self) -> bool {
        self.target.is_status() && matches!(self.head.method, Method::PUT | Method::PATCH)
    }

    pub(super) fn encoding(&self) -> Option<Encoding> {
        Encoding::of(text(&self.head.headers, CONTENT_TYPE))
    }

    pub(super) fn labels(&self, exists: bool) -> ResourceLabels {
        ResourceLabels::of(&self.target.kind.group, &self.target.kind.resource, exists)
    }

    /// The ledger's key. A PATCH carries no UID, and the name serves as well: all that the ledger
    /// holds is tied to resourceVersions, which a re-created object does not repeat.
    pub(super) fn object(&self) -> u64 {
        hash((&self.target.kind, &self.target.namespace, &self.target.name))
    }

    pub(super) fn object_and_caller(&self) -> u64 {
        hash((self.object(), self.head.headers.get(USER_AGENT)))
    }

    /// For people: `deployments.apps default/web`.
    pub(super) fn describe(&self) -> String {
        let Target {
            kind,
            namespace,
            name,
            ..
        } = &self.target;
        let unless_empty = |before: &str, text: &str, after: &str| {
            if text.is_empty() {
                String::new()
            } else {
                format!("{before}{text:.253}{after}")
            }
        };
        let (prefix, group) = (
            unless_empty("", &kind.prefix, " "),
            unless_empty(".", &kind.group, ""),
        );
        format!(
            "{prefix}{:.253}{group} {}{name:.253}",
            kind.resource,
            unless_empty("", namespace, "/")
        )
    }
}

/// A header's first value; empty if there is none.
pub fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    headers
        .get(name)
        .map_or("", |value| value.to_str().unwrap_or("\u{fffd}"))
}
