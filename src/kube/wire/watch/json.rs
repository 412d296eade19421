//! JSON events: one to a line. A line is read only until its type and version are known.
//! The API server writes the name and the namespace before the version.

use memchr::memchr;

use super::event::{Event, EventKind, ObjectId, parse_version};

const VERSION_PATH: [&[u8]; 3] = [b"object", b"metadata", b"resourceVersion"];
/// Longer than any name or version looked for.
const MAX_TEXT: usize = 24;

/// How far the current line has been read.
#[derive(Default)]
pub struct LineScanner {
    started: bool,
    kind: Option<EventKind>,
    version: Option<Option<u64>>,
    object: ObjectId,
    /// Open maps and lists.
    depth: usize,
    /// How many of those, from the outside, lead to the version.
    on_path: usize,
    in_string: bool,
    escaped: bool,
    /// The last string, if it stood on the path. `text_length` goes on counting when this is full.
    text: [u8; MAX_TEXT],
    text_length: usize,
    /// What the value after the last colon is.
    expected: Expected,
}

/// What the next value means to the scanner.
#[derive(Clone, Copy, Default, PartialEq)]
enum Expected {
    #[default]
    Nothing,
    Kind,
    NextOnPath,
    Namespace,
    Name,
}

impl LineScanner {
    /// Calls `on_event` for each line that ends in `chunk`.
    pub fn feed(&mut self, mut chunk: &[u8], mut on_event: impl FnMut(Event, usize)) {
        let length = chunk.len();
        while let Some(end) = memchr(b'\n', chunk) {
            self.scan(&chunk[..end]);
            let line = std::mem::take(self);
            chunk = &chunk[end + 1..];
            if line.started {
                let event = Event {
                    kind: line.kind.unwrap_or_default(),
                    version: line.version.flatten(),
                    object: line.object,
                };
                on_event(event, length - chunk.len());
            }
        }
        self.scan(chunk);
    }

    /// Whether no line is half read.
    pub fn is_between_events(&self) -> bool {
        !self.started
    }

    fn scan(&mut self, mut part: &[u8]) {
        self.started |= !part.is_empty();
        while !part.is_empty() && (self.kind.is_none() || self.version.is_none()) {
            let used = if self.in_string {
                self.string(part)
            } else {
                self.structure(part)
            };
            part = &part[used..];
        }
    }

    /// Reads up to the start of the next string.
    fn structure(&mut self, part: &[u8]) -> usize {
        for (at, byte) in part.iter().enumerate() {
            match byte {
                b'"' => {
                    (self.in_string, self.text_length) = (true, 0);
                    return at + 1;
                }
                b':' if self.depth == self.on_path => {
                    self.expected = match self.text() {
                        Some(b"type") if self.depth == 1 => Expected::Kind,
                        Some(b"namespace") if self.depth == VERSION_PATH.len() => {
                            Expected::Namespace
                        }
                        Some(b"name") if self.depth == VERSION_PATH.len() => Expected::Name,
                        Some(name)
                            if VERSION_PATH.get(self.depth.wrapping_sub(1)) == Some(&name) =>
                        {
                            Expected::NextOnPath
                        }
                        _ => Expected::Nothing,
                    };
                }
                b'{' | b'[' => {
                    let leads_on = self.depth == 0
                        || std::mem::take(&mut self.expected) == Expected::NextOnPath;
                    self.depth += 1;
                    if leads_on && *byte == b'{' {
                        self.on_path = self.depth;
                    }
                }
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    self.on_path = self.on_path.min(self.depth);
                    self.expected = Expected::Nothing;
                }
                b',' => self.expected = Expected::Nothing,
                _ => {}
            }
        }
        part.len()
    }

    /// Reads up to the end of the string, or to its next escape.
    fn string(&mut self, part: &[u8]) -> usize {
        let from = usize::from(std::mem::take(&mut self.escaped));
        let stop = memchr::memchr2(b'"', b'\\', &part[from..]).map(|at| from + at);
        let content = &part[..stop.unwrap_or(part.len())];
        let end = self.text_length.saturating_add(content.len());
        if self.depth == self.on_path
            && let Some(room) = self.text.get_mut(self.text_length..end)
        {
            room.copy_from_slice(content);
        }
        self.text_length = end;
        match self.expected {
            Expected::Namespace => self.object.namespace.add(content),
            Expected::Name => self.object.name.add(content),
            _ => {}
        }
        let Some(stop) = stop else {
            return part.len();
        };
        if part[stop] == b'\\' {
            // Nothing that is looked for has an escape in it.
            (self.escaped, self.text_length) = (true, usize::MAX);
        } else {
            self.in_string = false;
            match std::mem::take(&mut self.expected) {
                Expected::Kind => {
                    self.kind = self
                        .kind
                        .or(Some(self.text().map(EventKind::parse).unwrap_or_default()))
                }
                Expected::NextOnPath if self.depth == VERSION_PATH.len() => {
                    self.version = self.version.or(Some(self.text().and_then(parse_version)));
                }
                _ => {}
            }
        }
        stop + 1
    }

    fn text(&self) -> Option<&[u8]> {
        self.text.get(..self.text_length)
    }
}
