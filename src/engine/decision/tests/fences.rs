use proptest::prelude::*;

use super::{
    Provenance::{Answer, Fresh, Old, Unknown},
    *,
};

const ALL: Parts = Parts {
    metadata: true,
    spec: true,
    status: true,
};

fn base() -> Value {
    json!({
        "metadata": {"generation": 1, "managedFields": [{"manager": "a"}], "labels": {"old": "1"}, "finalizers": ["ours"]},
        "spec": {"size": 1, "at": "2026-01-01T09:00:00Z", "list": [1]},
        "status": {"conditions": [{"type": "Ours"}]},
    })
}

fn text(object: &Value) -> Vec<u8> {
    object.to_string().into_bytes()
}

/// The fence after a retry that stored theirs as it was.
fn fence(theirs: &Value) -> Fence {
    let (base, theirs) = (text(&base()), text(theirs));
    let mut fence = Fence::new(Some(&base), &base, &theirs, &theirs, Endpoint::Object).unwrap();
    fence.follow(Traits::of(&theirs));
    fence
}

fn after(fence: &Fence, body: &Value, is_patch: bool, copy: Provenance) -> Fence {
    fence.after(&Edit {
        body: &body.to_string(),
        is_patch,
        parts: ALL,
        copy,
    })
}

fn crosses(fence: &Fence, body: &Value) -> bool {
    after(fence, body, false, Unknown) != *fence
}

#[test]
fn each_kind_of_change_is_guarded_and_nothing_beside_it() {
    let many = Value::from_iter((0..500).map(|at| (at.to_string(), at)));
    let mut with_null = base();
    with_null["spec"]["unset"] = Value::Null;
    let edits = [
        json!({"metadata": {"labels": {"new": "1"}}}),
        json!({"metadata": {"labels": null}}),
        json!({"metadata": {"finalizers": ["ours", "theirs"]}}),
        json!({"spec": {"size": null}}),
        json!({"spec": {"list": [1, 2]}}),
        json!({"spec": {"empty": {}}}),
        json!({"spec": {"at": "2026-01-01T10:00:00+01:00"}}),
        json!({"data": many}),
        json!({"status": {"conditions": [{"type": "Ours"}, {"type": "Theirs"}]}}),
    ];
    for theirs in edits
        .iter()
        .map(|edit| patched(&base(), edit))
        .chain([with_null])
    {
        let fence = fence(&theirs);
        assert!(crosses(&fence, &base()), "{theirs}");
        let beside = json!({"metadata": {"annotations": {"a": "1"}}, "spec": {"colour": "red"}, "status": {"phase": "Done"}});
        assert!(!crosses(&fence, &patched(&theirs, &beside)), "{theirs}");
    }
}

#[test]
fn a_clients_own_spelling_of_the_change_does_not_cross() {
    let condition = |time| json!({"status": {"conditions": [{"type": "Theirs", "at": time}]}});
    let fence = fence(&patched(&base(), &condition("2026-01-01T00:00:00Z")));
    let mut respelled = patched(&base(), &condition("2026-01-01T00:00:00.000Z"));
    respelled["status"]["conditions"][0]["reason"] = Value::Null;
    assert!(!crosses(&fence, &respelled));
}

#[test]
fn what_the_rescued_body_had_already_is_not_unseen_unless_it_is_a_removal() {
    let conditions = json!({"status": {"conditions": [{"type": "Ours"}, {"type": "Again"}]}});
    for (edit, is_empty) in [
        (conditions, true),
        (json!({"metadata": {"labels": null}}), false),
    ] {
        let theirs = text(&patched(&base(), &edit));
        let fence = Fence::new(
            Some(&text(&base())),
            &theirs,
            &theirs,
            &theirs,
            Endpoint::Status,
        );
        assert_eq!(fence.unwrap().is_empty(), is_empty, "{edit}");
    }
}

