use super::{Strategy::*, *};

#[test]
fn every_worked_example_holds() {
    let cases: Vec<Value> =
        serde_json::from_str(include_str!("../../../tests/cases.json")).unwrap();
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
        let own_write = case["own_write"] == true;
        for (strategy, expected) in case["expect"].as_object().unwrap() {
            let got = match decide(strategy.parse().unwrap(), &objects, own_write) {
                Ok(status) => json!({"rescued": status}),
                Err(reason) => json!({"returned": <&str>::from(reason)}),
            };
            assert!(
                same(&got, expected),
                "{} under {strategy}: {got}",
                case["name"]
            );
        }
        assert_eq!(
            decide(Overwrite, &objects, own_write),
            Ok(case["ours"].clone())
        );
        assert_eq!(decide(Observe, &objects, own_write), Err(Reason::Observe));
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
    assert_eq!(decide(Merge, &objects, false), Err(Reason::Collision));

    objects[2]["metadata"]["managedFields"] = evidence(API_VERSION);
    let merged = json!({"ports": [{"port": 2}, {"port": 1, "up": true, "by": "b"}, {"port": 3}]});
    assert_eq!(decide(Merge, &objects, false), Ok(merged));

    objects[1]["status"]["ports"][0]["port"] = 1.into();
    assert_eq!(
        decide(Merge, &objects, false),
        Err(Reason::Collision),
        "a repeated key"
    );
}

#[test]
fn conditions_under_a_map_that_base_lacks_are_state() {
    let with = |name| json!({"zone": {"conditions": [{"type": name}]}});
    assert_eq!(
        decide(Safe, &statuses(json!({}), with("A"), with("B")), false),
        Err(Reason::StateChanged)
    );
    let merged = json!({"zone": {"conditions": [{"type": "B"}, {"type": "A"}]}});
    assert_eq!(
        decide(
            Safe,
            &statuses(json!({"zone": {}}), with("A"), with("B")),
            false
        ),
        Ok(merged)
    );
}

#[test]
fn two_releases_of_one_lock_are_not_one() {
    let objects = statuses(json!({"holder": "a"}), json!({}), json!({}));
    assert_eq!(decide(Safe, &objects, false), Err(Reason::StateChanged));
}

#[test]
fn a_written_null_and_a_float_keep_their_form() {
    let objects = statuses(
        json!({"n": 1}),
        json!({"n": 1.0, "end": null}),
        json!({"n": 1, "observedGeneration": 1}),
    );
    assert_eq!(
        decide(Safe, &objects, false).unwrap().to_string(),
        r#"{"n":1.0,"observedGeneration":1,"end":null}"#
    );
}

#[test]
fn strict_looks_at_the_spec_of_a_kind_without_a_generation() {
    let node = |label, cordoned| json!({"metadata": {"labels": {"a": label}}, "spec": {"unschedulable": cordoned}});
    assert_eq!(
        decide(
            Strict,
            &[node("1", false), node("1", false), node("2", false)],
            false
        ),
        Ok(Value::Null)
    );
    assert_eq!(
        decide(
            Strict,
            &[node("1", false), node("1", false), node("1", true)],
            false
        ),
        Err(Reason::GenerationChanged)
    );
}

#[test]
fn a_generation_that_was_put_back_counts_as_the_one_read() {
    let objects = [
        object(2, &json!({})),
        object(1, &json!({"a": 1})),
        object(2, &json!({"observedGeneration": 2})),
    ];
    assert_eq!(decide(Merge, &objects, false), Err(Reason::Superseded));
}

#[test]
fn metadata_takes_the_callers_changes_and_keeps_everyone_elses() {
    let merge = |base, ours, theirs| {
        let [base, ours, theirs] =
            [base, ours, theirs].map(|metadata: Value| json!({"metadata": metadata}));
        metadata::merge(&base, &ours, &theirs)
            .map(Value::from_iter)
            .map_err(|refusal| refusal.paths)
    };
    assert_eq!(
        merge(
            json!({"labels": {"gone": "1", "dropped": "1"}, "finalizers": ["a"]}),
            json!({"labels": {"new": "1"}, "finalizers": ["c"], "ownerReferences": [{"uid": "1"}]}),
            json!({"labels": {"gone": "1", "dropped": "2"}, "finalizers": ["a", "b"], "ownerReferences": [{"uid": "2"}]}),
        ),
        Ok(json!({
            "labels": {"dropped": "2", "new": "1"},
            "finalizers": ["b", "c"],
            "ownerReferences": [{"uid": "2"}, {"uid": "1"}],
        }))
    );
    let annotated = |value| json!({"annotations": {"a": value}});
    assert_eq!(
        merge(annotated("1"), annotated("2"), annotated("3")),
        Err(vec!["metadata.annotations".into()])
    );
    assert_eq!(
        merge(annotated("1"), annotated("2"), json!({})),
        Err(vec!["metadata.annotations".into()])
    );
}

#[test]
fn changes_name_paths_and_writers_but_no_values() {
    let owner = |name, fields| json!({"manager": name, "time": "t", "fieldsV1": fields});
    let managers = json!([
        owner("tenant", json!({"f:spec": {"f:key": {}}})),
        owner("idle", json!({"f:spec": {"f:x": {}}}))
    ]);
    let version =
        |key| json!({"metadata": {"managedFields": managers}, "spec": {"key": key, "x": 1}});
    let ours = json!({"status": {"conditions": [{"type": "Ready", "message": "secret"}]}});
    let changes = Changes::between(&version("old"), &ours, &version("secret"));
    assert_eq!(changes.ours, ["status.conditions[Ready]"]);
    assert_eq!(changes.theirs, ["spec.key"]);
    assert_eq!(changes.writers, ["tenant"]);
}
