#![no_main]

use restatus_fuzz::wire::{object::Encoding, watch::Scanner};

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (piece, stream) = (usize::from(input.0) + 1, input.1);
    for encoding in [Some(Encoding::Json), Some(Encoding::Protobuf), None] {
        let scan = |piece| {
            let mut scanner = encoding.map_or_else(Scanner::websocket, Scanner::new);
            let mut events = Vec::new();
            for chunk in stream.chunks(piece) {
                scanner.feed(chunk, |event, _| events.push(event));
            }
            (events, scanner.is_between_events())
        };
        assert_eq!(
            scan(piece),
            scan(stream.len() + 1),
            "the cuts made a difference"
        );
    }
});
