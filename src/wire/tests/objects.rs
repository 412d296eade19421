use proptest::{collection::vec, prelude::*};
use serde_json::json;

use super::protobuf_object;
use crate::wire::{
    object::Encoding,
    protobuf::{
        self,
        fields::{encode_bytes, encode_integer},
    },
};

#[test]
fn only_the_generation_of_a_json_object_is_rewritten() {
    let object = |generation| {
        format!(
            r#"{{"spec":{{"generation":12}}, "metadata":{{"generation": {generation},"n":1.0}}}}"#
        )
    };
    assert_eq!(
        Encoding::Json.with_generation(object(12).as_bytes(), 3),
        Some(object(3).into_bytes())
    );
}

#[test]
fn protobuf_metadata_reads_as_its_json_would() {
    let label = [encode_bytes(1, b"a"), encode_bytes(2, b"")].concat();
    let owner = [
        encode_bytes(1, b"Pod"),
        encode_bytes(4, b"u"),
        encode_integer(6, 1),
    ]
    .concat();
    let object = protobuf_object(
        &[
            encode_bytes(11, &label),
            encode_bytes(13, &owner),
            encode_bytes(14, b"f"),
        ],
        b"",
    );
    let expected = json!({
        "generation": 0, "labels": {"a": ""}, "annotations": null, "finalizers": ["f"],
        "ownerReferences": [{"kind": "Pod", "uid": "u", "controller": true}],
    });
    assert_eq!(protobuf::writable_metadata(&object), Some(expected));
}

#[test]
fn an_answer_is_readable_unless_the_server_may_pick_another_form() {
    for accept in [
        "",
        "*/*",
        "application/json, application/yaml",
        "application/vnd.kubernetes.protobuf,application/json",
    ] {
        assert!(Encoding::reads_any_of(accept), "{accept}");
    }
    for accept in [
        "application/cbor",
        "application/json;as=Table;v=v1",
        "application/json;q=0.5,application/yaml",
    ] {
        assert!(!Encoding::reads_any_of(accept), "{accept}");
    }
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn a_splice_changes_one_field_and_nothing_else(name in ".{0,200}", old: u64, new: i64, rest in vec(any::<u8>(), 0..300)) {
        let object = |version: Option<&[u8]>, generation| {
            let version = version.map(|version| encode_bytes(6, version)).unwrap_or_default();
            protobuf_object(&[encode_bytes(1, name.as_bytes()), version, encode_integer(7, generation), encode_bytes(17, &rest)], &rest)
        };
        let original = object(Some(b"7"), old);
        let spliced = protobuf::with_generation(&original, new).unwrap();
        assert_eq!(spliced, object(Some(b"7"), new.cast_unsigned()));
        assert_eq!(protobuf::without_resource_version(&original), Some(object(None, old)));
        let meta = protobuf::meta(&spliced).unwrap();
        assert_eq!((meta.version(), meta.generation, &meta.name), (Some(7), new, &name));
    }

    #[test]
    fn a_damaged_object_is_refused_or_still_splices_soundly(at: prop::sample::Index, byte: u8) {
        let mut object = protobuf_object(&[encode_bytes(1, b"a"), encode_bytes(6, b"12"), encode_integer(7, 300)], b"spec");
        *at.get_mut(&mut object) = byte;
        if protobuf::meta(&object).is_some() {
            assert_eq!(protobuf::meta(&protobuf::with_generation(&object, 5).unwrap()).unwrap().generation, 5);
        }
    }
}
