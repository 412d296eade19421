#![no_main]

use restatus_fuzz::wire::{object::Encoding, watch::Scanner};

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let (piece, stream) = (usize::from(input.0) + 1, input.1);
    for encoding in [Encoding::Json, Encoding::Protobuf] {
        let scan = |piece| {
            let (mut scanner, mut events) = (Scanner::new(encoding), Vec::new());
            for chunk in stream.chunks(piece) {
                scanner.feed(chunk, |event| events.push(event));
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
