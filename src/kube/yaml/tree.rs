//! Parses a document into its value, and a tree that says where each part of it stands.

use std::{
    collections::HashMap,
    io::BufRead,
    ops::Range,
    panic::{AssertUnwindSafe, PanicHookInfo, catch_unwind},
};

use base64::prelude::*;
use libyaml_safer::{
    ErrorKind, Event, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle,
};
use serde_json::{Map, Value};

use super::{
    scalar::resolve,
    text::{LineFeed, YamlError, line_after},
};

/// Above the deepest CRD schemas.
const MAX_DEPTH: usize = 128;
/// About the bytes of memory that a value takes beside its text.
const VALUE_SIZE: usize = 128;

/// How one kind of file is read.
#[derive(Clone, Copy)]
pub struct Dialect {
    /// If there are any, only these keys can hold booleans and numbers. Elsewhere `0123` and `yes`
    /// keep their spelling.
    pub typed_keys: Option<&'static [&'static str]>,
    /// About the bytes of memory that its values may take. Aliases can multiply them.
    pub max_size: usize,
}

/// Where one value stands in the text.
pub(super) struct Node {
    /// From its anchor or tag, if it has one, to the end of its last scalar or bracket.
    pub span: Range<usize>,
    /// It is a collection in brackets or braces.
    pub is_flow: bool,
    /// Empty for a scalar and for an alias.
    pub entries: Vec<Child>,
}

/// One item of a list or member of a map.
pub(super) struct Child {
    /// The key as JSON spells it, and where it stands.
    pub key: Option<(String, Range<usize>)>,
    pub node: Node,
}

/// The value of a manifest's first document, or null if there is none.
pub fn read(text: &str) -> Result<Value, YamlError> {
    parse(text).map(|(value, _)| value)
}

/// The value of a manifest's first document, and where each part of it stands.
pub(super) fn parse(text: &str) -> Result<(Value, Node), YamlError> {
    let manifest = Dialect {
        typed_keys: None,
        // Only aliases can reach this.
        max_size: (256 << 20) + VALUE_SIZE * text.len(),
    };
    let mut first = (Value::Null, Node::leaf(0..0));
    each_document(text, manifest, |document| {
        first = document;
        false
    })?;
    Ok(first)
}

/// Only the first document must be valid. The list ends before a later one that is not.
pub fn documents(text: &str, dialect: Dialect) -> Result<Vec<Value>, YamlError> {
    let mut values = Vec::new();
    let read = each_document(text, dialect, |(value, _)| {
        values.push(value);
        true
    });
    match read {
        Err(error) if values.is_empty() => Err(error),
        _ => Ok(values),
    }
}

/// Whether a panic is the parser's. Those become errors, so there is no need to print them.
pub fn is_parser_panic(panic: &PanicHookInfo) -> bool {
    (panic.location()).is_some_and(|place| place.file().contains("libyaml-safer"))
}

/// Goes on for as long as `visit` returns true.
fn each_document(
    text: &str,
    dialect: Dialect,
    mut visit: impl FnMut((Value, Node)) -> bool,
) -> Result<(), YamlError> {
    let mut feed = LineFeed {
        text,
        taken: 0,
        shown: 0,
    };
    let mut reader = Reader {
        parser: Parser::new(),
        dialect,
        anchors: HashMap::new(),
        size: 0,
        line: None,
    };
    reader.parser.set_input(&mut feed);
    // The parser panics on a few malformed tags and at some ends of input.
    let read = catch_unwind(AssertUnwindSafe(|| {
        while reader.document()?.is_some_and(&mut visit) {}
        Ok(())
    }));
    let line = reader.line;
    drop(reader);
    let read = read.unwrap_or(Err("this is not valid YAML".into()));
    read.map_err(|problem| {
        let last_shown = line_after(text[..feed.shown].trim_end());
        let line = line.map_or(last_shown, |line| line.min(last_shown));
        YamlError { line, problem }
    })
}

/// Turns the parser's events into values and places, within the limits on depth and size.
struct Reader<R> {
    parser: Parser<R>,
    dialect: Dialect,
    /// Each value as it reads where booleans and numbers cannot stand, if that differs, and where they can.
    anchors: HashMap<String, (Option<Value>, Value)>,
    size: usize,
    /// The line of the last event or error, if the parser named one.
    line: Option<usize>,
}

impl<R: BufRead> Reader<R> {
    fn document(&mut self) -> Result<Option<(Value, Node)>, String> {
        let mut root = None;
        loop {
            let event = self.event()?;
            match event.data {
                EventData::StreamStart { .. } | EventData::DocumentStart { .. } => {}
                EventData::DocumentEnd { .. } | EventData::StreamEnd => return Ok(root),
                _ => root = Some(self.node(event, self.dialect.typed_keys.is_none(), 0)?),
            }
        }
    }

