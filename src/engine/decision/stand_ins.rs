//! Short values that take the place of JSON which the merge need not look into.
//!
//! Parsed, a run of small values takes thirty times the memory of its text. So three things stay
//! text: a long list, until both sides turn out to have changed it; the members of a large map that
//! are the same in every version; and a large set of fields in `managedFields`.

use std::{collections::HashMap, sync::LazyLock};

use serde_json::{Value, value::RawValue};

use super::meaning::meaning;
use crate::base::hash::hash;
use crate::engine::merge::is_read_by_name;
use crate::kube::wire::json::after_string;

/// A list or a map of fewer bytes is simply parsed.
pub const LARGE: usize = 2048;
/// A manager's fields tell who made a write, so those of an ordinary object are always parsed.
const LARGE_FIELD_SET: usize = 32 << 10;
const HASH_DIGITS: usize = 16;

/// Starts each stand-in. It is secret, so no object can hold a string that passes for one.
static PREFIX: LazyLock<String> =
    LazyLock::new(|| format!("{:016x}{:016x}", hash("stand"), hash("in")));

/// The texts that have been replaced, by their stand-ins.
#[derive(Default)]
pub struct StandIns<'a>(HashMap<String, Replaced<'a>>);

/// The text that one stand-in replaces.
enum Replaced<'a> {
    /// Its stand-in is a string.
    FieldSet(&'a str),
    /// Its stand-in is `[{ID:null},"MEANING"]`, where the ID depends on the exact value. The merge
    /// overlooks a null in ours but not in theirs, so it compares stand-ins as it would their lists.
    List(&'a str),
    /// Members of one map, with commas between them. Their stand-in is a member whose value is `true`.
    Members(String),
}

impl<'a> StandIns<'a> {
    /// The text of a member with stand-ins for its long lists. None if one is nested too deeply.
    pub fn fold(&mut self, member: &str, text: &'a str) -> Option<String> {
        let (mut folded, mut name, mut rest) = (String::new(), member, text);
        let in_metadata = member == "metadata";
        while let Some(at) = memchr::memchr2(b'"', b'[', rest.as_bytes()) {
            let (before, from) = rest.split_at(at);
            folded.push_str(before);
            if let Some(string) = from.strip_prefix('"') {
                let token;
                (token, rest) = from.split_at(from.len() - after_string(string.as_bytes()).len());
                // Outside lists, the last string before a bracket is the name of its member.
                name = token.trim_matches('"');
                folded.push_str(token);
                if in_metadata && name == "fieldsV1" && rest.starts_with(":{") {
                    let fields = first_value(&rest[1..])?;
                    rest = &rest[1 + fields.len()..];
                    folded.push(':');
                    if fields.len() < LARGE_FIELD_SET {
                        folded.push_str(fields);
                    } else {
                        let id = self.add(hash(fields), Replaced::FieldSet(fields));
                        folded.extend(["\"", &id, "\""]);
                    }
                }
            } else if in_metadata && name == "managedFields" {
                folded.push('[');
                rest = &from[1..];
            } else {
                let list = first_value(from)?;
                rest = &from[list.len()..];
                let is_kept = list.len() < LARGE || is_read_by_name(name);
                let meaning = if is_kept { None } else { Some(meaning(list)?) };
                // The size must not depend on the spelling, or only one of two equal lists might be
                // replaced.
                match meaning.filter(|it| it.size >= LARGE) {
                    Some(it) => {
                        let id = self.add(it.exact, Replaced::List(list));
                        folded.push_str(&format!(r#"[{{"{id}":null}},"{:016x}"]"#, it.hash));
                    }
                    None => folded.push_str(list),
                }
            }
        }
        folded.push_str(rest);
        Some(folded)
    }

    /// One member that stands for several, given as text with commas between them.
    pub fn bundle(&mut self, members: String) -> (String, Value) {
        let id = hash(("members", self.0.len()));
        (self.add(id, Replaced::Members(members)), true.into())
    }

    /// The text that a value stands in for, if it does.
    pub fn behind(&self, value: &Value) -> Option<&'a str> {
        let in_list = || Some(value[0].as_object()?.keys().next()?.as_str());
        match self.0.get(value.as_str().or_else(in_list)?)? {
            Replaced::FieldSet(text) | Replaced::List(text) => Some(text),
            Replaced::Members(_) => None,
        }
    }

    /// Compact JSON text with everything back in the place of its stand-in.
    pub fn unfold(&self, text: Vec<u8>) -> Vec<u8> {
        if self.0.is_empty() {
            return text;
        }
        let (mut parts, mut copied) = (Vec::new(), 0);
        for start in memchr::memmem::find_iter(&text, PREFIX.as_bytes()) {
            let end = start + PREFIX.len() + HASH_DIGITS;
            let replaced = text
                .get(start..end)
                .and_then(|stand_in| self.0.get(str::from_utf8(stand_in).ok()?));
            let (original, before, after) = match replaced {
                Some(Replaced::FieldSet(fields)) => (*fields, r#"""#, r#"""#),
                Some(Replaced::List(list)) => (*list, r#"[{""#, r#"":null},"0123456789abcdef"]"#),
                Some(Replaced::Members(members)) => (members.as_str(), r#"""#, r#"":true"#),
                None => continue,
            };
            parts.extend([&text[copied..start - before.len()], original.as_bytes()]);
            copied = end + after.len();
        }
        parts.push(&text[copied..]);
        parts.concat()
    }

    /// Keeps a text, and gives the string that names it.
    fn add(&mut self, id: u64, replaced: Replaced<'a>) -> String {
        let name = format!("{}{id:0HASH_DIGITS$x}", *PREFIX);
        self.0.entry(name.clone()).or_insert(replaced);
        name
    }
}

fn first_value(text: &str) -> Option<&str> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    Some(values.next()?.ok()?.get())
}
