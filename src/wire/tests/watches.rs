use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::json;

use super::protobuf_object;
use crate::wire::{
    object::Encoding,
    protobuf::fields::encode_bytes,
    watch::{Event, EventKind, Scanner},
};

fn encode(encoding: Encoding, kind: &str, version: u64, noise: &str) -> Vec<u8> {
    let version = version.to_string();
    if encoding == Encoding::Protobuf {
        let object = protobuf_object(
            &[encode_bytes(1, b"a"), encode_bytes(6, version.as_bytes())],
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
    let object = json!({"data": decoy, "type": noise, "metadata": {"annotations": decoy, "name": "resourceVersion", "resourceVersion": version}});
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
        .for_each(|chunk| scanner.feed(chunk, |event| events.push(event)));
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
            select(vec![("ADDED", EventKind::Added), ("DELETED", EventKind::Changed), ("BOOKMARK", EventKind::Bookmark)]),
            any::<u64>(),
            "[\"\\\\{}\\[\\]:,\né]{0,30}",
        ), 1..4),
        piece in prop_oneof![1..9usize, 1..9000usize],
    ) {
        let stream: Vec<u8> = events.iter().flat_map(|((name, _), version, noise)| encode(encoding, name, *version, noise)).collect();
        let expected: Vec<_> = events.iter().map(|&((_, kind), version, _)| Event { kind, version: Some(version) }).collect();
        assert_eq!(scan(encoding, &stream, piece), (expected.clone(), true));
        assert_eq!(scan(encoding, &stream[..stream.len() - 1], piece), (expected[..expected.len() - 1].to_vec(), false));
    }

    #[test]
    fn the_cuts_make_no_difference_to_garbage_either(
        encoding in encodings(), stream in vec(select(b"\0\0\0\x01\x02\n\x12\"\\{}:".to_vec()), 1..200), piece in 1..9usize,
    ) {
        assert_eq!(scan(encoding, &stream, piece), scan(encoding, &stream, stream.len()));
    }
}
