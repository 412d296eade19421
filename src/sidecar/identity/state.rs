//! The state folder. It keeps the CA and the token, so that a running controller still trusts a
//! restarted proxy.

use std::{
    fs::{self, File, Permissions, TryLockError},
    io::ErrorKind,
    os::unix::fs::PermissionsExt,
    path::Path,
    sync::Arc,
};

use anyhow::{Context, bail, ensure};
use aws_lc_rs::{hmac, rand};
use base64::prelude::*;
use serde::{Deserialize, Serialize};

use super::{certificates, files, token::Token};
use crate::base::messages::describe;

/// One file, so that one rename stores all of it or nothing.
const FILE: &str = "identity.json";
const FORMAT: u64 = 1;
const STICKY: u32 = 0o1000;

/// The content of `identity.json`.
#[derive(Serialize, Deserialize)]
struct Stored {
    format: u64,
    ca_certificate: String,
    ca_key: String,
    token: String,
}

/// The lock on the state folder. The kernel releases it when the process ends, even after a kill.
struct FolderLock(#[expect(dead_code, reason = "held for its lock")] File);

/// The CA and token by which a controller and this proxy know each other.
pub struct Identity {
    pub(super) ca_pem: String,
    token: String,
    tls: Arc<rustls::ServerConfig>,
    /// An earlier process made it, so a controller may have been running since before this one started.
    pub is_inherited: bool,
    _folder: FolderLock,
}

impl Identity {
    /// Opens the state folder, or makes it, and holds it for as long as this lives.
    pub fn open(folder: &Path) -> anyhow::Result<Self> {
        let lock = lock(folder).with_context(|| {
            format!(
                "cannot use the state folder {} (--state-dir)",
                folder.display()
            )
        })?;
        let path = folder.join(FILE);
        let is_inherited = path.exists();
        let (stored, tls) = match read(&path)? {
            Some(found) => found,
            None => create(&path)?,
        };
        Ok(Self {
            ca_pem: stored.ca_certificate,
            token: stored.token,
            tls,
            is_inherited,
            _folder: lock,
        })
    }

    /// The TLS settings of every proxy port.
    pub fn tls(&self) -> Arc<rustls::ServerConfig> {
        self.tls.clone()
    }

    /// The token for the main upstream.
    pub fn token(&self) -> Token {
        Token::new(self.token.clone())
    }

    /// The key of the hashes in the state folder, which is the same after a restart.
    pub fn hash_key(&self) -> [u8; 16] {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.token.as_bytes());
        // No path has a NUL in it, so this is no upstream's token.
        let tag = hmac::sign(&key, b"\0hash");
        std::array::from_fn(|at| tag.as_ref()[at])
    }

    /// A token that opens one further upstream, and no other.
    pub fn token_for(&self, kubeconfig: &Path) -> Token {
        let key = hmac::Key::new(hmac::HMAC_SHA256, self.token.as_bytes());
        Token::new(
            BASE64_URL_SAFE_NO_PAD
                .encode(hmac::sign(&key, kubeconfig.as_os_str().as_encoded_bytes())),
        )
    }
}

fn lock(folder: &Path) -> anyhow::Result<FolderLock> {
    files::make_folder(folder, 0o700)?;
    let handle = File::open(folder)?;
    // A shared folder such as /tmp is not ours to close, and a pod's volume belongs to root.
    // The file's own mode protects it there.
    if handle.metadata()?.permissions().mode() & STICKY == 0 {
        let _ = handle.set_permissions(Permissions::from_mode(0o700));
    }
    match handle.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("another restatus is using it"),
        // Some network file systems have no locks.
        _ => Ok(FolderLock(handle)),
    }
}

/// The stored identity, and the TLS settings that were made from it.
type Opened = (Stored, Arc<rustls::ServerConfig>);

fn read(path: &Path) -> anyhow::Result<Option<Opened>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let json: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
    if let Some(format) = json["format"].as_u64().filter(|format| *format > FORMAT) {
        bail!(
            "{} has format {format}, from a newer restatus; this one reads format {FORMAT}",
            path.display()
        );
    }
    let stored = serde_json::from_value(json)
        .ok()
        .context("it is not the JSON that restatus wrote");
    match stored.and_then(check) {
        Ok(opened) => Ok(Some(opened)),
        // To refuse would leave a pod crashing for ever, with nobody there to delete the file.
        Err(error) => {
            let aside = path.with_extension("json.damaged");
            fs::rename(path, &aside)
                .with_context(|| format!("{} is damaged and cannot be moved", path.display()))?;
            tracing::warn!(
                file = %path.display(),
                kept_as = %aside.display(),
                error = describe(&*error),
                "the state file is damaged; making a new CA and token, which a running controller must restart to trust"
            );
            Ok(None)
        }
    }
}

fn create(path: &Path) -> anyhow::Result<Opened> {
    let ca = certificates::new_ca()?;
    let random = rand::generate::<[u8; 32]>(&rand::SystemRandom::new())
        .ok()
        .context("no random numbers")?;
    let stored = Stored {
        format: FORMAT,
        ca_certificate: ca.certificate,
        ca_key: ca.key,
        token: BASE64_URL_SAFE_NO_PAD.encode(random.expose()),
    };
    files::write(path, &serde_json::to_vec_pretty(&stored)?, 0o600)?;
    check(stored)
}

fn check(stored: Stored) -> anyhow::Result<Opened> {
    let token = BASE64_URL_SAFE_NO_PAD.decode(&stored.token);
    ensure!(
        token.is_ok_and(|token| token.len() >= 32),
        "its token is not one that restatus made"
    );
    let tls = certificates::server_config(&stored.ca_certificate, &stored.ca_key)
        .context("its CA is unusable")?;
    Ok((stored, tls))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Version 0.1.0 wrote this file, so it must never be made anew. Its key protects nothing.
    #[test]
    fn a_folder_of_format_1_opens_whole_and_unchanged() {
        let stored = include_str!("../../../tests/state/format-1.json");
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(FILE), stored).unwrap();
        let identity = Identity::open(folder.path()).unwrap();
        let expected: serde_json::Value = serde_json::from_str(stored).unwrap();
        assert_eq!(identity.ca_pem, expected["ca_certificate"]);
        assert_eq!(identity.token, expected["token"]);
        assert_eq!(
            fs::read_to_string(folder.path().join(FILE)).unwrap(),
            stored
        );
    }
}
