//! Reads the members of a map as Go does: missing, null and empty are all unset.
//!
//! serde's messages would quote the wrong value, which may be a secret. These name only its key.

use anyhow::{Context, bail};
use serde_json::Value;

/// A map whose members are read by key.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub &'a Value);

impl<'a> Fields<'a> {
    /// Whether a key has any value but null.
    pub fn has(self, key: &str) -> bool {
        !self.0[key].is_null()
    }

    /// The map's keys.
    pub fn keys(self) -> impl Iterator<Item = &'a String> {
        self.0.as_object().into_iter().flat_map(|map| map.keys())
    }

    /// A string, unless it is unset.
    pub fn text(self, key: &str) -> anyhow::Result<Option<String>> {
        match &self.0[key] {
            Value::Null => Ok(None),
            Value::String(text) => Ok((!text.is_empty()).then(|| text.clone())),
            _ => bail!("`{key}` must be a string"),
        }
    }

    /// kubectl refuses a boolean in quotes. A quoted `false` can do no harm, so it passes.
    pub fn flag(self, key: &str) -> anyhow::Result<bool> {
        match &self.0[key] {
            Value::Null => Ok(false),
            Value::Bool(flag) => Ok(*flag),
            Value::String(text) if text == "false" => Ok(false),
            _ => bail!("`{key}` must be true or false, without quotes"),
        }
    }

    /// A list, which is empty if it is unset.
    pub fn list(self, key: &str) -> anyhow::Result<&'a [Value]> {
        match &self.0[key] {
            Value::Null => Ok(&[]),
            Value::Array(list) => Ok(list),
            _ => bail!("`{key}` must be a list"),
        }
    }

    /// A list of strings.
    pub fn texts(self, key: &str) -> anyhow::Result<Vec<String>> {
        let text = |item: &Value| match item {
            Value::Null => Some(String::new()),
            item => item.as_str().map(String::from),
        };
        let texts: Option<_> = self.list(key)?.iter().map(text).collect();
        texts.with_context(|| format!("`{key}` must be a list of strings"))
    }

    /// A map, which is empty if it is unset.
    pub fn map(self, key: &str) -> anyhow::Result<Self> {
        match &self.0[key] {
            map @ (Value::Null | Value::Object(_)) => Ok(Self(map)),
            _ => bail!("`{key}` must be a map"),
        }
    }
}
