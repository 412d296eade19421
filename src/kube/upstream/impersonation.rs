//! A kubeconfig's `as` and its relatives, as headers.

use anyhow::Context;
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::kube::kubeconfig::Impersonation;

/// The server lowers a header's name and then decodes it, so it does no harm to escape more than client-go.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// The `Impersonate-*` headers. There are none if the user impersonates nobody.
pub fn headers(impersonation: Option<&Impersonation>) -> anyhow::Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    let Some(wanted) = impersonation else {
        return Ok(headers);
    };
    let mut add = |name: &str, values: &[String]| {
        let name = HeaderName::try_from(format!("impersonate-{name}"))?;
        for value in values {
            let value = HeaderValue::from_bytes(value.trim_matches([' ', '\t']).as_bytes());
            headers.try_append(&name, value.with_context(|| format!("cannot send {name}"))?)?;
        }
        anyhow::Ok(())
    };
    add("user", std::slice::from_ref(&wanted.user))?;
    add("uid", wanted.uid.as_slice())?;
    add("group", &wanted.groups)?;
    for (key, values) in &wanted.extra {
        add(
            &format!("extra-{}", utf8_percent_encode(key, ESCAPED)),
            values,
        )?;
    }
    Ok(headers)
}
