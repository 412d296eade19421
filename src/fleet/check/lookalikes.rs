//! Guesses which of a pod's files are kubeconfigs that lead past the sidecar.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::injector::inject::pod::{self, items, text};

/// Paths that may hold a kubeconfig, by their name or their volume's, and that are not ours.
pub(super) fn kubeconfig_lookalikes(pod: &Value) -> BTreeSet<&str> {
    let looks_so = |text: &str| {
        let text = text.to_lowercase().replace(['-', '_'], "");
        text.contains("kubeconfig") || text.contains("/.kube")
    };
    let Some(sidecar) = pod::sidecar(pod) else {
        return BTreeSet::new();
    };
    let is_ours = |mount: &Value| {
        pod::named(&sidecar.value["volumeMounts"], text(&mount["name"])).is_some_and(|it| {
            it["readOnly"] != true || text(&it["mountPath"]).contains("/originals/")
        })
    };

    let mut paths = BTreeSet::new();
    for container in pod::containers(pod).filter(|it| it.name() != sidecar.name()) {
        let variable =
            pod::named(&container.value["env"], "KUBECONFIG").map(|it| text(&it["value"]));
        let words: Vec<_> = container
            .words()
            .flat_map(|word| word.split([' ', '=']))
            .collect();
        let flagged = words
            .windows(2)
            .filter(|pair| looks_so(pair[0]))
            .map(|pair| pair[1]);
        let named: Vec<_> = flagged.chain(variable).collect();
        for mount in items(&container.value["volumeMounts"])
            .iter()
            .filter(|it| !is_ours(it))
        {
            let path = text(&mount["mountPath"]);
            let volume = pod::named(&pod["spec"]["volumes"], text(&mount["name"]));
            match named
                .iter()
                .find(|file| std::path::Path::new(file).starts_with(path))
            {
                Some(file) => paths.insert(*file),
                None => {
                    (looks_so(path) || volume.is_some_and(|it| looks_so(&it.to_string())))
                        && paths.insert(path)
                }
            };
        }
    }
    paths
}
