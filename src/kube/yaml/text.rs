//! A file's bytes as text, and that text as lines.

use std::io::{self, BufRead, Read};

/// Why a document cannot be read. It never quotes the text, which may be a Secret's.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct YamlError {
    /// Counted from 1.
    pub line: usize,
    pub problem: String,
}

/// Reads the encodings that kubectl does. Windows PowerShell writes UTF-16 with a byte order mark.
pub fn decode(bytes: &[u8]) -> Result<String, YamlError> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into()),
        (text, ..) => Err(YamlError {
            line: line_after(text.split('\u{fffd}').next().unwrap_or_default()),
            problem: "the text is neither UTF-8, nor UTF-16 with a byte order mark".into(),
        }),
    }
}

/// The number of the line on which a text ends, counted from 1.
pub fn line_after(text: &str) -> usize {
    let ended = lines(text).filter(|line| line.ends_with(['\n', '\r']));
    1 + ended.count()
}

/// Each with its ending, which in YAML is LF, CRLF or CR.
pub fn lines(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let end = text.find(['\n', '\r']).map_or(text.len(), |at| {
            at + 1 + usize::from(text[at..].starts_with("\r\n"))
        });
        let line;
        (line, text) = text.split_at(end);
        (!line.is_empty()).then_some(line)
    })
}

/// Gives the parser one line at a time, so that the line is known of a failure that names none.
pub(super) struct LineFeed<'a> {
    pub text: &'a str,
    /// How much the parser has taken, and how much it has been shown.
    pub taken: usize,
    pub shown: usize,
}

impl BufRead for LineFeed<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let rest = &self.text.as_bytes()[self.taken..];
        let line = memchr::memchr2(b'\n', b'\r', rest).map_or(rest.len(), |at| at + 1);
        self.shown = self.taken + line;
        Ok(&rest[..line])
    }

    fn consume(&mut self, bytes: usize) {
        self.taken += bytes;
    }
}

impl Read for LineFeed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.fill_buf()?.read(buffer)?;
        self.consume(bytes);
        Ok(bytes)
    }
}
