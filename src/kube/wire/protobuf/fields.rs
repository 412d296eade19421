//! The protobuf wire format, with no schema.

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const BYTES: u64 = 2;
const FIXED32: u64 = 5;

/// One field of a message.
pub struct Field<'a> {
    pub number: u64,
    /// The value of a varint field.
    pub integer: u64,
    /// The content of a string or message field.
    pub bytes: &'a [u8],
    /// The field as encoded, tag and all.
    pub encoded: &'a [u8],
    /// The input ended inside `bytes`.
    cut: bool,
}

/// The fields of a whole message. None if it is malformed.
pub fn parse(mut message: &[u8]) -> Option<Vec<Field<'_>>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        fields.push(next(&mut message).filter(|field| !field.cut)?);
        // An object's envelope, top level and metadata have a few thousand at the very most.
        if fields.len() > 1 << 16 {
            return None;
        }
    }
    Some(fields)
}

/// The content of a field that a whole message has exactly once. Decoders merge repeats, and no
/// Kubernetes client writes them.
pub fn only(message: &[u8], number: u64) -> Option<&[u8]> {
    let mut matches = parse(message)?
        .into_iter()
        .filter(|field| field.number == number);
    matches
        .next()
        .filter(|_| matches.next().is_none())
        .map(|field| field.bytes)
}

/// What there is of a field in the first part of a message, and whether that is all of it.
pub fn in_prefix(mut message: &[u8], number: u64) -> Option<(&[u8], bool)> {
    std::iter::from_fn(|| next(&mut message))
        .find(|field| field.number == number)
        .map(|field| (field.bytes, !field.cut))
}

/// The message with `encoded` in the place of field `number`.
pub fn replace(message: &[u8], number: u64, encoded: &[u8]) -> Option<Vec<u8>> {
    let fields = parse(message)?;
    let place = fields
        .iter()
        .position(|field| field.number >= number)
        .unwrap_or(fields.len());
    let (before, after) = fields.split_at(place);
    let after = after.iter().filter(|field| field.number != number);
    let parts = before
        .iter()
        .map(|field| field.encoded)
        .chain([encoded])
        .chain(after.map(|field| field.encoded));
    Some(parts.collect::<Vec<_>>().concat())
}

/// A string or message field, with its tag.
pub fn encode_bytes(number: u64, bytes: &[u8]) -> Vec<u8> {
    [
        &encode_varint(number << 3 | BYTES),
        &encode_varint(bytes.len() as u64),
        bytes,
    ]
    .concat()
}

/// A varint field, with its tag.
pub fn encode_integer(number: u64, value: u64) -> Vec<u8> {
    [encode_varint(number << 3 | VARINT), encode_varint(value)].concat()
}

fn next<'a>(input: &mut &'a [u8]) -> Option<Field<'a>> {
    let start = *input;
    let tag = varint(input)?;
    let (integer, length) = match tag & 7 {
        VARINT => (varint(input)?, 0),
        BYTES => (0, usize::try_from(varint(input)?).ok()?),
        FIXED64 => (0, 8),
        FIXED32 => (0, 4),
        _ => return None,
    };
    let (bytes, rest) = input.split_at(length.min(input.len()));
    *input = rest;
    let encoded = &start[..start.len() - rest.len()];
    Some(Field {
        number: tag >> 3,
        integer,
        bytes,
        encoded,
        cut: bytes.len() < length,
    })
}

fn varint(input: &mut &[u8]) -> Option<u64> {
    let last = input.iter().take(10).position(|byte| byte & 0x80 == 0)?;
    let (bytes, rest) = input.split_at(last + 1);
    *input = rest;
    Some(
        bytes
            .iter()
            .rev()
            .fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)),
    )
}

fn encode_varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}
