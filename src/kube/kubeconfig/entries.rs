//! The context, cluster and user that are in use. None has `Debug`, so that no log can show a secret.

use std::path::PathBuf;

use anyhow::{Context as _, ensure};
use base64::{
    alphabet,
    engine::{Engine, GeneralPurpose, general_purpose::PAD},
};
use serde_json::Value;

use super::{fields::Fields, read_bounded};

/// Go does not check the spare bits of the last character.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    PAD.with_decode_allow_trailing_bits(true),
);
const EXEC_EXTENSION: &str = "client.authentication.k8s.io/exec";

/// An entry of `contexts`.
pub struct Context {
    pub cluster: String,
    pub user: String,
    pub namespace: Option<String>,
}

/// An entry of `clusters`.
#[derive(Default, Hash)]
pub struct ClusterEntry {
    pub server: String,
    pub tls_server_name: Option<String>,
    pub insecure_skip_tls_verify: bool,
    pub certificate_authority: Option<Pem>,
    pub proxy_url: Option<String>,
    pub disable_compression: bool,
    /// What an exec plugin is told about this cluster, besides the above.
    pub exec_config: Value,
}

/// An entry of `users`.
#[derive(Default, Hash)]
pub struct User {
    /// A certificate and its key.
    pub client_certificate: Option<(Pem, Pem)>,
    pub token: Option<String>,
    pub token_file: Option<PathBuf>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub auth_provider: Option<AuthProvider>,
    pub exec: Option<Exec>,
    pub impersonation: Option<Impersonation>,
}

/// A user's `auth-provider`. Only its OIDC token is used.
#[derive(Hash)]
pub struct AuthProvider {
    pub name: String,
    pub id_token: Option<String>,
}

/// A user's `exec`: the credential plugin to run.
#[derive(Clone, Hash)]
pub struct Exec {
    pub command: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
    pub api_version: Option<String>,
    pub install_hint: Option<String>,
    pub provide_cluster_info: bool,
    pub may_interact: bool,
}

/// A user's `as`, `as-uid`, `as-groups` and `as-user-extra`.
#[derive(Hash)]
pub struct Impersonation {
    pub user: String,
    pub uid: Option<String>,
    pub groups: Vec<String>,
    pub extra: Vec<(String, Vec<String>)>,
}

/// Certificates or a key, from the kubeconfig itself or from a file that it names.
#[derive(Hash)]
pub struct Pem {
    pub content: Vec<u8>,
    pub file: Option<PathBuf>,
}

impl Context {
    /// Reads the map under the entry's `context`.
    pub(super) fn read(fields: Fields) -> anyhow::Result<Self> {
        Ok(Self {
            cluster: fields.text("cluster")?.unwrap_or_default(),
            user: fields.text("user")?.unwrap_or_default(),
            namespace: fields.text("namespace")?,
        })
    }
}

impl ClusterEntry {
    /// Reads the map under the entry's `cluster`, and the file that it names.
    pub(super) fn read(fields: Fields) -> anyhow::Result<Self> {
        let mut extensions = fields.list("extensions")?.iter();
        let for_exec = extensions.find(|extension| extension["name"] == EXEC_EXTENSION);
        Ok(Self {
            server: fields.text("server")?.context("it has no server")?,
            tls_server_name: fields.text("tls-server-name")?,
            insecure_skip_tls_verify: fields.flag("insecure-skip-tls-verify")?,
            certificate_authority: Pem::read(fields, "certificate-authority")?,
            proxy_url: fields.text("proxy-url")?,
            disable_compression: fields.flag("disable-compression")?,
            exec_config: for_exec.map_or(Value::Null, |named| named["extension"].clone()),
        })
    }
}

impl User {
    /// Whether it has any way to log in.
    pub fn has_credentials(&self) -> bool {
        self.client_certificate.is_some()
            || self.token.is_some()
            || self.token_file.is_some()
            || self.username.is_some()
            || self.auth_provider.is_some()
            || self.exec.is_some()
    }

