//! What a scalar without quotes means to go-yaml v2, which follows YAML 1.1 loosely.

use serde_json::{Number, Value};

/// The value of a plain scalar. Infinity and NaN stay strings, since JSON has neither.
pub(super) fn resolve(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "y" | "Y" | "on" | "On" | "ON" => {
            true.into()
        }
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "n" | "N" | "off" | "Off" | "OFF" => {
            false.into()
        }
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    }
}

fn number(text: &str) -> Option<Number> {
    let digits = match text.chars().next()? {
        '0'..='9' | '+' | '-' => text.replace('_', ""),
        // Here Go's own rule applies, which wants a digit on each side of an underscore.
        '.' if text.split('_').collect::<Vec<_>>().windows(2).all(|pair| {
            pair[0].ends_with(|c: char| c.is_ascii_digit())
                && pair[1].starts_with(|c: char| c.is_ascii_digit())
        }) =>
        {
            text.replace('_', "")
        }
        _ => return None,
    };
    // What is too large for a float, such as the commit hash `52e4718`, is a string.
    integer(&digits).or_else(|| Number::from_f64(digits.parse().ok()?))
}

/// With Go's prefixes, where a leading zero means octal.
fn integer(text: &str) -> Option<Number> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok();
    let size = i128::from(size.filter(|_| !digits.starts_with('+'))?);
    let signed = if text.starts_with('-') { -size } else { size };
    match i64::try_from(signed) {
        Ok(whole) => Some(whole.into()),
        Err(_) => Number::from_i128(signed).filter(|_| unsigned == text),
    }
}
