//! Builds JSON values from a YAML parser's events, by the rules of kubectl's go-yaml.
//!
//! serde-saphyr's own values would differ: they forget how a number was spelled, and give a merge
//! key another precedence, which can change the user.

use std::collections::HashMap;

use anyhow::{Context, anyhow, bail, ensure};
use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{self, Event, Parser, StrInput};

use super::scalar::{Scalar, is_typed};
use crate::base::encoding::Encoding;

const MAX_DEPTH: usize = 128;
/// About the bytes of memory that one file's values may take. Aliases can multiply them.
const MAX_SIZE: usize = 32 << 20;
const NODE_SIZE: usize = 128;

/// The documents of YAML or JSON text. Only the first must be valid; the list ends before a later
/// one that is not. No error quotes the text, where a token or key may stand.
pub fn documents(content: &[u8]) -> anyhow::Result<Vec<Value>> {
    let text = Encoding::of(content).decode(content)?;
    let options = granit_parser::options! {
        emit_comments: false,
        block_scalar_eof_without_line_feed: true,
    };
    let mut reader = Reader {
        parser: Parser::new_from_str_with_options(text.trim_start_matches('\u{feff}'), options),
        anchors: HashMap::new(),
        size: 0,
    };
    let mut documents = Vec::new();
    loop {
        match reader.document() {
            Ok(Some(document)) => documents.push(document),
            Err(error) if documents.is_empty() => return Err(error),
            Ok(None) | Err(_) => return Ok(documents),
        }
    }
}

/// Turns the parser's events into values, within the limits on depth and size.
struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchored>,
    size: usize,
}

/// A parsed value. A scalar stays untyped, since an alias may use it under another key.
#[derive(Clone)]
enum Node {
    Scalar(Scalar),
    Collection(Value),
}

/// The value of an anchor, and the memory that each copy of it takes.
struct Anchored {
    node: Node,
    size: usize,
}

impl<'a> Reader<'a> {
    fn document(&mut self) -> anyhow::Result<Option<Value>> {
        loop {
            match self.event()? {
                Event::StreamEnd => return Ok(None),
                Event::DocumentStart(..) => {
                    return Ok(self.node(false, 0)?.map(|node| node.value(false)));
                }
                _ => {}
            }
        }
    }

    /// The next node, or none at the end of a collection.
    fn node(&mut self, typed: bool, depth: usize) -> anyhow::Result<Option<Node>> {
        ensure!(depth < MAX_DEPTH, "it is nested too deeply");
        let size_before = self.size;
        let (node, anchor) = match self.event()? {
            Event::Scalar(text, style, anchor, tag) => {
                self.charge(text.len())?;
                let scalar = Scalar::new(&text, style, tag.as_deref());
                (Node::Scalar(scalar), anchor)
            }
            Event::SequenceStart(_, anchor, _) => {
                let mut list = Vec::new();
                while let Some(item) = self.node(typed, depth + 1)? {
                    list.push(item.value(typed));
                }
                (Node::Collection(list.into()), anchor)
            }
            Event::MappingStart(_, anchor, _) => {
                (Node::Collection(self.map(typed, depth)?.into()), anchor)
            }
            Event::Alias(anchor) => return self.alias(anchor, depth).map(Some),
            _ => return Ok(None),
        };
        self.charge(NODE_SIZE)?;
        if anchor != 0 {
            let size = self.size - size_before;
            self.charge(size)?;
            let node = node.clone();
            self.anchors.insert(anchor, Anchored { node, size });
        }
        Ok(Some(node))
    }

    /// Of two equal keys the later counts, even if `<<` brings it.
    fn map(&mut self, typed: bool, depth: usize) -> anyhow::Result<Map<String, Value>> {
        let mut map = Map::new();
        while let Some(key) = self.node(false, depth + 1)? {
            let Node::Scalar(key) = key else {
                bail!("it has a key that is not a string");
            };
            let typed = typed || is_typed(&key.text);
            let value = self.node(typed, depth + 1)?;
            let value = value.map_or(Value::Null, |node| node.value(typed));
            if !(key.is_bare && key.text == "<<") {
                map.insert(key.text, value);
                continue;
            }
            let sources = match value {
                Value::Array(sources) => sources,
                source => vec![source],
            };
            for source in sources.into_iter().rev() {
                match source {
                    Value::Object(members) => map.extend(members),
                    Value::Null => {}
                    _ => bail!("`<<` must be followed by a map, or a list of maps"),
                }
            }
        }
        Ok(map)
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> anyhow::Result<Node> {
        let anchored = self.anchors.get(&anchor);
        let Anchored { node, size } = anchored.context("an anchor contains itself")?;
        if let Node::Collection(value) = node {
            ensure!(depth + height(value) < MAX_DEPTH, "it is nested too deeply");
        }
        let (node, size) = (node.clone(), *size);
        self.charge(size)?;
        Ok(node)
    }

    fn event(&mut self) -> anyhow::Result<Event<'a>> {
        match self.parser.next_event() {
            Some(Ok((event, _))) => Ok(event),
            Some(Err(error)) => Err(anyhow!(
                "it is not valid YAML at line {}, column {}",
                error.marker().line(),
                error.marker().col() + 1
            )),
            None => Ok(Event::StreamEnd),
        }
    }

    fn charge(&mut self, size: usize) -> anyhow::Result<()> {
        self.size += size;
        ensure!(
            self.size <= MAX_SIZE,
            "its values take over {} MiB",
            MAX_SIZE >> 20
        );
        Ok(())
    }
}

impl Node {
    fn value(self, typed: bool) -> Value {
        match self {
            Self::Scalar(scalar) => scalar.value(typed),
            Self::Collection(value) => value,
        }
    }
}

fn height(value: &Value) -> usize {
    let below = match value {
        Value::Array(list) => list.iter().map(height).max(),
        Value::Object(map) => map.values().map(height).max(),
        _ => None,
    };
    below.map_or(0, |below| below + 1)
}
