//! The values in a kubeconfig, or in what its exec plugin prints.

use anyhow::Context;
use serde_json::Value;

use crate::base::memory::MIB;
use crate::kube::yaml::{self, Dialect};

/// Only a kubeconfig's booleans, and its one member of free form, can be anything but a string.
const KUBECONFIG: Dialect = Dialect {
    typed_keys: Some(&[
        "insecure-skip-tls-verify",
        "disable-compression",
        "provideClusterInfo",
        "colors",
        "extension",
    ]),
    max_size: 32 * MIB,
};

/// The documents of YAML or JSON text. Only the first must be valid; the list ends before a later
/// one that is not.
pub fn documents(content: &[u8]) -> anyhow::Result<Vec<Value>> {
    // libyaml refuses a tab before a comment or on a blank line, and some of JSON's escapes. Our
    // users' files may have both, since restatus 0.2 read them.
    let untabbed = |line| match str::trim_start_matches(line, [' ', '\t']) {
        rest if rest.is_empty() || rest.starts_with(['#', '\r', '\n']) => rest,
        _ => line,
    };
    let text = yaml::decode(content)?;
    let text: String = yaml::lines(&text).map(untabbed).chain(["\n"]).collect();
    yaml::documents(&text, KUBECONFIG)
        .or_else(|error| {
            serde_json::from_str(&text)
                .map(|it| vec![it])
                .or(Err(error))
        })
        .context("it is not valid YAML")
}
