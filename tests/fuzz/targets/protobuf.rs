#![no_main]

use restatus_fuzz::wire::{object::Meta, protobuf};

libfuzzer_sys::fuzz_target!(|input: (&str, &[u8])| {
    let (link, object) = (input.0, [b"k8s\0", input.1].concat());
    let writable = |object: &[u8]| protobuf::writable_metadata(object).map(|json| json.to_string());
    let unspliced = writable(&object);
    let Some(meta) = protobuf::meta(&object) else {
        return;
    };

    let spliced = protobuf::with_self_link(&object, link).expect("what can be read can be spliced");
    assert_eq!(
        protobuf::meta(&spliced),
        Some(Meta {
            self_link: link.into(),
            ..meta.clone()
        })
    );

    let spliced =
        protobuf::without_resource_version(&object).expect("what can be read can be spliced");
    assert_eq!(
        protobuf::meta(&spliced),
        Some(Meta {
            resource_version: String::new(),
            ..meta
        })
    );
    assert_eq!(writable(&spliced), unspliced);
});
