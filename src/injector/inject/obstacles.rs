//! What in a pod rules the sidecar out.

use serde_json::Value;

use super::{
    layout::Layout,
    pod::{self, items, text},
    settings::Settings,
    skip::{Skip, SkipReason},
};

/// Makes sure that each place that an injection edits has the type that Kubernetes gives it.
pub(super) fn check_shape(pod: &Value) -> Result<(), Skip> {
    let expect = |holds: bool, place: &str, wanted: &str| match holds {
        true => Ok(()),
        false => Err(SkipReason::Malformed.because(format!("{place} must be {wanted}"))),
    };
    let is_map = |value: &Value| value.is_null() || value.is_object();
    let named_list = |list: &Value, place: String| {
        let all_named = items(list).iter().all(|entry| entry["name"].is_string());
        let holds = list.is_null() || (list.is_array() && all_named);
        expect(holds, &place, "a list whose entries have a name")
    };

    expect(is_map(&pod["metadata"]), "metadata", "a map")?;
    for map in ["labels", "annotations"] {
        expect(is_map(&pod["metadata"][map]), map, "a map")?;
    }
    for list in ["containers", "initContainers", "volumes"] {
        named_list(&pod["spec"][list], format!("spec.{list}"))?;
    }
    let secrets = &pod["spec"]["imagePullSecrets"];
    let is_list = secrets.is_null() || secrets.is_array();
    expect(is_list, "spec.imagePullSecrets", "a list")?;
    let has_container = !items(&pod["spec"]["containers"]).is_empty();
    expect(has_container, "spec.containers", "a list of one or more")?;
    for container in pod::containers(pod) {
        for list in ["env", "volumeMounts"] {
            let place = format!("{list} of container {:?}", container.name());
            named_list(&container.value[list], place)?;
        }
    }
    Ok(())
}

/// Refuses a pod on Windows or on the host network.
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
        return Err(SkipReason::Windows.because("the sidecar runs on Linux only"));
    }
    if spec["hostNetwork"] == true {
        return Err(
            SkipReason::HostNetwork.because("the proxy's port would be open to the whole node")
        );
    }
    Ok(())
}

/// Refuses a pod that declares one of the sidecar's ports.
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
            return Err(SkipReason::PortClash.because(format!(
                "container {:?} uses port {port}; set restatus.dev/{key} to another",
                container.name()
            )));
        }
    }
    Ok(())
}

/// Refuses a pod that uses the sidecar's name, one of its volumes' names, or its folder.
pub(super) fn check_names(pod: &Value, layout: &Layout) -> Result<(), Skip> {
    let clash = |what: String| {
        Err(SkipReason::NameClash.because(format!(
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
