//! Takes the sidecar out of a pod again, by what an injection leaves to be seen.

use serde_json::Value;

use super::{
    env,
    keys::INJECTED_LABEL,
    kubeconfigs,
    layout::{Layout, read_only},
    pod::{self, Container, items, named, text},
    token,
};

/// The pod without its sidecar. None if it has none, or one that was wired by hand.
pub(super) fn without_sidecar(pod: &Value) -> Option<Value> {
    let sidecar =
        pod::sidecar(pod).filter(|_| pod["metadata"]["labels"][INJECTED_LABEL] == "true")?;
    let (layout, position) = (Layout::new(sidecar.name()), sidecar.init_index()?);
    let mut words = sidecar.words();
    let token_dir = words.find_map(|word| word.strip_prefix("--service-account-dir="))?;

    let mut plain = pod.clone();
    for container in pod::containers(pod).filter(|it| it.name() != sidecar.name()) {
        if named(&container.value["volumeMounts"], &layout.published_volume()).is_some() {
            let restored = plain.pointer_mut(&container.pointer())?;
            set_list(
                restored,
                "volumeMounts",
                mounts(container, &layout, token_dir),
            );
            set_list(restored, "env", variables(container, sidecar, &layout));
        }
    }
    let (mut first, mut volumes) = (
        items(&plain["spec"]["initContainers"]).to_vec(),
        items(&pod["spec"]["volumes"]).to_vec(),
    );
    first.remove(position);
    volumes.retain(|volume| {
        !layout
            .volume_names()
            .iter()
            .any(|ours| volume["name"] == *ours)
    });
    set_list(&mut plain["spec"], "initContainers", first);
    set_list(&mut plain["spec"], "volumes", volumes);
    remove_metadata(&mut plain, "labels", INJECTED_LABEL);
    Some(plain)
}

/// The container's original mounts. One that ours replaced is rebuilt from its copy in the
/// sidecar's folder.
fn mounts(container: Container, layout: &Layout, token_dir: &str) -> Vec<Value> {
    let all = items(&container.value["volumeMounts"]);
    let original = |mount: &Value| {
        let [path, part] = ["mountPath", "subPath"].map(|it| text(&mount[it]));
        if layout.has_path(path) {
            return None;
        } else if mount["name"] != layout.published_volume() {
            return Some(mount.clone());
        }
        let moved_to = part
            .strip_prefix(kubeconfigs::PUBLISHED)
            .unwrap_or(token_dir);
        let moved = all.iter().find(|it| it["mountPath"] == moved_to)?;
        (moved["name"] != layout.token_volume())
            .then(|| read_only(text(&moved["name"]), text(&moved["subPath"]), path))
    };
    all.iter().filter_map(original).collect()
}

/// The container's original variables. If it had an API address of its own, the sidecar has that now.
fn variables(container: Container, sidecar: Container, layout: &Layout) -> Vec<Value> {
    let all = &container.value["env"];
    let mut words = sidecar.words();
    let address = words.find_map(|word| word.strip_prefix("--listen=")?.rsplit_once(':'));
    let ours = env::address(address.map_or("", |(_, port)| port));
    let mut mounts = items(&container.value["volumeMounts"]).iter();
    let is_in_cluster = mounts
        .any(|it| it["name"] == layout.published_volume() && it["subPath"] == token::PUBLISHED);
    let original = |entry: &Value| {
        let (name, value) = (text(&entry["name"]), text(&entry["value"]));
        if is_in_cluster && ours.contains(&(name, value)) {
            return named(&sidecar.value["env"], name).cloned();
        }
        (name != "KUBECONFIG" || value != layout.kubeconfig()).then(|| entry.clone())
    };
    items(all).iter().filter_map(original).collect()
}

/// Sets a list, or removes the field if the list is empty.
pub(super) fn set_list(object: &mut Value, field: &str, list: Vec<Value>) {
    let Some(object) = object.as_object_mut() else {
        return;
    };
    if list.is_empty() {
        object.shift_remove(field);
    } else {
        object.insert(field.into(), list.into());
    }
}

/// Removes a label or an annotation, and the maps that this leaves empty.
pub(super) fn remove_metadata(pod: &mut Value, map: &str, key: &str) -> Option<Value> {
    let metadata = pod.get_mut("metadata")?.as_object_mut()?;
    let entries = metadata.get_mut(map)?.as_object_mut()?;
    let removed = entries.shift_remove(key)?;
    if entries.is_empty() {
        metadata.shift_remove(map);
    }
    if metadata.is_empty() {
        pod.as_object_mut()?.shift_remove("metadata");
    }
    Some(removed)
}
