//! Why a pod is left without the sidecar. It then starts as it would have without restatus.

use std::fmt;

use serde_json::Value;
use strum::{IntoStaticStr, VariantArray};

use super::{
    pod::{self, items, text},
    settings::Settings,
    sidecar::Layout,
};

#[derive(Clone, Copy, Debug, PartialEq, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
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

impl Reason {
    pub fn label(self) -> &'static str {
        self.into()
    }

    pub fn because(self, detail: impl AsRef<str>) -> Skip {
        Skip {
            reason: self,
            detail: shorten(detail.as_ref()),
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct Skip {
    pub reason: Reason,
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

pub(super) fn check_platform(pod: &Value) -> Result<(), Skip> {
    const OS: &str = "kubernetes.io/os";
    let spec = &pod["spec"];
    let required =
        &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let terms = items(&required["nodeSelectorTerms"]);
    let wants_windows = |term: &Value| {
        items(&term["matchExpressions"]).iter().any(|it| {
            it["key"] == OS && it["operator"] == "In" && items(&it["values"]) == ["windows"]
        })
    };
    if spec["os"]["name"] == "windows"
        || spec["nodeSelector"][OS] == "windows"
        || (!terms.is_empty() && terms.iter().all(wants_windows))
    {
        return Err(Reason::Windows.because("the sidecar runs on Linux only"));
    }
    if spec["hostNetwork"] == true {
        return Err(Reason::HostNetwork.because("the proxy's port would be open to the whole node"));
    }
    Ok(())
}

pub(super) fn check_ports(pod: &Value, settings: &Settings) -> Result<(), Skip> {
    for container in pod::containers(pod) {
        let declared = items(&container.value["ports"]).iter();
        let tcp = declared.filter(|port| matches!(text(&port["protocol"]), "" | "TCP"));
        for port in tcp.filter_map(|port| u16::try_from(port["containerPort"].as_u64()?).ok()) {
            let key = match port {
                _ if port == settings.admin_port => "admin-port",
                _ if settings.proxy_ports().contains(&port) => "port",
                _ => continue,
            };
            return Err(Reason::PortClash.because(format!(
                "container {:?} uses port {port}; set restatus.dev/{key} to another",
                container.name()
            )));
        }
    }
    Ok(())
}

pub(super) fn check_names(pod: &Value, layout: &Layout) -> Result<(), Skip> {
    let clash = |what: String| {
        Err(Reason::NameClash.because(format!(
            "the pod has {what} already; set restatus.dev/name to another name"
        )))
    };
    for volume in layout.volume_names() {
        if pod::named(&pod["spec"]["volumes"], &volume).is_some() {
            return clash(format!("a volume {volume:?}"));
        }
    }
    for container in pod::containers(pod) {
        if container.name() == layout.name {
            return clash(format!("a container {:?}", layout.name));
        }
        for mount in items(&container.value["volumeMounts"]) {
            let path = text(&mount["mountPath"]);
            if layout.has_path(path) {
                return clash(format!("a mount at {path:?}"));
            }
        }
    }
    Ok(())
}
