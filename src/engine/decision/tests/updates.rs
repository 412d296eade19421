use super::{Strategy::*, *};

/// Whether an object has what a merge patch says. A null there means absent.
fn has(object: &Value, wanted: &Value) -> bool {
    same(object, &patched(object, wanted))
}

#[test]
fn every_worked_example_holds() {
    let cases: Vec<Value> =
        serde_json::from_str(include_str!("../../../../tests/update-cases.json")).unwrap();
    assert!(cases.len() >= 18);
    for case in cases {
        let base = patched(
            &json!({"metadata": {"resourceVersion": "1"}}),
            &case["base"],
        );
        let steps = case["theirs"].as_array().unwrap().iter();
        let theirs = steps.fold(
            patched(&base, &json!({"metadata": {"resourceVersion": "2"}})),
            |theirs, step| match step.as_str() {
                Some("DELETE") => patched(
                    &theirs,
                    &json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
                ),
                _ => patched(&theirs, step),
            },
        );
        let name = case["request"].as_str().unwrap();
        let (form, sent) = match name.starts_with("PATCH") {
            true => (
                Form::MergePatch,
                patched(
                    &case["ours"],
                    &json!({"metadata": {"resourceVersion": "1"}}),
                ),
            ),
            false => (Form::Object, patched(&base, &case["ours"])),
        };
        let request = Request {
            form,
            endpoint: if name.ends_with("/status") {
                Endpoint::Status
            } else {
                Endpoint::Object
            },
            own_write: own_write(&case),
            ..Request::status(&[base, sent, theirs])
        };
        for (strategy, expected) in case["expect"].as_object().unwrap() {
            let holds = match request.run(strategy.parse().unwrap()) {
                Ok(Rescue { stored, .. }) => {
                    assert_eq!(
                        stored["metadata"]["resourceVersion"], "2",
                        "the retry is locked on theirs"
                    );
                    expected["rescued"].is_object() && has(&stored, &expected["rescued"])
                }
                Err(clash) => expected["returned"] == <&str>::from(clash),
            };
            assert!(holds, "{} under {strategy}", case["name"]);
        }
    }
}

/// An update, given as base and two merge patches of it.
fn update(base: Value, ours: Value, theirs: Value) -> Request {
    let base = patched(&json!({"metadata": {}}), &base);
    Request::update(&[base.clone(), patched(&base, &ours), patched(&base, &theirs)])
}

fn verdicts(request: &Request) -> [Option<Clash>; 5] {
    Strategy::RESCUING.map(|strategy| request.run(strategy).err())
}

const COLLISION: Option<Clash> = Some(Clash::Collision);
const CHANGED: Option<Clash> = Some(Clash::ObjectChanged);

#[test]
fn only_merge_accepts_equal_changes_and_nothing_overwrites_a_spec() {
    let spec = |n| json!({"spec": {"n": n}});
    assert_eq!(
        verdicts(&update(spec(0), spec(1), spec(1))),
        [CHANGED, COLLISION, COLLISION, None, None]
    );
    assert_eq!(
        verdicts(&update(spec(0), spec(1), spec(2))),
        [CHANGED, COLLISION, COLLISION, COLLISION, COLLISION]
    );
}

#[test]
fn under_safe_all_members_beside_metadata_and_status_are_one_part() {
    let request = update(json!({}), json!({"rules": [1]}), json!({"subjects": [2]}));
    assert_eq!(verdicts(&request), [CHANGED, COLLISION, None, None, None]);
}

#[test]
fn a_status_counts_only_where_an_update_stores_it() {
    let mut request = update(
        json!({"status": {"n": 0}}),
        json!({"status": {"n": 1}}),
        json!({"status": {"n": 2}}),
    );
    assert_eq!(request.run(Safe).unwrap().stored["status"]["n"], 2);
    request.writes_status = true;
    assert!(request.decide(Safe).status_is_contested);
    assert_eq!(
        verdicts(&request),
        [
            CHANGED,
            Some(Clash::StateChanged),
            COLLISION,
            COLLISION,
            COLLISION
        ]
    );
}

#[test]
fn a_list_in_a_spec_merges_only_if_the_callers_order_survives() {
    let managers = json!([{"apiVersion": API_VERSION, "fieldsV1": {"f:spec": {"f:steps": {r#"k:{"name":"a"}"#: {}}}}}]);
    let steps = |names: &[&str]| json!({"spec": {"steps": Vec::from_iter(names.iter().map(|name| json!({"name": name})))}});
    let run = |ours| {
        let base = patched(
            &steps(&["a", "b"]),
            &json!({"metadata": {"managedFields": managers}}),
        );
        update(base, steps(ours), steps(&["a", "b", "theirs"]))
            .run(Disjoint)
            .map(|rescue| rescue.stored["spec"].clone())
    };
    assert_eq!(
        run(&["a", "b", "ours"]),
        Ok(steps(&["a", "b", "theirs", "ours"])["spec"].take())
    );
    assert_eq!(run(&["b", "a"]), Err(Clash::Collision));
    assert_eq!(run(&["ours", "a", "b"]), Err(Clash::Collision));
}

#[test]
fn string_data_does_not_overwrite_a_key_that_theirs_changed() {
    let run = |key: &str| {
        update(
            json!({"data": {"a": "MA=="}}),
            json!({"stringData": {key: "1"}}),
            json!({"data": {"a": "Mg=="}}),
        )
        .run(Merge)
        .err()
    };
    assert_eq!([run("a"), run("b")], [COLLISION, None]);
}

#[test]
fn a_patch_is_retried_as_a_patch_of_only_what_it_changes() {
    let base = json!({"metadata": {"resourceVersion": "1", "finalizers": ["a"], "labels": {"old": "1"}, "managedFields": []}, "spec": {"n": 0}});
    let theirs = patched(
        &base,
        &json!({"metadata": {"resourceVersion": "2", "finalizers": ["b"]}, "spec": {"n": 1}}),
    );
    let sent = json!({"metadata": {"resourceVersion": "1", "finalizers": ["a", "c"], "labels": {"old": null}, "managedFields": []}});
    let request = Request {
        form: Form::MergePatch,
        ..Request::update(&[base, sent, theirs])
    };
    assert_eq!(
        parse(&request.decide(Safe).verdict.unwrap().body),
        json!({"metadata": {"resourceVersion": "2", "finalizers": ["b", "c"], "labels": {"old": null}}})
    );
}

#[test]
fn a_patch_that_restates_a_field_of_the_status_or_a_label_asks_for_that_value() {
    let base = json!({"metadata": {"labels": {"a": "0"}}, "status": {"phase": "New"}});
    for (endpoint, sent, theirs) in [
        (
            Endpoint::Status,
            json!({"status": {"phase": "New"}}),
            json!({"status": {"phase": "Done"}}),
        ),
        (
            Endpoint::Status,
            json!({"status": {"error": null}}),
            json!({"status": {"error": "full"}}),
        ),
        (
            Endpoint::Object,
            json!({"metadata": {"labels": {"a": "0"}}}),
            json!({"metadata": {"labels": {"a": "1"}}}),
        ),
    ] {
        let objects = [base.clone(), sent, patched(&base, &theirs)];
        assert_eq!(
            Request {
                form: Form::MergePatch,
                endpoint,
                ..Request::status(&objects)
            }
            .run(Merge)
            .err(),
            COLLISION
        );
    }
}
