//! `restatus.dev/kubeconfigs`: mounted kubeconfig files that are made to lead through the sidecar.
//!
//! The original mount moves to a folder of ours, in the sidecar and in the controller. The sidecar
//! publishes a copy of that folder, made of symlinks but for the file, and the controller gets the
//! copy at the original path.

use serde_json::Value;

use super::{
    layout::{BINARY, Layout, read_only},
    pod::{self, Container, items, text},
};

/// The folder in which the sidecar publishes its copies.
pub(super) const PUBLISHED: &str = "kubeconfigs";

/// The mount that gives a container one of the named files.
#[derive(Clone, PartialEq)]
pub(super) struct Mounted<'a> {
    volume: &'a str,
    sub_path: &'a str,
    mount_path: &'a str,
    file_name: String,
    /// The file itself is mounted, not its folder.
    is_file: bool,
    /// Files of one mount share a number.
    number: usize,
}

impl Mounted<'_> {
    /// Where the sidecar reads the original.
    pub fn original(&self, layout: &Layout) -> String {
        format!("{}/{}", layout.originals_dir(self.number), self.file_name)
    }

    fn moved_path(&self, layout: &Layout) -> String {
        match self.is_file {
            true => self.original(layout),
            false => layout.originals_dir(self.number),
        }
    }
}

/// Finds the mount of each named file. The error completes a sentence that starts with the container.
pub(super) fn find<'a>(
    pod: &Value,
    container: Container<'a>,
    paths: &[String],
) -> Result<Vec<Mounted<'a>>, String> {
    let mount_at = |path: &str| {
        let mut mounts = items(&container.value["volumeMounts"]).iter();
        mounts
            .find(|it| pod::same_path(text(&it["mountPath"]), path) && it["subPathExpr"].is_null())
    };
    let mut found: Vec<Mounted> = Vec::new();
    for path in paths {
        let problem = |what: &str| format!("{what} {path:?}, which restatus.dev/kubeconfigs names");
        let (folder, file_name) = path.rsplit_once('/').unwrap_or_default();
        let mount = (mount_at(path).or_else(|| mount_at(folder)))
            .ok_or_else(|| problem("mounts neither the file nor the folder of"))?;
        let [volume, sub_path, mount_path] =
            ["name", "subPath", "mountPath"].map(|it| text(&mount[it]));
        let source = pod::named(&pod["spec"]["volumes"], volume).unwrap_or(&Value::Null);
        let is_file = pod::same_path(mount_path, path);
        if is_file && sub_path.is_empty() && !source["hostPath"].is_object() {
            return Err(problem("has a folder, not a file, at"));
        }
        if !pod::is_readable(pod, source) {
            return Err(problem(
                "needs an fsGroup or a wider mode for the sidecar to read",
            ));
        }
        if !is_file && has_mount_below(container, mount_path) {
            return Err(problem("has another mount inside the folder of"));
        }
        let shared = found.iter().find(|other| other.mount_path == mount_path);
        found.push(Mounted {
            volume,
            sub_path,
            mount_path,
            file_name: file_name.into(),
            is_file,
            number: shared.map_or(found.len(), |other| other.number),
        });
    }
    Ok(found)
}

/// Whether something is mounted inside the folder. A runtime could not make that mount point in our
/// read-only copy.
fn has_mount_below(container: Container, folder: &str) -> bool {
    items(&container.value["volumeMounts"]).iter().any(|mount| {
        let path = text(&mount["mountPath"]);
        pod::canonical(path).starts_with(pod::canonical(folder)) && !pod::same_path(path, folder)
    })
}

/// One entry for each mount.
fn distinct<'b, 'a>(files: &'b [Mounted<'a>]) -> impl Iterator<Item = &'b Mounted<'a>> {
    let firsts = files.iter().enumerate();
    firsts.filter_map(|(index, file)| (index == file.number).then_some(file))
}

fn moved(files: &[Mounted], layout: &Layout) -> Vec<Value> {
    distinct(files)
        .map(|file| read_only(file.volume, file.sub_path, &file.moved_path(layout)))
        .collect()
}

/// The controller's new mounts.
pub(super) fn overlays(files: &[Mounted], layout: &Layout) -> Vec<Value> {
    let mut mounts = moved(files, layout);
    mounts.extend(distinct(files).map(|file| {
        let published = format!("{PUBLISHED}{}", file.moved_path(layout));
        layout.overlay(&published, file.mount_path)
    }));
    mounts
}

/// The sidecar's mounts. A kubeconfig may name a token or a CA by its absolute path, so the
/// sidecar also gets the controller's credential volumes where the controller has them.
pub(super) fn sidecar_mounts(
    pod: &Value,
    container: Container,
    files: &[Mounted],
    layout: &Layout,
) -> Vec<Value> {
    if files.is_empty() {
        return Vec::new();
    }
    let mut mounts = moved(files, layout);
    for mount in items(&container.value["volumeMounts"]) {
        let [name, sub_path, path] = ["name", "subPath", "mountPath"].map(|it| text(&mount[it]));
        let volume = pod::named(&pod["spec"]["volumes"], name).unwrap_or(&Value::Null);
        let holds_credentials = ["secret", "configMap", "projected", "csi"]
            .iter()
            .any(|kind| volume[kind].is_object())
            || files.iter().any(|file| file.volume == name);
        let hides_binary = pod::canonical(path).starts_with(BINARY);
        if holds_credentials && !hides_binary && mount["subPathExpr"].is_null() {
            mounts.push(read_only(name, sub_path, path));
        }
    }
    mounts
}
