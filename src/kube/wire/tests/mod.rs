mod objects;
mod paths;
mod selectors;
mod watches;

use proptest::{prelude::ProptestConfig, test_runner::RngSeed};

use super::protobuf::fields::encode_bytes;

fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(409),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// An object in its envelope, with a field on either side of what is read.
fn protobuf_object(metadata: &[Vec<u8>], rest: &[u8]) -> Vec<u8> {
    let object = [encode_bytes(1, &metadata.concat()), encode_bytes(2, rest)].concat();
    [
        b"k8s\0".to_vec(),
        encode_bytes(1, b"\n\x02v1"),
        encode_bytes(2, &object),
        encode_bytes(3, b""),
    ]
    .concat()
}
