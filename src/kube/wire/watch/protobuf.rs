//! Protobuf events: each a four-byte length and a `WatchEvent`.

use super::event::{Event, EventKind, ObjectId, parse_version};
use crate::kube::wire::protobuf::{
    fields::{encode_bytes, in_prefix},
    identity_in_prefix,
};

const LENGTH: usize = 4;
// In `WatchEvent`, and in the `RawExtension` that holds its object.
const TYPE: u64 = 1;
const OBJECT: u64 = 2;
const RAW: u64 = 1;
/// Before the resourceVersion come only the type, names and the UID, all of bounded length.
const PREFIX: usize = 2048;

/// How far the current frame has been read.
#[derive(Default)]
pub struct FrameScanner {
    /// The start of a frame that did not come in one piece.
    head: Vec<u8>,
    /// How much of that frame has gone by.
    seen: usize,
}

impl FrameScanner {
    /// Calls `on_event` for each frame that ends in `chunk`.
    pub fn feed(&mut self, mut chunk: &[u8], mut on_event: impl FnMut(Event, usize)) {
        let length = chunk.len();
        while !chunk.is_empty() {
            if self.is_between_events()
                && let Some((frame, rest)) =
                    frame_size(chunk).and_then(|size| chunk.split_at_checked(size))
            {
                on_event(read(&frame[..frame.len().min(PREFIX)]), length - rest.len());
                chunk = rest;
                continue;
            }
            let wanted = frame_size(&self.head).unwrap_or(LENGTH) - self.seen;
            let (part, rest) = chunk.split_at(wanted.min(chunk.len()));
            self.head
                .extend_from_slice(&part[..part.len().min(PREFIX - self.head.len())]);
            self.seen += part.len();
            chunk = rest;
            if frame_size(&self.head) == Some(self.seen) {
                on_event(read(&std::mem::take(self).head), length - rest.len());
            }
        }
    }

    /// Whether no frame is half read.
    pub fn is_between_events(&self) -> bool {
        self.seen == 0
    }
}

fn frame_size(frame: &[u8]) -> Option<usize> {
    Some((u32::from_be_bytes(*frame.first_chunk()?) as usize).saturating_add(LENGTH))
}

fn read(frame: &[u8]) -> Event {
    let kind = in_prefix(&frame[LENGTH..], TYPE);
    let [namespace, name, version] = identity_in_prefix(object(frame).unwrap_or_default());
    Event {
        kind: kind
            .map(|(kind, _)| EventKind::parse(kind))
            .unwrap_or_default(),
        version: parse_version(version),
        object: ObjectId::new(namespace, name),
    }
}

/// What there is of the object in a frame.
pub fn object(frame: &[u8]) -> Option<&[u8]> {
    let (extension, _) = in_prefix(frame.get(LENGTH..)?, OBJECT)?;
    in_prefix(extension, RAW).map(|(object, _)| object)
}

/// The frame of an event.
pub fn frame(kind: &str, object: &[u8]) -> Vec<u8> {
    let kind = encode_bytes(TYPE, kind.as_bytes());
    let object = encode_bytes(OBJECT, &encode_bytes(RAW, object));
    let length = (kind.len() + object.len()) as u32;
    [&length.to_be_bytes()[..], &kind, &object].concat()
}
