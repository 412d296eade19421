//! What one YAML scalar means at its place in a kubeconfig.

use base64::prelude::*;
use serde_json::Value;
use serde_saphyr::granit_parser::{ScalarStyle, Tag};

const YAML_TAGS: &str = "tag:yaml.org,2002:";
/// The kubeconfig's booleans, and its one member of free form. All other scalars are strings.
const TYPED_KEYS: [&str; 5] = [
    "insecure-skip-tls-verify",
    "disable-compression",
    "provideClusterInfo",
    "colors",
    "extension",
];

/// Whether booleans and numbers can stand under this key.
pub(super) fn is_typed(key: &str) -> bool {
    TYPED_KEYS.contains(&key)
}

/// A scalar as it was spelled, before its type is decided.
#[derive(Clone)]
pub(super) struct Scalar {
    pub text: String,
    /// Neither quotes nor a tag make it a string.
    pub is_bare: bool,
}

impl Scalar {
    pub fn new(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Self {
        let has_tag = |name| {
            tag.is_some_and(|tag| tag.suffix_in_namespace(YAML_TAGS).as_deref() == Some(name))
        };
        // Python writes a value of the type `bytes` in this way.
        let decoded = has_tag("binary")
            .then(|| BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()))
            .and_then(|bytes| String::from_utf8(bytes.ok()?).ok());
        Self {
            is_bare: has_tag("bool")
                || has_tag("null")
                || (style == ScalarStyle::Plain && !has_tag("str") && !has_tag("binary")),
            text: decoded.unwrap_or_else(|| text.into()),
        }
    }

    /// Where only a string can stand, `0123` and `yes` keep their spelling.
    pub fn value(self, is_typed: bool) -> Value {
        if !self.is_bare {
            return self.text.into();
        }
        match self.text.as_str() {
            "" | "~" | "null" | "Null" | "NULL" => Value::Null,
            _ if !is_typed => self.text.into(),
            text => crate::kube::yaml::resolve(text),
        }
    }
}
