//! The upstream login: what a caller with our token goes upstream as.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, bail};
use base64::prelude::*;
use http::HeaderValue;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    dial::{Dialer, Remote},
    exec::Program,
    login::{Login, bearer},
    plugin::Plugin,
    pool::Pool,
    tls,
};
use crate::kube::kubeconfig::{ClusterEntry, User, read_bounded};

/// Where the upstream login comes from, and so how it is kept fresh.
pub enum Credentials {
    Fixed(Login),
    TokenFile(PathBuf, Mutex<Login>),
    Plugin(Plugin),
}

impl Credentials {
    pub fn new(
        user: &User,
        cluster: &ClusterEntry,
        endpoint: &Arc<Remote>,
    ) -> anyhow::Result<Self> {
        let certificate = (user.client_certificate.as_ref())
            .map(|(chain, key)| tls::client_certificate(&chain.content, &key.content))
            .transpose()
            .context("cannot use its client certificate")?;
        let pool = Pool::new(Dialer::new(endpoint, certificate)?);
        let authorization = fixed_authorization(user)?;
        // client-go prefers the file to the token beside it.
        if let Some(file) = user.token_file.clone() {
            let authorization = read_token(&file).or_else(|error| authorization.ok_or(error))?;
            return Ok(Self::TokenFile(
                file,
                Mutex::new(Login {
                    authorization: Some(authorization),
                    pool,
                }),
            ));
        }
        Ok(match (&user.exec, authorization) {
            // client-go runs the plugin only for a user who has no other credentials.
            (Some(exec), None) if user.client_certificate.is_none() => Self::Plugin(Plugin::new(
                Program::new(exec, cluster, endpoint.clone(), pool),
            )),
            (_, authorization) => Self::Fixed(Login {
                authorization,
                pool,
            }),
        })
    }

    /// The login to send now. This may run the exec plugin.
    pub async fn current(&self) -> anyhow::Result<Login> {
        match self {
            Self::Fixed(login) => Ok(login.clone()),
            Self::TokenFile(_, login) => Ok(login.lock().clone()),
            Self::Plugin(plugin) => Box::pin(plugin.login()).await,
        }
    }

    /// The token file's last good content, if there is such a file.
    pub fn token_from_file(&self) -> Option<String> {
        let Self::TokenFile(_, login) = self else {
            return None;
        };
        let header = login.lock().authorization.clone()?;
        Some(header.to_str().ok()?.strip_prefix("Bearer ")?.into())
    }

    /// Reads the token file again. On an error the last good token stays.
    pub fn reload_token(&self) -> anyhow::Result<()> {
        if let Self::TokenFile(file, login) = self {
            login.lock().authorization = Some(read_token(file)?);
        }
        Ok(())
    }

    /// The server answered 401 to a request that left at this time, so the next should bring
    /// something fresher.
    pub fn rejected(&self, sent: Instant) {
        match self {
            Self::Plugin(plugin) => plugin.rejected(sent),
            // The periodic reload reports a damaged file.
            _ => drop(self.reload_token()),
        }
    }
}

fn fixed_authorization(user: &User) -> anyhow::Result<Option<HeaderValue>> {
    if let Some(token) = &user.token {
        return bearer(token)
            .context("its user's token is unusable")
            .map(Some);
    }
    if let Some(name) = &user.username {
        let password = user.password.as_deref().unwrap_or_default();
        let pair = BASE64_STANDARD.encode(format!("{name}:{password}"));
        return Ok(Some(format!("Basic {pair}").parse()?));
    }
    match &user.auth_provider {
        Some(provider) => match &provider.id_token {
            Some(token) => bearer(token)
                .context("its user's id-token is unusable")
                .map(Some),
            None => bail!(
                "the auth-provider {:?} is not supported; use its exec plugin",
                provider.name
            ),
        },
        None => Ok(None),
    }
}

fn read_token(file: &std::path::Path) -> anyhow::Result<HeaderValue> {
    let token = read_bounded(file)?;
    (str::from_utf8(&token).context("it is not UTF-8"))
        .and_then(bearer)
        .with_context(|| format!("cannot use the token file {}", file.display()))
}
