//! Changes a document's text only where its value changes, so that comments and spellings stay.

use std::ops::Range;

use serde_json::Value;

use super::{
    emit,
    tree::{Child, Node, parse},
};

/// An edit under an anchor changes its aliases too, and the next pass writes those out.
const MAX_PASSES: usize = 8;
const BREAKS: [char; 2] = ['\n', '\r'];

/// The text of a document with another value. `text` must end with a line break.
///
/// The result is always read back. If edits do not lead to the value, the document is written anew.
pub fn rewrite(text: &str, wanted: &Value) -> String {
    let newline = match text.find(BREAKS).map(|at| &text[at..]) {
        Some(rest) if rest.starts_with("\r\n") => "\r\n",
        Some(rest) if rest.starts_with('\r') => "\r",
        _ => "\n",
    };
    let mut edited = text.to_owned();
    for _ in 0..MAX_PASSES {
        let Ok((value, root)) = parse(&edited) else {
            break;
        };
        if value == *wanted {
            return edited;
        }
        let mut pass = Pass {
            text: &edited,
            edits: Vec::new(),
        };
        match (pass.collection(&root, &value, wanted)).and_then(|()| pass.apply(newline)) {
            Some(next) => edited = next,
            None => break,
        }
    }
    emit::block(wanted, 0).replace('\n', newline)
}

/// The edits of one pass. Its methods give up with `None`, and the caller then replaces more.
struct Pass<'a> {
    text: &'a str,
    edits: Vec<(Range<usize>, String)>,
}

/// What becomes of a collection's entries, in their order.
enum EntryEdit<'a> {
    /// An entry stays, with its old and its new value.
    Keep(usize, &'a Value, &'a Value),
    Remove(usize),
    Insert(Option<&'a str>, &'a Value),
}

impl Pass<'_> {
    fn collection(&mut self, node: &Node, old: &Value, new: &Value) -> Option<()> {
        let steps = match (old, new) {
            _ if node.entries.is_empty() => return None,
            (Value::Array(old), Value::Array(new)) => list_steps(old, new),
            (Value::Object(_), Value::Object(_)) => map_steps(&node.entries, old, new)?,
            _ => return None,
        };
        let first_kept = steps.iter().find_map(|step| match step {
            EntryEdit::Keep(index, ..) => Some(*index),
            _ => None,
        })?;
        let before = self.edits.len();
        let done = match node.is_flow {
            true => self.flow(node, &steps, first_kept),
            false => self.block(node, &steps),
        };
        if done.is_none() {
            self.edits.truncate(before);
        }
        done
    }

    /// Edits a collection in block style. Each entry has whole lines to itself, except a first one
    /// that follows a dash.
    fn block(&mut self, node: &Node, steps: &[EntryEdit]) -> Option<()> {
        let start = |index: usize| self.start_in_block(node, index);
        let indent = start(0)? - self.line_start(start(0)?);
        let own_line = |index| {
            let line = self.line_start(start(index)?);
            self.text[line..start(index)?]
                .trim()
                .is_empty()
                .then_some(line)
        };
        let lines: Vec<_> = (0..node.entries.len()).map(own_line).collect();
        let mut after = lines[0];
        for step in steps {
            match *step {
                EntryEdit::Insert(key, value) => {
                    self.edit(after?..after?, emit::block_entry(key, value, indent));
                }
                EntryEdit::Remove(index) | EntryEdit::Keep(index, ..) => {
                    let Child { key, node } = &node.entries[index];
                    let end = self.line_end(node.span.end);
                    after = Some(end);
                    let EntryEdit::Keep(_, old, new) = *step else {
                        self.edit(lines[index]?..end, String::new());
                        continue;
                    };
                    if old == new || self.collection(node, old, new).is_some() {
                        continue;
                    }
                    let Some((_, key)) = key else {
                        self.edit(lines[index]?..end, emit::block_entry(None, new, indent));
                        continue;
                    };
                    let colon = key.end + self.text[key.end..].find(':')?;
                    // A block scalar takes its last line break with it.
                    let line_break = if node.span.end == end { "\n" } else { "" };
                    let value = emit::after_key(new, indent) + line_break;
                    self.edit(colon + 1..node.span.end, value);
                }
            }
        }
        Some(())
    }

    /// Edits a collection in brackets. An entry before the first kept one owns the comma after it,
    /// and a later one the comma before.
    fn flow(&mut self, node: &Node, steps: &[EntryEdit], first_kept: usize) -> Option<()> {
        let start = |index: usize| {
            let Child { key, node } = &node.entries[index];
            key.as_ref().map_or(node.span.start, |(_, key)| key.start)
        };
        // A single pair in a list is a map without braces, and has no room for another.
        if !self.text[node.span.start..start(0)].contains(['[', '{']) {
            return None;
        }
        let (mut at, mut has_kept) = (start(0), false);
        for step in steps {
            match *step {
                EntryEdit::Insert(key, value) => {
                    let entry = emit::flow_entry(key, value);
                    self.edit(
                        at..at,
                        if has_kept {
                            format!(", {entry}")
                        } else {
                            entry + ", "
                        },
                    );
                }
                EntryEdit::Remove(index) => {
                    let end = match index < first_kept {
                        true => start(index + 1),
                        false => node.entries[index].node.span.end,
                    };
                    self.edit(at..end, String::new());
                    at = end;
                }
                EntryEdit::Keep(index, old, new) => {
                    let node = &node.entries[index].node;
                    if old != new && self.collection(node, old, new).is_none() {
                        let gap = if node.span.is_empty() { " " } else { "" };
                        self.edit(node.span.clone(), format!("{gap}{}", emit::flow(new)));
                    }
                    (at, has_kept) = (node.span.end, true);
                }
            }
        }
        Some(())
    }

    /// Where a member's key or an item's dash stands.
    fn start_in_block(&self, node: &Node, index: usize) -> Option<usize> {
        let Child { key, node: value } = &node.entries[index];
        if let Some((_, key)) = key {
            return Some(key.start);
        }
        // Only blanks and comments can stand between a dash and its item.
        let mut end = value.span.start;
        loop {
            let line = self.line_start(end);
            let before = self.text[line..end].split('#').next()?.trim_end();
            if !before.is_empty() {
                return before.strip_suffix('-').map(|rest| line + rest.len());
            }
            end = line.checked_sub(1)?;
        }
    }

    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind(BREAKS).map_or(0, |at| at + 1)
    }

    /// The start of the next line, unless this is one.
    fn line_end(&self, at: usize) -> usize {
        let rest = &self.text[at..];
        match rest.find(BREAKS) {
            _ if self.text[..at].ends_with(BREAKS) => at,
            Some(end) => at + end + 1 + usize::from(rest[end..].starts_with("\r\n")),
            None => self.text.len(),
        }
    }

    fn edit(&mut self, range: Range<usize>, text: String) {
        self.edits.push((range, text));
    }

    /// The edits were made in the order of the text.
    fn apply(&self, newline: &str) -> Option<String> {
        let (mut result, mut copied) = (String::new(), 0);
        for (range, text) in &self.edits {
            result += self.text.get(copied..range.start)?;
            result += &text.replace('\n', newline);
            copied = range.end;
        }
        Some(result + self.text.get(copied..)?)
    }
}

