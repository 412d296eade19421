//! Parses a document into its value, and a tree that says where each part of it stands.

use std::{collections::HashMap, ops::Range, panic::catch_unwind};

use base64::prelude::*;
use libyaml_safer::{Event, EventData, MappingStyle, Parser, ScalarStyle, SequenceStyle};
use serde_json::{Map, Value};

use super::scalar::resolve;

/// Above the deepest CRD schemas.
const MAX_DEPTH: usize = 128;
/// About the bytes of memory that the copies made for anchors and aliases may take.
const MAX_COPIED: usize = 256 << 20;
const VALUE_SIZE: usize = 128;

/// Why a document cannot be read. It never quotes the text, which may be a Secret's.
#[derive(Debug)]
pub struct YamlError {
    /// From zero.
    pub line: usize,
    pub problem: String,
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

/// The value of the first document, or null if there is none.
pub fn read(text: &str) -> Result<Value, YamlError> {
    parse(text).map(|(value, _)| value)
}

/// The value of the first document, and where each part of it stands.
pub(super) fn parse(text: &str) -> Result<(Value, Node), YamlError> {
    // The parser panics on a few malformed tags and at some ends of input.
    let parsed = catch_unwind(|| {
        let mut parser = Parser::new();
        parser.set_input(text.as_bytes());
        let mut reader = Reader {
            parser,
            anchors: HashMap::new(),
            copied: 0,
            line: 0,
        };
        reader.document().map_err(|problem| YamlError {
            line: reader.line,
            problem,
        })
    });
    parsed.unwrap_or_else(|_| {
        let problem = "this is not valid YAML".into();
        Err(YamlError { line: 0, problem })
    })
}

/// Turns the parser's events into values and places, within the limits on depth and size.
struct Reader<'a> {
    parser: Parser<&'a [u8]>,
    anchors: HashMap<String, Value>,
    copied: usize,
    line: usize,
}

impl Reader<'_> {
    fn document(&mut self) -> Result<(Value, Node), String> {
        let mut root = (Value::Null, Node::leaf(0..0));
        loop {
            let event = self.event()?;
            match event.data {
                EventData::StreamStart { .. } | EventData::DocumentStart { .. } => {}
                EventData::DocumentEnd { .. } | EventData::StreamEnd => return Ok(root),
                _ => root = self.node(event, 0)?,
            }
        }
    }

    fn node(&mut self, event: Event, depth: usize) -> Result<(Value, Node), String> {
        let mut node = Node::leaf(span(&event));
        let (value, anchor) = match event.data {
            _ if depth >= MAX_DEPTH => return Err("it is nested too deeply".into()),
            EventData::Alias { anchor } => {
                let value = self.anchors.get(&anchor).cloned();
                let value = value.ok_or("an alias has no anchor before it")?;
                self.charge(&value, depth)?;
                (value, None)
            }
            EventData::Scalar {
                anchor,
                tag,
                value,
                style,
                ..
            } => (scalar(value, style, tag.as_deref()), anchor),
            EventData::SequenceStart { anchor, style, .. } => {
                node.is_flow = style == SequenceStyle::Flow;
                let mut list = Vec::new();
                while let Some(event) = self.entry_of(&mut node)? {
                    let (item, place) = self.node(event, depth + 1)?;
                    list.push(item);
                    node.add(None, place);
                }
                (list.into(), anchor)
            }
            EventData::MappingStart { anchor, style, .. } => {
                node.is_flow = style == MappingStyle::Flow;
                (self.map(&mut node, depth)?.into(), anchor)
            }
            _ => return Err("a value is missing".into()),
        };
        if let Some(anchor) = anchor {
            self.charge(&value, depth)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok((value, node))
    }

    /// Of two equal keys the later counts, even if `<<` brings it.
    fn map(&mut self, node: &mut Node, depth: usize) -> Result<Map<String, Value>, String> {
        let mut map = Map::new();
        while let Some(event) = self.entry_of(node)? {
            let is_merge = matches!(&event.data, EventData::Scalar { value, style, .. }
                if value == "<<" && *style == ScalarStyle::Plain);
            let (key, key_place) = self.node(event, depth + 1)?;
            let key = match key {
                Value::String(text) => text,
                // kubectl prints a float key in single precision.
                Value::Number(number) if number.is_f64() => {
                    (number.as_f64().unwrap_or_default() as f32).to_string()
                }
                Value::Number(_) | Value::Bool(_) => key.to_string(),
                _ => return Err("a key must be a string, a number or a boolean".into()),
            };
            let event = self.event()?;
            let (value, place) = self.node(event, depth + 1)?;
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
        let event = self.parser.parse().map_err(|error| {
            self.line = error
                .problem_mark()
                .map_or(self.line, |at| at.line as usize);
            error.problem().to_owned()
        })?;
        self.line = event.start_mark.line as usize;
        Ok(event)
    }

    /// Counts one copy of a value, and checks how deep it reaches.
    fn charge(&mut self, value: &Value, depth: usize) -> Result<(), String> {
        self.copied += VALUE_SIZE + value.as_str().map_or(0, str::len);
        if self.copied > MAX_COPIED || depth >= MAX_DEPTH {
            return Err("its aliases expand to too much".into());
        }
        match value {
            Value::Array(list) => (list.iter()).try_for_each(|item| self.charge(item, depth + 1)),
            Value::Object(map) => map.iter().try_for_each(|(key, member)| {
                self.copied += key.len();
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

fn scalar(text: String, style: ScalarStyle, tag: Option<&str>) -> Value {
    match tag.map(|tag| tag.trim_start_matches("tag:yaml.org,2002:")) {
        None if style == ScalarStyle::Plain => resolve(&text),
        Some("bool" | "int" | "float" | "null") => resolve(&text),
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.split_whitespace().collect::<String>());
            bytes
                .map_or(text, |it| String::from_utf8_lossy(&it).into())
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
        let Value::Object(members) = source else {
            return Err("`<<` must be followed by a map, or a list of maps");
        };
        map.extend(members);
    }
    Ok(())
}