    fn node(
        &mut self,
        event: Event,
        is_typed: bool,
        depth: usize,
    ) -> Result<(Value, Node), String> {
        let mut node = Node::leaf(span(&event));
        self.charge(&Value::Null, depth)?;
        let (spelled, value, anchor) = match event.data {
            EventData::Alias { anchor } => {
                let found = self.anchors.get(&anchor).cloned();
                let (spelled, value) = found.ok_or("an alias has no anchor before it")?;
                self.charge(&value, depth)?;
                (spelled, value, None)
            }
            EventData::Scalar {
                anchor,
                tag,
                value: text,
                style,
                ..
            } => {
                let value = scalar(&text, style, tag.as_deref());
                let spelled = (value.is_boolean() || value.is_number()).then(|| text.into());
                (spelled, value, anchor)
            }
            EventData::SequenceStart { anchor, style, .. } => {
                node.is_flow = style == SequenceStyle::Flow;
                let mut list = Vec::new();
                while let Some(event) = self.entry_of(&mut node)? {
                    let (item, place) = self.node(event, is_typed, depth + 1)?;
                    list.push(item);
                    node.add(None, place);
                }
                (None, list.into(), anchor)
            }
            EventData::MappingStart { anchor, style, .. } => {
                node.is_flow = style == MappingStyle::Flow;
                (None, self.map(&mut node, is_typed, depth)?.into(), anchor)
            }
            _ => return Err("a value is missing".into()),
        };
        if let Some(anchor) = anchor {
            self.charge(&value, depth)?;
            (self.anchors).insert(anchor, (spelled.clone(), value.clone()));
        }
        Ok((spelled.filter(|_| !is_typed).unwrap_or(value), node))
    }

    /// Of two equal keys the later counts, even if `<<` brings it.
    fn map(
        &mut self,
        node: &mut Node,
        is_typed: bool,
        depth: usize,
    ) -> Result<Map<String, Value>, String> {
        let (mut map, typed_keys) = (Map::new(), self.dialect.typed_keys);
        while let Some(event) = self.entry_of(node)? {
            let is_merge = matches!(&event.data, EventData::Scalar { value, style, .. }
                if value == "<<" && *style == ScalarStyle::Plain);
            let (key, key_place) = self.node(event, typed_keys.is_none(), depth + 1)?;
            let key = match key {
                Value::String(text) => text,
                // kubectl prints a float key in single precision.
                Value::Number(number) if number.is_f64() => {
                    (number.as_f64().unwrap_or_default() as f32).to_string()
                }
                Value::Number(_) | Value::Bool(_) => key.to_string(),
                Value::Null if typed_keys.is_some() => String::new(),
                _ => return Err("a key must be a string, a number or a boolean".into()),
            };
            let is_typed = is_typed || typed_keys.is_some_and(|keys| keys.contains(&&*key));
            let event = self.event()?;
            let (value, place) = self.node(event, is_typed, depth + 1)?;
            if is_merge {
                merge(&mut map, value)?;
            } else {
                map.insert(key.clone(), value);
            }
            node.add(Some((key, key_place.span)), place);
        }
        Ok(map)
    }

    /// The first event of a collection's next entry, or none at its end.
    fn entry_of(&mut self, collection: &mut Node) -> Result<Option<Event>, String> {
        let event = self.event()?;
        if !matches!(event.data, EventData::SequenceEnd | EventData::MappingEnd) {
            return Ok(Some(event));
        }
        // A block has no closing token, so its end event stands wherever the next thing begins.
        if collection.is_flow {
            collection.span.end = collection.span.end.max(span(&event).end);
        }
        Ok(None)
    }

    fn event(&mut self) -> Result<Event, String> {
        self.line = None;
        let event = self.parser.parse().map_err(|error| {
            // The mark of a forbidden character has no line.
            let mark = error
                .problem_mark()
                .filter(|_| error.kind() != ErrorKind::Reader);
            self.line = mark.map(|at| at.line as usize + 1);
            error.problem().to_owned()
        })?;
        self.line = Some(event.start_mark.line as usize + 1);
        Ok(event)
    }

    /// Counts one copy of a value, and checks how deep it reaches.
    fn charge(&mut self, value: &Value, depth: usize) -> Result<(), String> {
        self.size += VALUE_SIZE + value.as_str().map_or(0, str::len);
        if depth >= MAX_DEPTH {
            return Err("it is nested too deeply".into());
        } else if self.size > self.dialect.max_size {
            return Err(format!(
                "its values take over {} MiB",
                self.dialect.max_size >> 20
            ));
        }
        match value {
            Value::Array(list) => (list.iter()).try_for_each(|item| self.charge(item, depth + 1)),
            Value::Object(map) => map.iter().try_for_each(|(key, member)| {
                self.size += key.len();
                self.charge(member, depth + 1)
            }),
            _ => Ok(()),
        }
    }
}

impl Node {
    fn leaf(span: Range<usize>) -> Self {
        Self {
            span,
            is_flow: false,
            entries: Vec::new(),
        }
    }

    fn add(&mut self, key: Option<(String, Range<usize>)>, node: Self) {
        self.span.end = node.span.end;
        self.entries.push(Child { key, node });
    }
}

fn span(event: &Event) -> Range<usize> {
    event.start_mark.index as usize..event.end_mark.index as usize
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&str>) -> Value {
    match tag.map(|tag| tag.trim_start_matches("tag:yaml.org,2002:")) {
        None if style == ScalarStyle::Plain => resolve(text),
        Some("bool" | "int" | "float" | "null") => resolve(text),
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
            bytes
                .map_or(text.into(), |it| String::from_utf8_lossy(&it).into_owned())
                .into()
        }
        _ => text.into(),
    }
}

fn merge(map: &mut Map<String, Value>, sources: Value) -> Result<(), &'static str> {
    let sources = match sources {
        Value::Array(sources) => sources,
        source => vec![source],
    };
    for source in sources.into_iter().rev() {
        match source {
            Value::Object(members) => map.extend(members),
            Value::Null => {}
            _ => return Err("`<<` must be followed by a map, or a list of maps"),
        }
    }
    Ok(())
}
