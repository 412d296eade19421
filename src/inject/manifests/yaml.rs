//! One YAML document, read and written so that kubectl sees the same values before and after.

use serde_json::Value;
use serde_saphyr::{
    granit_parser::{Event, Parser, ScalarStyle},
    options::{DuplicateKeyPolicy, NonFiniteFloatPolicy},
};

use super::{ParseError, stream::without_position};

/// Above the deepest CRD schemas.
const MAX_DEPTH: usize = 128;

/// Reads YAML as kubectl does: `0644` is octal, and of two equal keys the last counts.
pub(super) fn read(content: &str, first_line: usize) -> Result<Value, ParseError> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        emit_comments: false,
    };
    serde_saphyr::from_str_with_options(&quote_false_booleans(content), options).map_err(|error| {
        ParseError {
            line: first_line
                + error
                    .location()
                    .map_or(0, |it| it.line().saturating_sub(1) as usize),
            // No snippet: the lines around the fault may be a Secret's.
            problem: without_position(&error.without_snippet().to_string()),
        }
    })
}

/// Our parser takes `tRuE` or `nO` for a boolean. To kubectl only `true`, `True` and `TRUE` are one.
fn quote_false_booleans(content: &str) -> String {
    let is_false_boolean = |word: &str| {
        ["true", "false", "yes", "no", "on", "off"]
            .iter()
            .any(|it| {
                word.eq_ignore_ascii_case(it) && word[1..] != it[1..] && word != it.to_uppercase()
            })
    };
    let (mut quoted, mut copied) = (String::new(), 0);
    for (event, span) in Parser::new_from_str(content).map_while(Result::ok) {
        if let Event::Scalar(word, ScalarStyle::Plain, _, None) = event
            && is_false_boolean(&word)
            && let Some(range) = span.byte_range()
        {
            quoted += &format!("{}'{word}'", &content[copied..range.start]);
            copied = range.end;
        }
    }
    quoted + &content[copied..]
}

pub(super) fn write(value: &Value) -> String {
    let options = serde_saphyr::ser_options! {
        compact_list_indent: true,
        prefer_block_scalars: suits_block_scalars(value),
        folded_wrap_chars: usize::MAX,
        min_fold_chars: usize::MAX,
    };
    // JSON is YAML too, and serves for a value that would not read back the same.
    serde_saphyr::to_string_with_options(value, options)
        .ok()
        .filter(|yaml| read(yaml, 1).is_ok_and(|read| read == *value))
        .unwrap_or_else(|| format!("{value:#}\n"))
}

/// kubectl's parser refuses a block whose first line with content starts with a tab.
fn suits_block_scalars(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.trim_start_matches(['\n', ' ']).starts_with('\t'),
        Value::Array(entries) => entries.iter().all(suits_block_scalars),
        Value::Object(map) => map.values().all(suits_block_scalars),
        _ => true,
    }
}