    /// Reads the map under the entry's `user`, and the certificate files that it names.
    pub(super) fn read(fields: Fields) -> anyhow::Result<Self> {
        let with_key = |certificate| {
            let key = Pem::read(fields, "client-key")?;
            anyhow::Ok((
                certificate,
                key.context("it has a client certificate but no `client-key`")?,
            ))
        };
        Ok(Self {
            client_certificate: Pem::read(fields, "client-certificate")?
                .map(with_key)
                .transpose()?,
            token: fields.text("token")?,
            token_file: fields.text("tokenFile")?.map(PathBuf::from),
            username: fields.text("username")?,
            password: fields.text("password")?,
            auth_provider: optional(fields, "auth-provider", AuthProvider::read)?,
            exec: optional(fields, "exec", Exec::read)?,
            impersonation: Impersonation::read(fields)?,
        })
    }
}

impl AuthProvider {
    fn read(fields: Fields) -> anyhow::Result<Self> {
        Ok(Self {
            name: fields.text("name")?.unwrap_or_default(),
            id_token: fields.map("config")?.text("id-token")?,
        })
    }
}

impl Exec {
    fn read(fields: Fields) -> anyhow::Result<Self> {
        let variable = |entry| {
            let name = Fields(entry).text("name")?;
            let value = Fields(entry).text("value")?.unwrap_or_default();
            anyhow::Ok((name.context("an `env` entry has no name")?, value))
        };
        Ok(Self {
            command: fields.text("command")?.context("it has no command")?,
            args: fields.texts("args")?,
            env: (fields.list("env")?.iter().map(variable)).collect::<Result<_, _>>()?,
            api_version: fields.text("apiVersion")?,
            install_hint: fields.text("installHint")?,
            provide_cluster_info: fields.flag("provideClusterInfo")?,
            may_interact: match fields.text("interactiveMode")?.as_deref() {
                Some("Never") => false,
                Some("IfAvailable" | "Always") | None => true,
                Some(_) => anyhow::bail!("`interactiveMode` must be Never, IfAvailable or Always"),
            },
        })
    }
}

impl Impersonation {
    fn read(fields: Fields) -> anyhow::Result<Option<Self>> {
        let (uid, groups) = (fields.text("as-uid")?, fields.texts("as-groups")?);
        let extra = fields.map("as-user-extra")?;
        let extra = extra.keys().map(|key| Ok((key.clone(), extra.texts(key)?)));
        let extra = extra.collect::<anyhow::Result<Vec<_>>>()?;
        let Some(user) = fields.text("as")? else {
            ensure!(
                uid.is_none() && groups.is_empty() && extra.is_empty(),
                "`as-uid`, `as-groups` and `as-user-extra` need a user in `as`"
            );
            return Ok(None);
        };
        Ok(Some(Self {
            user,
            uid,
            groups,
            extra,
        }))
    }
}

impl Pem {
    /// Reads a file, and remembers which one it was.
    pub fn from_file(file: PathBuf) -> anyhow::Result<Self> {
        Ok(Self {
            content: read_bounded(&file)?,
            file: Some(file),
        })
    }

    /// `KEY-data` comes before the file in `KEY`.
    fn read(fields: Fields, key: &str) -> anyhow::Result<Option<Self>> {
        let Some(data) = fields.text(&format!("{key}-data"))? else {
            let file = fields.text(key)?;
            return file.map(|file| Self::from_file(file.into())).transpose();
        };
        let content = BASE64.decode(data.split_whitespace().collect::<String>());
        Ok(Some(Self {
            content: (content.ok()).with_context(|| format!("`{key}-data` is not base64"))?,
            file: None,
        }))
    }
}

fn optional<T>(
    fields: Fields,
    key: &'static str,
    read: fn(Fields) -> anyhow::Result<T>,
) -> anyhow::Result<Option<T>> {
    let read = || read(fields.map(key)?).with_context(|| format!("in `{key}`"));
    fields.has(key).then(read).transpose()
}
