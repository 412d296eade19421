//! Kubeconfig files, read and merged as client-go's `clientcmd` does it.
//!
//! Entries stay untyped until one is used, so that a mistake in another cannot matter.

mod documents;
mod entries;
mod fields;
mod file;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, ensure};
use serde::Serialize;
use serde_json::Value;

pub use documents::documents;
pub use entries::{ClusterEntry, Context, Exec, Impersonation, Pem, User};
use fields::Fields;
pub use file::{Pipes, read_bounded};

/// The merged entries of one or more files. Where several have one name, the first counts.
#[derive(Default, Serialize)]
pub struct Kubeconfig {
    #[serde(skip)]
    pub current_context: Option<String>,
    contexts: Vec<Value>,
    clusters: Vec<Value>,
    users: Vec<Value>,
}

impl Kubeconfig {
    /// Merges the files. The first to set a value, or to define a name, wins.
    pub fn load(files: &[PathBuf], pipes: &Pipes) -> anyhow::Result<Self> {
        let mut merged = Self::default();
        for file in files {
            let content = pipes.read(file)?;
            merged
                .add(&content, &std::path::absolute(file)?)
                .with_context(|| format!("{} is not a kubeconfig", file.display()))?;
        }
        Ok(merged)
    }

    /// The name of every context, for an error message.
    pub fn context_names(&self) -> Vec<&str> {
        self.contexts.iter().map(name_of).collect()
    }

    /// None if no context has this name.
    pub fn context(&self, name: &str) -> anyhow::Result<Option<Context>> {
        find(&self.contexts, "context", name, Context::read)
    }

    /// None if no cluster has this name.
    pub fn cluster(&self, name: &str) -> anyhow::Result<Option<ClusterEntry>> {
        find(&self.clusters, "cluster", name, ClusterEntry::read)
    }

    /// None if no user has this name.
    pub fn user(&self, name: &str) -> anyhow::Result<Option<User>> {
        find(&self.users, "user", name, User::read)
    }

    fn add(&mut self, content: &[u8], file: &Path) -> anyhow::Result<()> {
        let mut documents = documents(content)?.into_iter();
        if let Some(first) = documents.next() {
            self.add_document(&first, file)?;
        }
        // kubectl reads only the first document, so a mistake in a later one is no error.
        for later in documents {
            let _ = self.add_document(&later, file);
        }
        Ok(())
    }

    fn add_document(&mut self, document: &Value, file: &Path) -> anyhow::Result<()> {
        ensure!(
            document.is_object() || document.is_null(),
            "it must be a map"
        );
        let fields = Fields(document);
        let current = fields.text("current-context")?;
        self.current_context = self.current_context.take().or(current);
        for (list, key) in [
            (&mut self.contexts, "contexts"),
            (&mut self.clusters, "clusters"),
            (&mut self.users, "users"),
        ] {
            for entry in fields.list(key)?.iter().filter(|entry| entry.is_object()) {
                if !list.iter().any(|known| name_of(known) == name_of(entry)) {
                    list.push(file::with_absolute_paths(entry.clone(), file));
                }
            }
        }
        Ok(())
    }
}

fn name_of(entry: &Value) -> &str {
    entry["name"].as_str().unwrap_or_default()
}

fn find<T>(
    list: &[Value],
    kind: &str,
    name: &str,
    read: fn(Fields) -> anyhow::Result<T>,
) -> anyhow::Result<Option<T>> {
    let entry = list.iter().find(|entry| name_of(entry) == name);
    entry
        .map(|entry| read(Fields(entry).map(kind)?))
        .transpose()
        .with_context(|| format!("its {kind} {name:?} is unusable"))
}
