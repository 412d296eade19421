//! The `restatus.dev/` annotations.

use std::{ops::RangeInclusive, str::FromStr};

use serde_json::Value;

use super::{
    Reason, Skip,
    resources::{Quantity, Wishes},
    skip::shorten,
};
use crate::{
    merge::Strategy,
    policy::{Rule, Scopes},
};

pub const DEFAULT_PORT: u16 = 17443;
const DEFAULT_ADMIN_PORT: u16 = 17080;
const MAX_KUBECONFIGS: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Redirect {
    pub kubeconfig: bool,
    pub in_cluster: bool,
}

pub(super) struct Settings {
    pub strategy: Option<String>,
    pub rules: Vec<String>,
    pub rescue: Option<Scopes>,
    pub cache_wait: bool,
    /// Empty for all regular containers.
    pub containers: Vec<String>,
    /// `None` for both, as far as they are safe.
    pub redirect: Option<Redirect>,
    pub kubeconfigs: Vec<String>,
    pub port: u16,
    pub admin_port: u16,
    pub name: String,
    pub resources: Wishes,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            strategy: None,
            rules: Vec::new(),
            rescue: None,
            cache_wait: true,
            containers: Vec::new(),
            redirect: None,
            kubeconfigs: Vec::new(),
            port: DEFAULT_PORT,
            admin_port: DEFAULT_ADMIN_PORT,
            name: "restatus".into(),
            resources: Wishes::default(),
        }
    }
}

enum Fault {
    UnknownKey,
    BadValue(String),
}

impl<T: Into<String>> From<T> for Fault {
    fn from(problem: T) -> Self {
        Self::BadValue(problem.into())
    }
}

impl Settings {
    /// A bad value skips the pod. Falling back to the default would turn a misspelt `observe`
    /// into changed writes.
    pub fn read(presets: &[Preset], pod: &Value, warnings: &mut Vec<String>) -> Result<Self, Skip> {
        let presets = (presets.iter()).map(|it| (it.key.as_str(), Some(it.value.as_str())));
        let annotations = (pod["metadata"]["annotations"].as_object().into_iter())
            .flatten()
            .filter_map(|(key, value)| Some((key.strip_prefix("restatus.dev/")?, value.as_str())))
            .filter(|(key, _)| *key != "skipped");

        let mut settings = Self::default();
        for (key, value) in presets.chain(annotations) {
            let value = value.ok_or("must be a string; put it in quotes".into());
            match value.and_then(|value| settings.set(key, value)) {
                Ok(()) => {}
                Err(Fault::UnknownKey) => warnings.push(shorten(&format!(
                    "the annotation restatus.dev/{key} is unknown and has no effect"
                ))),
                Err(Fault::BadValue(problem)) => {
                    let detail = format!("restatus.dev/{key}: {problem}");
                    return Err(Reason::BadAnnotation.because(detail));
                }
            }
        }
        let ports = settings.proxy_ports();
        if ports.len() <= settings.kubeconfigs.len() || ports.contains(&settings.admin_port) {
            return Err(Reason::BadAnnotation.because(
                "restatus.dev/port, and one port after it for each kubeconfig, must lie below 65536 and differ from the admin port",
            ));
        }
        Ok(settings)
    }

