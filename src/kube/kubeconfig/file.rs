//! Reads a kubeconfig's file, and locates the files that it names.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    os::unix::fs::FileTypeExt,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use serde_json::Value;

/// Room for about 2,000 clusters, each with its certificates.
const MAX_FILE: u64 = 16 << 20;

const COMMAND: &str = "/user/exec/command";
const PATHS: [&str; 5] = [
    "/cluster/certificate-authority",
    "/user/client-certificate",
    "/user/client-key",
    "/user/tokenFile",
    COMMAND,
];

/// A kubeconfig, or a file that one names. The error names the file.
pub fn read_bounded(file: &Path) -> anyhow::Result<Vec<u8>> {
    let read = || {
        let mut content = Vec::new();
        let size = (File::open(file)?.take(MAX_FILE + 1)).read_to_end(&mut content)?;
        ensure!(size as u64 <= MAX_FILE, "it is over {} MiB", MAX_FILE >> 20);
        Ok(content)
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}

/// A pipe, as in `--kubeconfig <(command)`, gives its content only once, so that is kept for reloads.
#[derive(Clone, Default)]
pub struct Pipes(Arc<Mutex<BTreeMap<PathBuf, Vec<u8>>>>);

impl Pipes {
    /// As [`read_bounded`], for a file that may be a pipe.
    pub fn read(&self, file: &Path) -> anyhow::Result<Vec<u8>> {
        let mut pipes = self.0.lock();
        if let Some(content) = pipes.get(file) {
            return Ok(content.clone());
        }
        let is_pipe = file.metadata().is_ok_and(|it| it.file_type().is_fifo());
        let content = read_bounded(file)?;
        if is_pipe {
            pipes.insert(file.into(), content.clone());
        }
        Ok(content)
    }
}

/// An entry's paths are relative to the kubeconfig that holds it, whose own path is absolute.
pub(super) fn with_absolute_paths(mut entry: Value, kubeconfig: &Path) -> Value {
    let folder = kubeconfig.parent().unwrap_or(kubeconfig);
    for pointer in PATHS {
        if let Some(Value::String(path)) = entry.pointer_mut(pointer)
            && !path.is_empty()
            && !path.starts_with('/')
            // A command without a slash is looked up in `PATH`.
            && (pointer != COMMAND || path.contains('/'))
        {
            *path = clean(&folder.join(&path)).to_string_lossy().into();
        }
    }
    entry
}

/// Go resolves `..` in the text, where the kernel would first follow a linked folder.
fn clean(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(cleaned.pop()),
            part => cleaned.push(part),
        }
    }
    cleaned
}
