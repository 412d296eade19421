use proptest::{collection::vec, prelude::*};
use serde_json::{Value, json};

use super::protobuf_object;
use crate::kube::wire::{
    marker::{self, Marker},
    object::Encoding,
    protobuf::{
        self, Composite,
        fields::{encode_bytes, encode_integer},
    },
};

#[test]
fn only_the_link_of_a_json_object_is_rewritten() {
    let object = |link| format!(r#"{{"spec":{{"selfLink": 1.0}},"metadata":{{"n":1e3{link}}}}}"#);
    assert_eq!(
        Encoding::Json.with_self_link(object("").as_bytes(), "a\"b"),
        Some(object(r#","selfLink":"a\"b""#).into_bytes())
    );
}

#[test]
fn a_null_label_is_no_label() {
    let meta = Encoding::Json
        .meta(br#"{"metadata":{"labels":{"a":null,"b":"c"},"resourceVersion":"7"}}"#)
        .unwrap();
    assert_eq!(
        (meta.version(), meta.labels.all().unwrap().len()),
        (Some(7), 1)
    );
}

#[test]
fn a_patch_that_sets_a_marker_is_locked_on_its_version_unless_it_names_one() {
    let marker = Marker {
        token: 7,
        resource_version: "1&2".into(),
    };
    let link = marker.self_link("/api/v1/nodes/a");
    assert_eq!(Marker::parse(&link), Some(marker));
    let locked = |patch: Value| {
        marker::with_lock(patch.to_string().as_bytes())
            .map(|patch| serde_json::from_slice::<Value>(&patch).unwrap())
    };
    assert_eq!(
        locked(json!({"metadata": {"selfLink": link}, "a": null})),
        Some(json!({"metadata": {"selfLink": link, "resourceVersion": "1&2"}, "a": null}))
    );
    let (other, lock) = (
        json!({"op": "remove", "path": "/a"}),
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": "1&2"}),
    );
    let mark = json!({"op": "add", "path": "/metadata/selfLink", "value": link});
    assert_eq!(locked(json!([mark, other])), Some(json!([lock, other])));
    for patch in [
        json!([mark, lock]),
        json!(vec![&mark; 10_001]),
        json!({"metadata": {"selfLink": link, "name": "a"}}),
        json!({"metadata": Value::from_iter((0..4096).map(|at| (at.to_string(), json!(0))).chain([("selfLink".into(), json!(link))]))}),
        json!({"metadata": {"selfLink": link, "resourceVersion": "9"}}),
        json!({"metadata": {"annotations": {"a": link}}}),
        json!({"metadata": {"selfLink": "/api/v1/nodes/a?restatus=yes"}}),
    ] {
        assert_eq!(locked(patch), None);
    }
}

#[test]
fn a_composite_has_the_metadata_that_it_was_given() {
    let edits = json!({
        "generation": 3, "generateName": "a-", "labels": {"a": ""}, "annotations": {"b": "é"}, "finalizers": ["f", "g"],
        "ownerReferences": [{"kind": "Pod", "name": "p", "uid": "u", "apiVersion": "v1", "controller": false}],
    });
    let old = protobuf_object(
        &[encode_bytes(6, b"5"), encode_bytes(14, b"old")],
        b"old spec",
    );
    let new = protobuf_object(&[encode_bytes(6, b"9")], b"new spec");
    let composite = Composite {
        envelope: &new,
        metadata: &old,
        edits: &edits,
        spec: &new,
        status: None,
    };
    let object = composite.encode().unwrap();
    assert_eq!(writable_metadata(&object), (edits));
    assert_eq!(protobuf::meta(&object).unwrap().version(), Some(5));
    assert_eq!(
        [&new, &old].map(|other| protobuf::same_beside_metadata(&object, other)),
        [true, false]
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
    let manager = [
        encode_bytes(1, b"m"),
        encode_bytes(4, &[encode_integer(1, 60), encode_integer(2, 0)].concat()),
        encode_bytes(7, &encode_bytes(1, br#"{"f:spec":{}}"#)),
        encode_bytes(8, b""),
    ]
    .concat();
    let object = protobuf_object(
        &[
            encode_bytes(11, &label),
            encode_bytes(13, &owner),
            encode_bytes(14, b"f"),
            encode_bytes(17, &manager),
        ],
        b"",
    );
    let expected = json!({
        "generation": 0, "generateName": null, "labels": {"a": ""}, "annotations": null, "finalizers": ["f"],
        "ownerReferences": [{"kind": "Pod", "uid": "u", "controller": true}],
        "managedFields": [{"manager": "m", "time": "1970-01-01T00:01:00Z", "fieldsV1": {"f:spec": {}}}],
    });
    assert_eq!(writable_metadata(&object), (expected));
}

#[test]
fn accept_allows_an_encoding_only_if_it_names_the_plain_object() {
    for (accept, json, protobuf) in [
        ("", true, false),
        ("application/vnd.kubernetes.protobuf, */*", true, true),
        ("application/cbor,application/json;q=0.9", true, false),
        (
            "application/json;as=Table;v=v1, application/json",
            true,
            false,
        ),
        (
            "application/vnd.kubernetes.protobuf,application/json;q=0",
            false,
            true,
        ),
        ("application/json;as=Table;v=v1", false, false),
        ("application/yaml,", false, false),
    ] {
        let allowed =
            [Encoding::Json, Encoding::Protobuf].map(|encoding| encoding.is_allowed_by(accept));
        assert_eq!(allowed, [json, protobuf], "{accept}");
    }
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn a_splice_changes_one_field_and_nothing_else(name in ".{0,200}", old in ".{0,200}", new in ".{0,200}", rest in vec(any::<u8>(), 0..300)) {
        let object = |version: Option<&[u8]>, link: &str| {
            let version = version.map(|version| encode_bytes(6, version)).unwrap_or_default();
            protobuf_object(&[encode_bytes(1, name.as_bytes()), encode_bytes(4, link.as_bytes()), version, encode_bytes(17, &rest)], &rest)
        };
        let original = object(Some(b"7"), &old);
        let spliced = protobuf::with_self_link(&original, &new).unwrap();
        assert_eq!(spliced, object(Some(b"7"), &new));
        assert_eq!(protobuf::without_resource_version(&original), Some(object(None, &old)));
        let meta = protobuf::meta(&spliced).unwrap();
        assert_eq!((meta.version(), &meta.self_link, &meta.name), (Some(7), &new, &name));
    }

    #[test]
    fn a_damaged_object_is_refused_or_still_splices_soundly(at: prop::sample::Index, byte: u8) {
        let mut object = protobuf_object(&[encode_bytes(1, b"a"), encode_bytes(6, b"12"), encode_integer(7, 300)], b"spec");
        *at.get_mut(&mut object) = byte;
        if protobuf::meta(&object).is_some() {
            assert_eq!(protobuf::meta(&protobuf::with_self_link(&object, "link").unwrap()).unwrap().self_link, "link");
        }
    }
}

#[test]
fn the_metadata_is_read_from_the_start_of_an_object() {
    let object = br#"{"data":{"metadata":1},"metadata":{"resourceVersion":"7"},"spec":{"a":1}}"#;
    let version = |length: usize| Encoding::Json.meta_in_prefix(&object[..length])?.version();
    assert_eq!([56, 57, 65].map(version), [None, Some(7), Some(7)]);
}

#[test]
fn labels_past_a_limit_are_not_kept() {
    let kept = |count: usize| {
        let labels = serde_json::Value::from_iter((0..count).map(|at| (at.to_string(), "")));
        let object = json!({"metadata": {"labels": labels, "resourceVersion": "7"}}).to_string();
        let meta = Encoding::Json.meta(object.as_bytes()).unwrap();
        assert_eq!(meta.version(), Some(7));
        meta.labels.all().map(|labels| labels.len())
    };
    assert_eq!([256, 257, 5000].map(kept), [Some(256), None, None]);
}

#[test]
fn a_marker_is_found_however_a_body_is_cut() {
    for sign in [
        "?restatus=",
        r"?restatus\u003d",
        r"\u003F\u0072estatus\u003D",
    ] {
        let body = format!(r#"{{"metadata":{{"selfLink":"/a{sign}1&resourceVersion=2"}}}}"#);
        for size in 1..body.len() {
            let mut finder = crate::kube::wire::marker::MarkerFinder::default();
            let mut pieces = body.as_bytes().chunks(size);
            assert!(pieces.any(|piece| finder.feed(piece)), "{sign} {size}");
        }
        assert!(marker::with_lock(body.as_bytes()).is_some(), "{sign}");
    }
    assert!(!crate::kube::wire::marker::MarkerFinder::default().feed(b"restatus=1"));
}

fn writable_metadata(object: &[u8]) -> serde_json::Value {
    protobuf::writable_metadata(object)
        .unwrap()
        .get()
        .parse()
        .unwrap()
}

#[test]
fn a_json_patch_names_all_that_it_may_change() {
    let patch = json!([
        {"op": "test", "path": "/metadata/resourceVersion", "value": "5"},
        {"op": "test", "path": "/spec/tested", "value": 1},
        {"op": "add", "path": "/metadata/labels/a~1b", "value": "c"},
        {"op": "replace", "path": "/spec/map", "value": {"a": 1}},
        {"op": "move", "from": "/spec/old", "path": "/spec/new"},
        {"op": "remove", "path": "/status/conditions/0"},
    ]);
    let named = json!({
        "metadata": {"resourceVersion": "5", "labels": {"a/b": "c"}},
        "spec": {"map": {"a": 1, "$patch": "replace"}, "old": null, "new": "\0unknown"},
        "status": {"conditions": "\0unknown"},
    });
    assert_eq!(
        crate::kube::wire::json_patch::as_merge_patch(patch.to_string().as_bytes()),
        Some(named)
    );
}