/// Items are matched by what names them in Kubernetes, and other maps by their order.
fn list_steps<'a>(old: &'a [Value], new: &'a [Value]) -> Vec<EntryEdit<'a>> {
    let identity = |item: &'a Value| match item.is_object() {
        true => item.get("mountPath").unwrap_or(&item["name"]),
        false => item,
    };
    let (mut steps, mut rest) = (Vec::new(), new);
    for (index, item) in old.iter().enumerate() {
        match rest.iter().position(|it| identity(it) == identity(item)) {
            Some(at) => {
                steps.extend(rest[..at].iter().map(|it| EntryEdit::Insert(None, it)));
                steps.push(EntryEdit::Keep(index, item, &rest[at]));
                rest = &rest[at + 1..];
            }
            None => steps.push(EntryEdit::Remove(index)),
        }
    }
    steps.extend(rest.iter().map(|it| EntryEdit::Insert(None, it)));
    steps
}

/// A member that `<<` brings is overridden by a new one at the end, and cannot be removed.
fn map_steps<'a>(entries: &[Child], old: &'a Value, new: &'a Value) -> Option<Vec<EntryEdit<'a>>> {
    let keys: Vec<_> = (entries.iter())
        .map(|entry| Some(entry.key.as_ref()?.0.as_str()))
        .collect::<Option<_>>()?;
    let is_decisive = |index: usize| {
        let mut later = keys[index + 1..].iter();
        keys[index] != "<<" && !later.any(|key| *key == keys[index] || *key == "<<")
    };
    let mut steps = Vec::new();
    for (index, key) in keys.iter().enumerate() {
        steps.push(match (old.get(key), new.get(key)) {
            (Some(_), None) => EntryEdit::Remove(index),
            (Some(old), Some(new)) if old != new && is_decisive(index) => {
                EntryEdit::Keep(index, old, new)
            }
            _ => EntryEdit::Keep(index, &Value::Null, &Value::Null),
        });
    }
    for (key, value) in new.as_object()? {
        let has_place = || (keys.iter().rposition(|it| it == key)).is_some_and(is_decisive);
        if old.get(key) != Some(value) && !has_place() {
            steps.push(EntryEdit::Insert(Some(key), value));
        }
    }
    let is_lost = |key: &String| new.get(key).is_none() && !keys.contains(&key.as_str());
    (!old.as_object()?.keys().any(is_lost)).then_some(steps)
}
