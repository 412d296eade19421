use super::{Strategy::*, *};

#[test]
fn every_worked_example_holds() {
    let cases: Vec<Value> =
        serde_json::from_str(include_str!("../../../../tests/cases.json")).unwrap();
    assert!(cases.len() >= 30);
    for case in cases {
        let (read, now) = (
            case["base_generation"].as_i64().unwrap(),
            case["generation"].as_i64().unwrap(),
        );
        let objects = [
            object(read, &case["base"]),
            object(read, &case["ours"]),
            object(now, &case["theirs"]),
        ];
        let own_write = own_write(&case);
        for (strategy, expected) in case["expect"].as_object().unwrap() {
            let got = match status(strategy.parse().unwrap(), &objects, own_write) {
                Ok(merged) => json!({"rescued": merged}),
                Err(reason) => json!({"returned": <&str>::from(reason)}),
            };
            assert!(
                same(&got, expected),
                "{} under {strategy}: {got}",
                case["name"]
            );
        }
        assert_eq!(
            status(Overwrite, &objects, own_write),
            Ok(case["ours"].clone())
        );
    }
}

fn statuses(base: Value, ours: Value, theirs: Value) -> [Value; 3] {
    [object(1, &base), object(1, &ours), object(1, &theirs)]
}

#[test]
fn lists_merge_by_the_keys_that_managed_fields_show_for_this_version() {
    let mut objects = statuses(
        json!({"ports": [{"port": 1, "up": false}]}),
        json!({"ports": [{"port": 3}, {"port": 1, "up": true}]}),
        json!({"ports": [{"port": 2}, {"port": 1, "up": false, "by": "b"}]}),
    );
    let evidence = |version| json!([{"apiVersion": version, "fieldsV1": {"f:status": {"f:ports": {r#"k:{"port":2}"#: {}}}}}]);
    objects[2]["metadata"]["managedFields"] = evidence("example.com/v2");
    assert_eq!(
        status(Merge, &objects, OwnWrite::None),
        Err(Clash::Collision)
    );

    objects[2]["metadata"]["managedFields"] = evidence(API_VERSION);
    let merged = json!({"ports": [{"port": 2}, {"port": 1, "up": true, "by": "b"}, {"port": 3}]});
    assert_eq!(status(Merge, &objects, OwnWrite::None), Ok(merged));

    objects[1]["status"]["ports"][0]["port"] = 1.into();
    assert_eq!(
        status(Merge, &objects, OwnWrite::None),
        Err(Clash::Collision),
        "a repeated key"
    );
}

#[test]
fn conditions_under_a_map_that_base_lacks_are_state() {
    let with = |name| json!({"zone": {"conditions": [{"type": name}]}});
    assert_eq!(
        status(
            Safe,
            &statuses(json!({}), with("A"), with("B")),
            OwnWrite::None
        ),
        Err(Clash::StateChanged)
    );
    let merged = json!({"zone": {"conditions": [{"type": "B"}, {"type": "A"}]}});
    assert_eq!(
        status(
            Safe,
            &statuses(json!({"zone": {}}), with("A"), with("B")),
            OwnWrite::None
        ),
        Ok(merged)
    );
}

#[test]
fn two_releases_of_one_lock_are_not_one() {
    let objects = statuses(json!({"holder": "a"}), json!({}), json!({}));
    assert_eq!(
        status(Safe, &objects, OwnWrite::None),
        Err(Clash::StateChanged)
    );
}

#[test]
fn a_written_null_and_a_float_keep_their_form() {
    let objects = statuses(
        json!({"n": 1}),
        json!({"n": 1.0, "end": null}),
        json!({"n": 1, "observedGeneration": 1}),
    );
    assert_eq!(
        status(Safe, &objects, OwnWrite::None).unwrap().to_string(),
        r#"{"n":1.0,"observedGeneration":1,"end":null}"#
    );
}

#[test]
fn strict_looks_at_the_spec_of_a_kind_without_a_generation() {
    let node = |label, cordoned| json!({"metadata": {"labels": {"a": label}}, "spec": {"unschedulable": cordoned}});
    assert_eq!(
        status(
            Strict,
            &[node("1", false), node("1", false), node("2", false)],
            OwnWrite::None
        ),
        Ok(Value::Null)
    );
    assert_eq!(
        status(
            Strict,
            &[node("1", false), node("1", false), node("1", true)],
            OwnWrite::None
        ),
        Err(Clash::GenerationChanged)
    );
}

#[test]
fn a_condition_that_both_sides_removed_is_not_released_twice() {
    let objects = statuses(
        json!({"conditions": [{"type": "Held"}]}),
        json!({"conditions": []}),
        json!({"conditions": []}),
    );
    assert_eq!(
        status(Disjoint, &objects, OwnWrite::None),
        Err(Clash::Collision)
    );
    assert!(status(Merge, &objects, OwnWrite::None).is_ok());
}

#[test]
fn a_repeated_condition_passes_only_as_the_sequel_of_the_callers_own_write() {
    let (claim, more) = (json!({"type": "Claimed"}), json!({"type": "More"}));
    let objects = statuses(
        json!({}),
        json!({"conditions": [claim, more]}),
        json!({"conditions": [claim]}),
    );
    let passes = |own_write| status(Safe, &objects, own_write).is_ok();
    assert_eq!(
        [
            OwnWrite::Unseen,
            OwnWrite::None,
            OwnWrite::Elsewhere,
            OwnWrite::Contested
        ]
        .map(passes),
        [true, false, false, false]
    );
}

#[test]
fn disjoint_does_not_step_over_a_field_that_only_the_callers_own_write_changed() {
    let objects = statuses(json!({}), json!({"b": 1}), json!({"a": 1}));
    assert_eq!(
        status(Disjoint, &objects, OwnWrite::None),
        Ok(json!({"a": 1, "b": 1}))
    );
    assert_eq!(
        status(Disjoint, &objects, OwnWrite::Unseen),
        Err(Clash::OwnWriteUnseen)
    );
}

#[test]
fn a_gateway_entry_of_the_callers_own_controller_may_be_meant_as_it_was() {
    let entries = |first, second| {
        let entry = |name, reason| json!({"controllerName": "a", "parentRef": {"name": name}, "conditions": [{"type": "Accepted", "reason": reason}]});
        json!({"parents": [entry("first", first), entry("second", second)]})
    };
    let objects = statuses(
        entries("Old", "Old"),
        entries("Old", "New"),
        entries("New", "Old"),
    );
    assert_eq!(
        status(Safe, &objects, OwnWrite::Unseen),
        Err(Clash::OwnWriteUnseen)
    );
    assert_eq!(
        status(Safe, &objects, OwnWrite::None),
        Ok(entries("New", "New"))
    );
}

#[test]
fn the_timestamps_of_ours_compare_by_instant() {
    let with = |name, time| json!({"started": time, "conditions": [{"type": name}]});
    let theirs = with("B", "2027-01-01T00:00:00Z");
    for (spelling, is_same) in [
        ("2026-01-01T00:00:00+00:00", true),
        ("2026-01-01T00:00:00.000Z", true),
        ("2026-01-01T01:00:00+01:00", true),
        ("2026-01-01T00:00:00.001Z", false),
        ("2026-01-01T00:00:00Z[UTC]", false),
    ] {
        let objects = statuses(
            json!({"started": "2026-01-01T00:00:00Z"}),
            with("A", spelling),
            theirs.clone(),
        );
        assert_eq!(
            status(Disjoint, &objects, OwnWrite::None).is_ok(),
            is_same,
            "{spelling}"
        );
    }
}

#[test]
fn a_null_that_theirs_added_or_removed_is_a_change_like_any_other() {
    let (absent, null) = (json!({}), json!({"a": null}));
    for (base, theirs) in [(&absent, &null), (&null, &absent)] {
        let run = |strategy, ours: Value| {
            let objects = statuses(base.clone(), patched(base, &ours), theirs.clone());
            status(strategy, &objects, OwnWrite::None)
        };
        assert_eq!(run(Safe, json!({"b": 1})), Err(Clash::StateChanged));
        assert_eq!(run(Disjoint, json!({"a": 1})), Err(Clash::Collision));
        assert_eq!(
            run(Disjoint, json!({"b": 1})),
            Ok(patched(theirs, &json!({"b": 1})))
        );
    }
}

#[test]
fn only_strict_minds_that_deletion_began() {
    let mut objects = statuses(json!({}), json!({"id": 1}), json!({}));
    objects[2]["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
    assert_eq!(
        status(Strict, &objects, OwnWrite::None),
        Err(Clash::Deleting)
    );
    assert_eq!(status(Safe, &objects, OwnWrite::None), Ok(json!({"id": 1})));
}

#[test]
fn metadata_takes_the_callers_changes_and_keeps_everyone_elses() {
    let merge = |base, ours, theirs| {
        let objects = [base, ours, theirs].map(|metadata: Value| json!({"metadata": metadata}));
        let verdict = Request::status(&objects).decide(Safe).verdict;
        verdict
            .map(|retry| parse(&retry.body)["metadata"].take())
            .map_err(|objection| objection.paths)
    };
    assert_eq!(
        merge(
            json!({"labels": {"gone": "1", "dropped": "1"}, "finalizers": ["a"]}),
            json!({"labels": {"new": "1"}, "finalizers": ["c"], "ownerReferences": [{"uid": "1"}]}),
            json!({"labels": {"gone": "1", "dropped": "2"}, "finalizers": ["a", "b"], "ownerReferences": [{"uid": "2"}], "managedFields": []}),
        ),
        Ok(
            json!({"labels": {"dropped": "2", "new": "1"}, "finalizers": ["b", "c"], "ownerReferences": [{"uid": "2"}, {"uid": "1"}]})
        )
    );
    let annotated = |value| json!({"annotations": {"a": value}});
    for theirs in [annotated("2"), annotated("3"), json!({})] {
        assert_eq!(
            merge(annotated("1"), annotated("2"), theirs),
            Err(vec!["metadata.annotations.a".into()])
        );
    }
}

#[test]
fn an_explanation_names_paths_and_writers_but_no_values() {
    let owner = |name, fields| json!({"manager": name, "time": "t", "fieldsV1": fields});
    let managers = json!([
        owner("tenant", json!({"f:spec": {"f:key": {}}})),
        owner("idle", json!({"f:spec": {"f:x": {}}}))
    ]);
    let version =
        |key| json!({"metadata": {"managedFields": managers}, "spec": {"key": key, "x": 1}});
    let ours =
        json!({"metadata": {}, "status": {"conditions": [{"type": "Ready", "message": "secret"}]}});
    let changes = Request::status(&[version("old"), ours, version("secret")])
        .decide(Observe)
        .explanation
        .changes;
    assert_eq!(changes.ours, ["status.conditions[Ready]"]);
    assert_eq!(changes.theirs, ["spec.key"]);
    assert_eq!(changes.writers, ["tenant"]);
}
