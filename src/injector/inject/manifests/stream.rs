//! Cuts YAML or JSON text into documents, and writes a changed one back in its own format.

use serde_json::Value;

use crate::kube::yaml::{self, YamlError, line_after, lines};

const BOM: char = '\u{feff}';

/// One document of the input. The sources of all documents, joined, give the input back.
pub(super) struct Document<'a> {
    pub source: &'a str,
    /// Null if the document is empty.
    pub value: Value,
    /// The line on which its content starts.
    pub line: usize,
    /// The separator, comments and blank lines before the content.
    head: &'a str,
    is_json: bool,
}

/// Parses each document of the input.
pub(super) fn split(text: &str) -> Result<Vec<Document<'_>>, YamlError> {
    let (mut documents, mut line) = (Vec::new(), 1);
    for section in sections(text) {
        let head = &section[..head_len(section)];
        let content = &section[head.len()..];
        let first_line = line + line_after(head) - 1;
        let yaml = || {
            let value = if content.is_empty() {
                Value::Null
            } else {
                yaml::read(&with_line_break(content)).map_err(|error| YamlError {
                    line: first_line + error.line - 1,
                    problem: error.problem,
                })?
            };
            Ok(vec![Document {
                source: section,
                value,
                line: first_line,
                head,
                is_json: false,
            }])
        };
        documents.extend(match content.trim_start().starts_with('{') {
            // What looks like JSON may be YAML in flow style. kubectl tries them in this order too.
            true => parse_json(section, head.len(), line)
                .or_else(|error| yaml().map_err(|_: YamlError| error))?,
            false => yaml()?,
        });
        line += line_after(section) - 1;
    }
    Ok(documents)
}

/// Cuts before each `---` line. YAML allows no such line inside a document, even in a string.
fn sections(text: &str) -> Vec<&str> {
    let (mut sections, mut start, mut offset) = (Vec::new(), 0, 0);
    for line in lines(text) {
        if offset > start && after_marker(line, "---").is_some() {
            sections.push(&text[start..offset]);
            start = offset;
        }
        offset += line.len();
    }
    sections.push(&text[start..]);
    sections
}

fn after_marker<'a>(line: &'a str, marker: &str) -> Option<&'a str> {
    let rest = line.trim_start_matches(BOM).strip_prefix(marker)?;
    (rest.is_empty() || rest.starts_with(|c: char| c == '#' || c.is_whitespace())).then_some(rest)
}

fn head_len(section: &str) -> usize {
    let mut length = 0;
    for line in lines(section) {
        let rest = (after_marker(line, "---").or_else(|| after_marker(line, "...")))
            .unwrap_or(line.trim_start_matches(BOM));
        if !(rest.trim().is_empty() || rest.trim_start().starts_with('#') || rest.starts_with('%'))
        {
            return length + line.len() - rest.len();
        }
        length += line.len();
    }
    length
}

/// One or more JSON values in a row, as `jq` writes them. `line` is the section's first.
fn parse_json(
    section: &str,
    head_len: usize,
    mut line: usize,
) -> Result<Vec<Document<'_>>, YamlError> {
    let content_line = line + line_after(&section[..head_len]) - 1;
    let mut values = serde_json::Deserializer::from_str(&section[head_len..]).into_iter();
    let (mut documents, mut start, mut content_start) = (Vec::new(), 0, head_len);
    while let Some(value) = values.next() {
        let value = value.map_err(|error| YamlError {
            line: content_line + error.line().saturating_sub(1),
            problem: without_position(&error.to_string()),
        })?;
        let end = section.len()
            - section[head_len + values.byte_offset()..]
                .trim_start()
                .len();
        let (source, head) = (&section[start..end], &section[start..content_start]);
        documents.push(Document {
            source,
            value,
            line: line + line_after(head) - 1,
            head,
            is_json: true,
        });
        line += line_after(source) - 1;
        (start, content_start) = (end, end);
    }
    Ok(documents)
}

/// A parser counts lines from the start of its document, which would mislead.
fn without_position(message: &str) -> String {
    message.split(" at line ").next().unwrap_or(message).into()
}

/// kubectl ends the last line of a file, which matters to a block scalar.
fn with_line_break(content: &str) -> String {
    let ending = match content {
        _ if content.ends_with(['\n', '\r']) => "",
        _ if content.contains("\r\n") => "\r\n",
        _ => "\n",
    };
    format!("{content}{ending}")
}

impl Document<'_> {
    /// The source with the document's present value.
    pub fn render(&self) -> String {
        let content = &self.source[self.head.len()..];
        let body = match self.is_json {
            true => self.render_json(content),
            false => self.render_yaml(content),
        };
        format!("{}{body}", self.head)
    }

    fn render_json(&self, content: &str) -> String {
        let tail = &content[content.trim_end().len()..];
        let body = match content.trim() {
            text if text.contains("\r\n") => format!("{:#}", self.value).replace('\n', "\r\n"),
            text if text.contains('\n') => format!("{:#}", self.value),
            _ => self.value.to_string(),
        };
        body + tail
    }

    fn render_yaml(&self, content: &str) -> String {
        let ended = with_line_break(content);
        let edited = yaml::rewrite(&ended, &self.value);
        let edited = edited
            .strip_suffix(&ended[content.len()..])
            .unwrap_or(&edited);
        // Content may have stood on the separator's own line, where a block cannot begin.
        let needs_own_line = self.head.ends_with("---") && !edited.starts_with(char::is_whitespace);
        format!("{}{edited}", if needs_own_line { "\n" } else { "" })
    }
}
