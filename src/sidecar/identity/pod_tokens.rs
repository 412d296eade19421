//! The service account tokens that the published kubeconfig has held.
//!
//! Some clients read a kubeconfig's token once and keep it after it has expired. So each of these
//! tokens goes on standing for the pod's current one, on this proxy alone.

use std::{
    fs,
    path::{Path, PathBuf},
};

use aws_lc_rs::digest::{SHA256, digest};
use indexmap::IndexSet;
use parking_lot::Mutex;

use super::files;

/// Digests, one after another and oldest first, so that a restart forgets none.
const FILE: &str = "pod-tokens";
const DIGEST: usize = 16;
/// About three years of the kubelet's usual rotations.
const MAX_TOKENS: usize = 32_768;

/// The digests of those tokens.
pub struct PodTokens {
    file: PathBuf,
    digests: Mutex<IndexSet<[u8; DIGEST]>>,
}

impl PodTokens {
    /// Reads the digests in a state folder. A missing file means that there are none.
    pub fn open(state: &Path) -> Self {
        let file = state.join(FILE);
        let stored = fs::read(&file).unwrap_or_default();
        let digests = stored
            .as_chunks()
            .0
            .iter()
            .take(MAX_TOKENS)
            .copied()
            .collect();
        Self {
            file,
            digests: Mutex::new(digests),
        }
    }

    /// This must succeed before the token is published.
    pub fn add(&self, token: &str) -> anyhow::Result<()> {
        if self.contains(token.as_bytes()) {
            return Ok(());
        }
        let mut digests = self.digests.lock().clone();
        if digests.len() == MAX_TOKENS {
            // The first stays, since a controller that has never restarted holds that one.
            digests.shift_remove_index(1);
        }
        digests.insert(digest_of(token.as_bytes()));
        let stored: Vec<u8> = digests.iter().flatten().copied().collect();
        files::write(&self.file, &stored, 0o600)?;
        *self.digests.lock() = digests;
        Ok(())
    }

    /// Whether this token was ever published.
    pub(super) fn contains(&self, token: &[u8]) -> bool {
        self.digests.lock().contains(&digest_of(token))
    }
}

fn digest_of(token: &[u8]) -> [u8; DIGEST] {
    let whole = digest(&SHA256, token);
    std::array::from_fn(|at| whole.as_ref()[at])
}
