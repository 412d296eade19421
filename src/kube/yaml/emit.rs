//! Writes values so that kubectl reads them back the same. In doubt a string is quoted.

use std::fmt::Write;

use serde_json::Value;

use super::scalar::resolve;

/// A map or a list as a whole document.
pub fn document(value: &Value) -> String {
    block(value, 0)
}

/// A list's item or a map's member in block style. Each line is indented and ends with a line feed.
pub(super) fn block_entry(key: Option<&str>, value: &Value, indent: usize) -> String {
    let margin = " ".repeat(indent);
    match key {
        Some(key) => format!("{margin}{}:{}\n", string(key), after_key(value, indent)),
        None if is_block(value) => format!("{margin}- {}", block(value, indent + 2).trim_start()),
        None => format!("{margin}- {}\n", flow(value)),
    }
}

/// What follows the colon of a key at this indentation, without a last line feed.
pub(super) fn after_key(value: &Value, indent: usize) -> String {
    match value {
        Value::Null => String::new(),
        _ if !is_block(value) => format!(" {}", flow(value)),
        // As kubectl writes them, a list's dashes stand under its key.
        Value::Array(_) => format!("\n{}", block(value, indent).trim_end()),
        _ => format!("\n{}", block(value, indent + 2).trim_end()),
    }
}

/// The entries of a list or a map, in block style.
pub(super) fn block(value: &Value, indent: usize) -> String {
    entries(value)
        .map(|(key, value)| block_entry(key, value, indent))
        .collect()
}

/// A list's item or a map's member on one line.
pub(super) fn flow_entry(key: Option<&str>, value: &Value) -> String {
    match key {
        Some(key) => format!("{}: {}", string(key), flow(value)),
        None => flow(value),
    }
}

/// A value on one line.
pub(super) fn flow(value: &Value) -> String {
    let inside = || {
        let entries = entries(value).map(|(key, value)| flow_entry(key, value));
        entries.collect::<Vec<_>>().join(", ")
    };
    match value {
        Value::Array(_) => format!("[{}]", inside()),
        Value::Object(_) => format!("{{{}}}", inside()),
        Value::String(text) => string(text),
        _ => value.to_string(),
    }
}

/// The items of a list, or the members of a map with their keys.
pub(super) fn entries(value: &Value) -> impl Iterator<Item = (Option<&str>, &Value)> {
    let items = value.as_array().into_iter().flatten();
    let members = value.as_object().into_iter().flatten();
    (items.map(|item| (None, item))).chain(members.map(|(key, it)| (Some(key.as_str()), it)))
}

fn is_block(value: &Value) -> bool {
    entries(value).next().is_some()
}

fn string(text: &str) -> String {
    let starts_a_word =
        |text: &str| text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/');
    let is_plain = starts_a_word(text.strip_prefix("--").unwrap_or(text))
        && (text.chars()).all(|c| c.is_ascii_alphanumeric() || "-_./=:@".contains(c))
        && !text.ends_with(':')
        && resolve(text).is_string();
    if is_plain {
        return text.into();
    }
    if text.contains('"') && text.chars().all(|c| matches!(c, ' '..='~')) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    // JSON's escapes are YAML's too, but YAML needs them for more characters.
    let mut quoted = String::new();
    for c in Value::from(text).to_string().chars() {
        if c.is_control()
            || matches!(
                c,
                '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
            )
        {
            let _ = write!(quoted, "\\u{:04x}", u32::from(c));
        } else {
            quoted.push(c);
        }
    }
    quoted
}
