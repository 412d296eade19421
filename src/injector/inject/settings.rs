//! The `restatus.dev/` annotations.

use std::{ops::RangeInclusive, str::FromStr};

use serde_json::Value;

use super::{
    keys::{ORIGINAL_ANNOTATION, SKIPPED_ANNOTATION},
    pod::text,
    quantity::Quantity,
    skip::{Skip, SkipReason, shorten},
    surroundings::Surroundings,
    wish::Wishes,
};
use crate::shared::{
    policy::words,
    tuning::{self, PREFIX, Tuning},
};

pub const DEFAULT_PORT: u16 = 17443;
const DEFAULT_ADMIN_PORT: u16 = 17080;
const MAX_KUBECONFIGS: usize = 32;

/// The ways in which a container is led to the sidecar.
#[derive(Clone, Copy)]
pub(super) struct Redirect {
    pub kubeconfig: bool,
    pub in_cluster: bool,
}

/// Everything that the annotations and the defaults say about one pod's sidecar.
pub(super) struct Settings {
    pub tuning: Tuning,
    /// What `tuning` would be without the pod's own annotations.
    inherited: Tuning,
    pub log_format: Option<String>,
    pub image: Option<String>,
    /// Whether the sidecar obeys the container's `HTTPS_PROXY`.
    pub upstream_proxy: bool,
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
            tuning: Tuning::default(),
            inherited: Tuning::default(),
            log_format: None,
            image: None,
            upstream_proxy: true,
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

/// What is wrong with an annotation.
pub(super) enum Fault {
    UnknownKey,
    BadValue(String),
}

impl<T: Into<String>> From<T> for Fault {
    fn from(problem: T) -> Self {
        Self::BadValue(problem.into())
    }
}

impl Settings {
    /// The pod's annotations come first, then its namespace's, then the presets.
    pub fn read(
        presets: &[Preset],
        surroundings: Surroundings,
        pod: &Value,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Skip> {
        let mut settings = Self::default();
        for Preset { key, value } in presets {
            // Each was checked when it was parsed.
            let _ = settings.set(key, value);
        }
        settings.annotate(surroundings.namespace, "the namespace", warnings)?;
        let misplaced: Vec<_> = misplaced(surroundings, pod).collect();
        if !misplaced.is_empty() {
            settings.tuning = settings.tuning.observing();
            warnings.extend(misplaced);
        }
        settings.inherited = settings.tuning.clone();
        settings.annotate(pod, "the pod", warnings)?;

        let ports = settings.proxy_ports();
        if ports.len() <= settings.kubeconfigs.len() || ports.contains(&settings.admin_port) {
            return Err(SkipReason::BadAnnotation.because(
                "restatus.dev/port, and one port after it for each kubeconfig, must lie below 65536 and differ from the admin port",
            ));
        }
        Ok(settings)
    }

    /// A bad value skips the pod, and a misspelt key means `observe`. Falling back to the default
    /// would turn either slip into changed writes.
    fn annotate(
        &mut self,
        object: &Value,
        place: &str,
        warnings: &mut Vec<String>,
    ) -> Result<(), Skip> {
        let (below, mut has_near_miss) = (std::mem::take(&mut self.tuning), false);
        for (key, value) in metadata(object, "annotations") {
            if let Some(right) = tuning::near_miss(key, text(value)) {
                has_near_miss = true;
                warnings.push(shorten(&format!(
                    "{place} has the annotation {key}, which should be {PREFIX}{right}; until then its strategy is observe"
                )));
                continue;
            }
            let is_our_note = [SKIPPED_ANNOTATION, ORIGINAL_ANNOTATION].contains(&key);
            let Some(name) = key.strip_prefix(PREFIX).filter(|_| !is_our_note) else {
                continue;
            };
            let value = (value.as_str()).ok_or("must be a string; put it in quotes".into());
            match value.and_then(|value| self.set(name, value)) {
                Ok(()) => {}
                Err(Fault::UnknownKey) => warnings.push(shorten(&format!(
                    "the annotation {key} on {place} is unknown and has no effect"
                ))),
                Err(Fault::BadValue(problem)) => {
                    let detail = format!("{key}: {problem} (on {place})");
                    return Err(SkipReason::BadAnnotation.because(detail));
                }
            }
        }
        let tuning = std::mem::take(&mut self.tuning).over(below);
        self.tuning = if has_near_miss {
            tuning.observing()
        } else {
            tuning
        };
        Ok(())
    }

    /// As `KEY=VALUE`, what a running sidecar goes back to when one of the pod's annotations is removed.
    pub fn overridden_defaults(&self) -> Vec<String> {
        let [now, inherited] =
            [&self.tuning, &self.inherited].map(|it| it.clone().or(Tuning::usual()).entries());
        let overridden = inherited
            .zip(now)
            .filter(|(inherited, now)| inherited != now);
        overridden
            .map(|((name, value), _)| format!("{name}={value}"))
            .collect()
    }

    /// The proxy's port, and after it one for each further kubeconfig.
    pub fn proxy_ports(&self) -> RangeInclusive<u16> {
        self.port..=self.port.saturating_add(self.kubeconfigs.len() as u16)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), Fault> {
        let value = value.trim();
        if let Some(set) = self.tuning.set(key, value) {
            return Ok(set?);
        }
        match key {
            "log-format" if matches!(value, "text" | "json") => {
                self.log_format = Some(value.into())
            }
            "log-format" => return Err("expected text or json".into()),
            "image" => self.image = Some(image(value)?),
            "upstream-proxy" => {
                self.upstream_proxy = value.parse().or(Err(r#"expected "true" or "false""#))?;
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

/// Whether there is an annotation with this name after the prefix, and whether it takes this value.
pub(super) fn check(name: &str, value: &str) -> Result<(), Fault> {
    Settings::default().set(name, value)
}

/// A checked `KEY=VALUE` that stands in for an annotation.
#[derive(Clone)]
pub struct Preset {
    pub(super) key: String,
    pub(super) value: String,
}

impl FromStr for Preset {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
        match check(key, value) {
            Ok(()) => Ok(Self {
                key: key.into(),
                value: value.into(),
            }),
            Err(Fault::BadValue(problem)) => Err(problem),
            Err(Fault::UnknownKey) => Err(format!(
                "there is no annotation restatus.dev/{key} (within a value, separate the items of a list with spaces)"
            )),
        }
    }
}

/// The API server refuses a pod whose image is empty or padded.
pub(super) fn image(text: &str) -> Result<String, &'static str> {
    match text.is_empty() || text.contains(char::is_whitespace) {
        true => Err("expected an image reference, such as registry.example/restatus:TAG"),
        false => Ok(text.into()),
    }
}

/// The entries of an object's `labels` or `annotations`.
pub(super) fn metadata<'a>(
    object: &'a Value,
    map: &str,
) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
    let entries = object["metadata"][map].as_object().into_iter().flatten();
    entries.map(|(key, value)| (key.as_str(), value))
}

/// A warning for each setting that stands where it has no effect, unless the pod has it too.
fn misplaced<'a>(surroundings: Surroundings<'a>, pod: &'a Value) -> impl Iterator<Item = String> {
    let places = [
        (pod, "labels", "the pod has the label"),
        (
            surroundings.namespace,
            "labels",
            "the namespace has the label",
        ),
        (
            surroundings.workload,
            "annotations",
            "the workload itself has the annotation",
        ),
    ];
    places.into_iter().flat_map(move |(object, map, place)| {
        metadata(object, map).filter_map(move |(key, value)| {
            let right = format!("{PREFIX}{}", tuning::resembles(key, text(value))?);
            pod["metadata"]["annotations"][&right].is_null().then(|| {
                shorten(&format!(
                    "{place} {key}, which should be the pod's annotation {right}; until then the default strategy is observe"
                ))
            })
        })
    })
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
