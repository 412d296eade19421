//! The upstream login: what a caller with our token goes upstream as.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, bail, ensure};
use base64::prelude::*;
use http::HeaderValue;
use kube_client::config::{AuthInfo, Cluster};
use parking_lot::Mutex;
use secrecy::ExposeSecret;

use super::{
    dial::{Dialer, Endpoint},
    exec::Plugin,
    pool::Pool,
};

#[derive(Clone)]
pub struct Login {
    pub authorization: Option<HeaderValue>,
    /// Connections that show this login's client certificate, if it has one.
    pub pool: Arc<Pool>,
}

pub enum Credentials {
    Fixed(Login),
    TokenFile(PathBuf, Mutex<Login>),
    Plugin(Box<Plugin>),
}

impl Credentials {
    pub fn new(
        user: &AuthInfo,
        cluster: &Cluster,
        endpoint: &Arc<Endpoint>,
    ) -> anyhow::Result<Self> {
        let certificate = AuthInfo {
            client_certificate: user.client_certificate.clone(),
            client_certificate_data: user.client_certificate_data.clone(),
            client_key: user.client_key.clone(),
            client_key_data: user.client_key_data.clone(),
            ..AuthInfo::default()
        };
        let pool = Pool::new(
            Dialer::new(endpoint, certificate).context("cannot use its client certificate")?,
        );
        let authorization = fixed_authorization(user)?;
        // client-go prefers the file to the token beside it.
        if let Some(file) = user.token_file.as_ref().map(PathBuf::from) {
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
            (Some(exec), None) => Self::Plugin(Box::new(Plugin::new(
                exec,
                cluster,
                endpoint.clone(),
                pool,
            )?)),
            (_, authorization) => Self::Fixed(Login {
                authorization,
                pool,
            }),
        })
    }

    pub async fn current(&self) -> anyhow::Result<Login> {
        match self {
            Self::Fixed(login) => Ok(login.clone()),
            Self::TokenFile(_, login) => Ok(login.lock().clone()),
            Self::Plugin(plugin) => Box::pin(plugin.login()).await,
        }
    }

    pub fn reload_token(&self) -> anyhow::Result<()> {
        if let Self::TokenFile(file, login) = self {
            login.lock().authorization = Some(read_token(file)?);
        }
        Ok(())
    }

    /// The server answered 401, so the next request should bring something fresher.
    pub fn rejected(&self) {
        match self {
            Self::Plugin(plugin) => plugin.expire(),
            // The periodic reload reports a damaged file.
            _ => drop(self.reload_token()),
        }
    }
}

fn fixed_authorization(user: &AuthInfo) -> anyhow::Result<Option<HeaderValue>> {
    if let Some(token) = &user.token {
        return bearer(token.expose_secret())
            .context("its user's token is unusable")
            .map(Some);
    }
    if let Some((name, password)) = user.username.as_ref().zip(user.password.as_ref()) {
        let pair = BASE64_STANDARD.encode(format!("{name}:{}", password.expose_secret()));
        return Ok(Some(format!("Basic {pair}").parse()?));
    }
    match &user.auth_provider {
        Some(provider) => match provider.config.get("id-token") {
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
    let token = std::fs::read_to_string(file).map_err(anyhow::Error::from);
    token
        .and_then(|token| bearer(&token))
        .with_context(|| format!("cannot use the token file {}", file.display()))
}

pub fn bearer(token: &str) -> anyhow::Result<HeaderValue> {
    let token = token.trim_start_matches('\u{feff}').trim();
    ensure!(!token.is_empty(), "it is empty");
    ensure!(
        token.bytes().all(|byte| byte.is_ascii_graphic()),
        "it has characters that no token has"
    );
    let mut header: HeaderValue = format!("Bearer {token}").parse()?;
    header.set_sensitive(true);
    Ok(header)
}
