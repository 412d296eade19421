//! The text encodings that kubectl reads. Windows PowerShell writes UTF-16 with a byte order mark.

/// Bytes that are not text in the encoding that they announce.
#[derive(Debug, thiserror::Error)]
#[error("the text is neither UTF-8, nor UTF-16 with a byte order mark")]
pub struct Undecodable {
    /// The text up to the fault.
    pub before: String,
}

/// How a file's text is encoded.
#[derive(Clone, Copy)]
pub enum Encoding {
    Utf8,
    Utf16Le,
    Utf16Be,
}

impl Encoding {
    /// Goes by the byte order mark.
    pub fn of(input: &[u8]) -> Self {
        match input {
            [0xff, 0xfe, ..] => Self::Utf16Le,
            [0xfe, 0xff, ..] => Self::Utf16Be,
            _ => Self::Utf8,
        }
    }

    /// A byte order mark stays in the text, and so comes back in `encode`.
    pub fn decode(self, input: &[u8]) -> Result<String, Undecodable> {
        let invalid = |before: &str| Undecodable {
            before: before.into(),
        };
        let unit = match self {
            Self::Utf16Le => u16::from_le_bytes,
            Self::Utf16Be => u16::from_be_bytes,
            Self::Utf8 => {
                let valid = input.utf8_chunks().next().map_or("", |chunk| chunk.valid());
                return match valid.len() == input.len() {
                    true => Ok(valid.into()),
                    false => Err(invalid(valid)),
                };
            }
        };
        let (pairs, rest) = input.as_chunks();
        let mut text = String::new();
        for decoded in char::decode_utf16(pairs.iter().copied().map(unit)) {
            text.push(decoded.map_err(|_| invalid(&text))?);
        }
        match rest {
            [] => Ok(text),
            _ => Err(invalid(&text)),
        }
    }

    /// The reverse of [`Self::decode`].
    pub fn encode(self, text: &str) -> Vec<u8> {
        match self {
            Self::Utf8 => text.into(),
            Self::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        }
    }
}
