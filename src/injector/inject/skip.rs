//! Why a pod is left without the sidecar. It then starts as it would have without restatus.

use std::fmt;

use strum::{IntoStaticStr, VariantArray};

/// The kinds of obstacle. The annotation, the warning and the metric all use these names.
#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum SkipReason {
    HostNetwork,
    Windows,
    NoToken,
    NoRedirect,
    PortClash,
    NameClash,
    BadAnnotation,
    LimitRange,
    LookupFailed,
    Malformed,
}

impl SkipReason {
    /// Its name in the annotation and the metric.
    pub fn label(self) -> &'static str {
        self.into()
    }

    /// A skip for this reason, with a sentence for the user.
    pub fn because(self, detail: impl AsRef<str>) -> Skip {
        Skip {
            reason: self,
            detail: shorten(detail.as_ref()),
        }
    }
}

/// Why one pod gets no sidecar.
#[derive(Debug, PartialEq)]
pub struct Skip {
    pub reason: SkipReason,
    pub detail: String,
}

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason.label(), self.detail)
    }
}

/// One line of bounded length. The API server drops a warning that has control characters, and
/// refuses a pod whose annotations grow too large.
pub(super) fn shorten(message: &str) -> String {
    const MAX_CHARS: usize = 400;
    let printable = |c: char| if c.is_control() { ' ' } else { c };
    message.chars().take(MAX_CHARS).map(printable).collect()
}