    /// The proxy's port, and after it one for each further kubeconfig.
    pub fn proxy_ports(&self) -> RangeInclusive<u16> {
        self.port..=self.port.saturating_add(self.kubeconfigs.len() as u16)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), Fault> {
        let value = value.trim();
        match key {
            "strategy" => self.strategy = Some(checked::<Strategy>(value)?),
            "rules" => {
                self.rules = words(value)
                    .map(checked::<Rule>)
                    .collect::<Result<_, _>>()?
            }
            "rescue" => self.rescue = Some(value.parse::<Scopes>()?),
            "cache-wait" => {
                self.cache_wait = value.parse().or(Err(r#"expected "true" or "false""#))?;
            }
            "containers" => self.containers = words(value).map(Into::into).collect(),
            "redirect" => self.redirect = Some(redirect(value)?),
            "kubeconfigs" => self.kubeconfigs = paths(value)?,
            "port" => self.port = port(value)?,
            "admin-port" => self.admin_port = port(value)?,
            "name" => self.name = name(value)?,
            "cpu-request" => self.resources.cpu.request = Some(Quantity::cpu(value)?),
            "cpu-limit" => self.resources.cpu.limit = Some(Quantity::cpu(value)?),
            "memory-request" => self.resources.memory.request = Some(Quantity::memory(value)?),
            "memory-limit" => self.resources.memory.limit = Some(Quantity::memory(value)?),
            _ => return Err(Fault::UnknownKey),
        }
        Ok(())
    }
}

/// A checked `KEY=VALUE` that stands in for an annotation.
#[derive(Clone)]
pub struct Preset {
    key: String,
    value: String,
}

impl FromStr for Preset {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
        match Settings::default().set(key, value) {
            Ok(()) => Ok(Self {
                key: key.into(),
                value: value.into(),
            }),
            Err(Fault::BadValue(problem)) => Err(problem),
            Err(Fault::UnknownKey) => Err(format!(
                "there is no annotation restatus.dev/{key} (within a value, part a list with spaces)"
            )),
        }
    }
}

/// The API server refuses a pod whose image is empty or padded.
pub(super) fn image(text: &str) -> Result<String, &'static str> {
    match text.is_empty() || text.contains(char::is_whitespace) {
        true => Err("expected an image reference, such as registry.example/restatus:0.1.0"),
        false => Ok(text.into()),
    }
}

/// Read by the proxy's own parser, so that the sidecar cannot refuse it later.
fn checked<T: FromStr<Err: ToString>>(value: &str) -> Result<String, String> {
    match value.parse::<T>() {
        Ok(_) => Ok(value.into()),
        Err(error) => Err(error.to_string()),
    }
}

fn words(value: &str) -> impl Iterator<Item = &str> {
    let words = value.split(|c: char| c == ',' || c.is_whitespace());
    words.filter(|word| !word.is_empty())
}

fn redirect(value: &str) -> Result<Redirect, &'static str> {
    let is_known = |word| matches!(word, "kubeconfig" | "in-cluster");
    if words(value).next().is_none() || !words(value).all(is_known) {
        return Err("expected kubeconfig, in-cluster or both, with a comma between");
    }
    Ok(Redirect {
        kubeconfig: words(value).any(|word| word == "kubeconfig"),
        in_cluster: words(value).any(|word| word == "in-cluster"),
    })
}

fn paths(value: &str) -> Result<Vec<String>, String> {
    let mut paths = Vec::new();
    for path in words(value).map(String::from) {
        // Kubernetes would expand `$(NAME)` in the sidecar's arguments.
        let is_plain = |part| !matches!(part, "" | "." | "..") && !path.contains('$');
        let parts = path.strip_prefix('/').map(|rest| rest.split('/'));
        if !parts.is_some_and(|mut parts| parts.all(is_plain)) {
            return Err(format!(
                "{path:?} is not the plain, absolute path of a file"
            ));
        }
        if !paths.contains(&path) {
            paths.push(path);
        }
        if paths.len() > MAX_KUBECONFIGS {
            return Err(format!("at most {MAX_KUBECONFIGS} files can be named"));
        }
    }
    Ok(paths)
}

fn port(value: &str) -> Result<u16, &'static str> {
    let port = value.parse().ok().filter(|port| *port >= 1024);
    port.ok_or("expected a port from 1024 to 65535")
}

fn name(value: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    // The volumes' names are longer by a suffix. `/var/run/secrets` holds the token.
    match (1..=50).contains(&value.len())
        && value.chars().all(is_allowed)
        && value.trim_matches('-') == value
        && value != "secrets"
    {
        true => Ok(value.into()),
        false => Err("expected a container name of up to 50 lower-case letters, digits and dashes"),
    }
}
