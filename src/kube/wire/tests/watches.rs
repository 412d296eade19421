use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::json;
use tungstenite::protocol::frame::{
    Frame,
    coding::{Data, OpCode},
};

use super::protobuf_object;
use crate::kube::wire::{
    object::Encoding,
    protobuf::fields::encode_bytes,
    watch::{Event, EventKind, ObjectId, Scanner},
};

fn encode(encoding: Encoding, kind: &str, version: u64, noise: &str) -> Vec<u8> {
    let version = version.to_string();
    if encoding == Encoding::Protobuf {
        let object = protobuf_object(
            &[
                encode_bytes(1, b"resourceVersion"),
                encode_bytes(3, b"name"),
                encode_bytes(6, version.as_bytes()),
            ],
            noise.repeat(200).as_bytes(),
        );
        let event = [
            encode_bytes(1, kind.as_bytes()),
            encode_bytes(2, &encode_bytes(1, &object)),
        ]
        .concat();
        return [&(event.len() as u32).to_be_bytes()[..], &event].concat();
    }
    let decoy = json!({"type": "ERROR", "metadata": {"resourceVersion": "1"}, "resourceVersion": "2", noise: [noise]});
    let object = json!({"data": decoy, "type": noise, "metadata": {"annotations": decoy, "labels": {"name": "decoy"}, "name": "resourceVersion", "namespace": "name", "resourceVersion": version}});
    let event = if noise.len().is_multiple_of(2) {
        json!({"type": kind, "object": object})
    } else {
        json!({"object": object, "type": kind})
    };
    format!("{event}\n").into_bytes()
}

fn scan(encoding: Encoding, stream: &[u8], piece: usize) -> (Vec<Event>, bool) {
    let (mut scanner, mut events) = (Scanner::new(encoding), Vec::new());
    stream
        .chunks(piece)
        .for_each(|chunk| scanner.feed(chunk, |event, _| events.push(event)));
    (events, scanner.is_between_events())
}

fn encodings() -> impl Strategy<Value = Encoding> {
    select(vec![Encoding::Json, Encoding::Protobuf])
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn each_event_is_reported_at_its_last_byte_however_the_stream_is_cut(
        encoding in encodings(),
        events in vec((
            select(vec![("ADDED", EventKind::Added), ("DELETED", EventKind::Deleted), ("BOOKMARK", EventKind::Bookmark)]),
            any::<u64>(),
            "[\"\\\\{}\\[\\]:,\né]{0,30}",
        ), 1..4),
        piece in prop_oneof![1..9usize, 1..9000usize],
    ) {
        let stream: Vec<u8> = events.iter().flat_map(|((name, _), version, noise)| encode(encoding, name, *version, noise)).collect();
        let expected: Vec<_> = events.iter().map(|&((_, kind), version, _)| Event { kind, version: Some(version), object: ObjectId::new(b"name", b"resourceVersion") }).collect();
        assert_eq!(scan(encoding, &stream, piece), (expected.clone(), true));
        assert_eq!(scan(encoding, &stream[..stream.len() - 1], piece), (expected[..expected.len() - 1].to_vec(), false));
    }

    #[test]
    fn a_websocket_message_is_an_event_however_it_is_framed_and_cut(
        size in select(vec![7, 126, 700]), has_newline: bool, piece in prop_oneof![1..9usize, 1..9000usize],
    ) {
        let event = encode(Encoding::Json, "ADDED", 5, &"x".repeat(100));
        let parts: Vec<_> = event[..event.len() - usize::from(!has_newline)].chunks(size).collect();
        let mut message = Vec::new();
        for (at, part) in parts.iter().enumerate() {
            let kind = if at == 0 { Data::Text } else { Data::Continue };
            Frame::ping(&b"\n"[..]).format(&mut message).unwrap();
            Frame::message(part.to_vec(), OpCode::Data(kind), at + 1 == parts.len()).format(&mut message).unwrap();
        }
        let (mut scanner, mut events) = (Scanner::websocket(), Vec::new());
        for chunk in message.repeat(2).chunks(piece) {
            scanner.feed(chunk, |event, _| events.push(event));
        }
        assert_eq!(events, scan(Encoding::Json, &event.repeat(2), piece).0);
        assert!(scanner.is_between_events());
    }

    #[test]
    fn the_cuts_make_no_difference_to_garbage_either(
        encoding in encodings(), stream in vec(select(b"\0\0\0\x01\x02\n\x12\"\\{}:".to_vec()), 1..200), piece in 1..9usize,
    ) {
        assert_eq!(scan(encoding, &stream, piece), scan(encoding, &stream, stream.len()));
    }
}
