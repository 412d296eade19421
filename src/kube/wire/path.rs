//! What a request's path and query address. The request itself is forwarded as it came.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// A collection, an object or a subresource of the Kubernetes API. Absent parts are empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Target {
    pub resource: Resource,
    pub version: String,
    pub namespace: String,
    pub name: String,
    pub subresource: String,
    /// The path has the old `/watch/` form.
    pub watch_path: bool,
    /// The path up to the resource, as the caller spelled it.
    pub collection_path: String,
}

/// A resource of one control plane, in any version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resource {
    /// What a multi-tenant control plane puts before the API root.
    pub prefix: String,
    pub group: String,
    pub plural: String,
}

impl Resource {
    /// Whether it is in one of Kubernetes' own groups.
    pub fn is_built_in(&self) -> bool {
        !self.group.contains('.') || self.group.ends_with(".k8s.io")
    }

    /// Leader election rests on Leases, so a write of one is never held, retried or analysed.
    pub fn is_lease(&self) -> bool {
        self.group == "coordination.k8s.io" && self.plural == "leases"
    }
}

/// One decoded part of a path, and where it stands in the path as it was sent.
struct Segment<'a> {
    text: Cow<'a, str>,
    /// Where the slash before it stands in the path.
    start: usize,
    end: usize,
}

impl Target {
    /// None for discovery, health, proxied paths and whatever else is not plainly a resource.
    pub fn parse(path: &str) -> Option<Self> {
        let segments = segments(path)?;
        let words: Vec<&str> = segments.iter().map(|segment| &*segment.text).collect();
        let mut root = 0;
        loop {
            let (group, version, rest) = match *words.get(root..)? {
                ["api", "v1", ref rest @ ..] => ("", "v1", rest),
                ["apis", group, version, ref rest @ ..] => (group, version, rest),
                _ => {
                    root += 1;
                    continue;
                }
            };
            let (watch_path, rest) = rest
                .strip_prefix(&["watch"])
                .map_or((false, rest), |rest| (true, rest));
            let (namespace, rest) = match *rest {
                ["namespaces", _, "status" | "finalize", ..] => ("", rest),
                ["namespaces", namespace, _, ..] => (namespace, &rest[2..]),
                _ => ("", rest),
            };
            let resource = words.len() - rest.len();
            match *rest {
                // What follows `proxy` belongs to another server, however much it looks like ours.
                [] | [_, _, "proxy", ..] => return None,
                // Too long for a resource: so far this was a prefix, and the real root is further on.
                [_, _, _, _, ..] => root = resource + 2,
                _ if words[root..].iter().any(|word| word.is_empty()) => return None,
                _ => {
                    let part = |at: usize| rest.get(at).copied().unwrap_or_default().to_owned();
                    return Some(Self {
                        resource: Resource {
                            prefix: path[..segments[root].start].into(),
                            group: group.into(),
                            plural: part(0),
                        },
                        version: version.into(),
                        namespace: namespace.into(),
                        name: part(1),
                        subresource: part(2),
                        watch_path,
                        collection_path: path[..segments[resource].end].into(),
                    });
                }
            }
        }
    }

    /// Whether this is an object's status subresource.
    pub fn is_status(&self) -> bool {
        self.subresource == "status"
    }

    /// Whether requests here carry the object itself, unlike `scale` or `eviction`.
    pub fn is_object(&self) -> bool {
        self.subresource.is_empty() || self.is_status()
    }

    /// As an object's `apiVersion` spells it.
    pub fn api_version(&self) -> String {
        match self.resource.group.as_str() {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// For people: `deployments.apps default/web`.
    pub fn describe(&self) -> String {
        let part = |before: &str, text: &str, after: &str| match text {
            "" => String::new(),
            text => format!("{before}{text:.253}{after}"),
        };
        let parts = [
            part("", &self.resource.prefix, " "),
            part("", &self.resource.plural, ""),
            part(".", &self.resource.group, ""),
            " ".into(),
            part("", &self.namespace, "/"),
            part("", &self.name, ""),
        ];
        parts.concat()
    }
}

/// Checks a namespace's name, which becomes part of request paths.
pub fn namespace_name(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    match !text.is_empty() && text.chars().all(is_allowed) {
        true => Ok(text.into()),
        false => Err("a namespace's name has lower-case letters, digits and dashes"),
    }
}

/// None where the server, which decodes and cleans a path before it routes, would see other segments.
fn segments(path: &str) -> Option<Vec<Segment<'_>>> {
    let path = path.strip_prefix('/')?;
    let mut end = 0;
    (path.strip_suffix('/').unwrap_or(path).split('/'))
        .map(|raw| {
            let start = end;
            end += 1 + raw.len();
            let text = percent_decode_str(raw).decode_utf8().ok()?;
            (!text.contains('/') && text != "." && text != "..").then_some(Segment {
                text,
                start,
                end,
            })
        })
        .collect()
}

/// A request's query, without the question mark.
#[derive(Clone, Copy)]
pub struct Query<'a>(pub &'a str);

impl<'a> Query<'a> {
    /// The first value, which is the one that the API server reads.
    pub fn get(self, name: &str) -> Option<Cow<'a, str>> {
        form_urlencoded::parse(self.0.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value)
    }

    /// A boolean parameter. The API server takes every value but `0` and `false` for true.
    pub fn flag(self, name: &str) -> Option<bool> {
        self.get(name)
            .map(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    /// Whether the server is asked to store nothing.
    pub fn is_dry_run(self) -> bool {
        self.get("dryRun").is_some()
    }
}