#[test]
fn a_patch_crosses_only_what_it_names_or_replaces() {
    let fence = fence(&patched(
        &base(),
        &json!({"metadata": {"labels": {"new": "1"}}}),
    ));
    for (labels, copy, is_crossed) in [
        (json!({"other": "1"}), Unknown, false),
        (json!({"new": "2"}), Answer, true),
        (json!({"new": "1"}), Answer, false),
        (json!({"new": "1"}), Unknown, true),
        (json!({"$patch": "replace"}), Unknown, true),
        (Value::Null, Unknown, true),
    ] {
        let patch = json!({"metadata": {"labels": labels}});
        assert_eq!(
            after(&fence, &patch, true, copy) != fence,
            is_crossed,
            "{patch}"
        );
    }
}

#[test]
fn a_finalizer_is_guarded_only_after_a_change_of_the_spec_or_the_status() {
    for (edit, is_guarded) in [
        (json!({"metadata": {"labels": null}}), false),
        (json!({"spec": {"size": 2}}), true),
        (json!({"status": {"phase": "Done"}}), true),
    ] {
        let theirs = patched(&base(), &edit);
        let released = patched(&theirs, &json!({"metadata": {"finalizers": null}}));
        assert_eq!(crosses(&fence(&theirs), &released), is_guarded, "{edit}");
    }
}

#[test]
fn the_first_evidence_that_fits_tells_where_a_copy_came_from() {
    let traits = |generation: i64, manager: Option<&str>| json!({"metadata": {"generation": generation, "managedFields": manager.map(|name| json!([{"manager": name}]))}});
    let both = fence(&patched(&base(), &traits(2, Some("b"))));
    let mut only_ours = fence(&base());
    only_ours.follow(Traits::of(&text(&traits(2, Some("b")))));
    let mut scaled = both.clone();
    scaled.follow(Traits::default());
    for (fence, has_marker, copy, expected) in [
        (&scaled, false, traits(1, Some("a")), Unknown),
        (&both, true, traits(2, Some("b")), Answer),
        (&both, false, traits(1, Some("b")), Old),
        (&both, false, traits(2, Some("a")), Old),
        (&both, false, traits(2, None), Fresh),
        (&both, false, traits(0, Some("b")), Fresh),
        (&both, false, traits(0, Some("c")), Unknown),
        (&only_ours, false, traits(1, None), Old),
        (&only_ours, false, traits(2, Some("b")), Unknown),
    ] {
        assert_eq!(
            fence.provenance(has_marker, Traits::of(&text(&copy))),
            expected,
            "{copy}"
        );
    }
}

#[test]
fn a_copy_is_refused_as_often_as_its_provenance_calls_for_and_then_afresh() {
    for (copy, expected) in [
        (Answer, [true, true, false, true]),
        (Old, [true; 4]),
        (Fresh, [false; 4]),
        (Unknown, [true, false, true, false]),
    ] {
        let mut fence = fence(&base());
        assert_eq!([(); 4].map(|()| fence.refuses(copy)), expected);
    }
}

#[test]
fn a_place_that_was_overwritten_is_no_longer_guarded_and_the_others_still_are() {
    let labels = |labels: Value| patched(&base(), &json!({"metadata": {"labels": labels}}));
    let mut both = fence(&labels(json!({"b": "1"})));
    both.add(&fence(&labels(json!({"a": "1"}))));
    let left = after(&both, &labels(json!({"a": "2", "b": "1"})), false, Unknown);
    assert_ne!(left, both);
    assert!(!crosses(&left, &labels(json!({"a": "3", "b": "1"}))));
    assert!(crosses(&left, &labels(json!({"a": "2"}))));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn theirs_never_crosses_its_own_fence_and_base_does_unless_it_is_equal(
        [read, current] in [properties::any_json(), properties::any_json()],
    ) {
        let [base, theirs] = [read, current].map(|spec| json!({"metadata": {}, "spec": spec}));
        let fence = Fence::new(Some(&text(&base)), &text(&base), &text(&theirs), &text(&theirs), Endpoint::Object).unwrap();
        assert!(!crosses(&fence, &theirs));
        assert!(crosses(&fence, &base) || same(&base, &theirs));
    }
}
