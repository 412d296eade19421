use super::{Strategy::*, *};

fn ports(changed: usize) -> Value {
    (0..500)
        .map(|port| json!({"port": port, "up": port == changed}))
        .collect()
}

fn request(statuses: [Value; 3]) -> Request {
    let managers = json!([{"apiVersion": API_VERSION, "fieldsV1": {"f:status": {"f:ports": {r#"k:{"port":0}"#: {}}}}}]);
    Request::status(
        &statuses.map(|status| json!({"metadata": {"managedFields": managers}, "status": status})),
    )
}

#[test]
fn a_long_list_that_one_side_changed_is_written_and_answered_as_it_was_sent() {
    let tricky = json!({"a\"[": "\\", "b": "[é"});
    let ours = json!({"text": tricky, "deep": {"ports": ports(1)}});
    let theirs = json!({"text": tricky, "deep": {"ports": ports(0)}, "conditions": vec![json!({"type": "x".repeat(3000)})]});
    let base = json!({"text": tricky, "deep": {"ports": ports(0)}});
    let rescue = request([base, ours.clone(), theirs.clone()])
        .over_a_spec_edit()
        .run(Safe)
        .unwrap();
    assert_eq!(rescue.stored["status"], patched(&theirs, &ours));
    assert_eq!(rescue.answer.unwrap()["status"], ours);
}

#[test]
fn a_long_list_that_is_only_spelled_differently_is_no_change() {
    let list = |entry: Value| json!({"list": vec![entry; 100]});
    let base = list(json!({"n": 1, "at": "2026-01-01T00:00:00Z"}));
    let theirs = list(json!({"n": 2, "at": "2026-01-01T00:00:00Z"}));
    let run = |ours| {
        request([base.clone(), list(ours), theirs.clone()])
            .decide(Merge)
            .explanation
            .changes
            .ours
    };
    assert_eq!(
        run(json!({"unset": null, "at": "2026-01-01T00:00:00+00:00", "n": 1.0})),
        [""; 0]
    );
    assert_eq!(
        run(json!({"at": 1, "n": "2026-01-01T00:00:00Z"})),
        ["status.list"]
    );
}

#[test]
fn white_space_does_not_change_a_list_of_any_length() {
    for length in (0..400).step_by(7) {
        let list = vec![json!({"name": "pod"}); length];
        let object = json!({"metadata": {}, "status": {"list": list}});
        let mut request = Request::status(&[object.clone(), object.clone(), object.clone()]);
        request.json[1] = serde_json::to_vec_pretty(&object).unwrap();
        let changes = request.decide(Safe).explanation.changes;
        assert_eq!(changes.ours, [""; 0], "{length} entries");
    }
}

#[test]
fn a_long_list_that_both_sides_changed_merges_by_its_keys() {
    let rescue = request([500, 1, 2].map(|changed| json!({"ports": ports(changed)})))
        .over_a_spec_edit()
        .run(Disjoint)
        .unwrap();
    let up = |port: usize| rescue.stored["status"]["ports"][port]["up"] == true;
    assert_eq!([0, 1, 2, 3].map(up), [false, true, true, false]);
    assert_eq!(rescue.answer.unwrap()["status"]["ports"], ports(1));
}

#[test]
fn json_that_would_not_fit_into_memory_is_not_parsed() {
    let unreadable = |statuses| {
        let request = request(statuses);
        decide(&request.sides(), &request.facts(), Safe).err()
    };
    let list = |last: usize| json!({"list": Vec::from_iter((0..30_000).map(|at| json!({"a": at == last})))});
    assert_eq!(unreadable([0, 1, 0].map(list)), None);
    assert_eq!(unreadable([0, 1, 2].map(list)), Some(Unreadable::TooLarge));
    assert_eq!(
        unreadable([0, 1, 2].map(|side| json!({"text": r#"{"a":[\",{"#.repeat(100_000 + side)}))),
        None
    );
}

/// 20,000 small maps, which would take about 30 MiB if they were parsed.
fn pods(changed: &[usize]) -> Value {
    let pod = |at| json!({"ref": {"name": "pod"}, "state": {"ok": !changed.contains(&at)}});
    Value::from_iter((0..20_000).map(|at| (format!("pod-{at}"), pod(at))))
}

#[test]
fn a_large_map_is_parsed_only_where_the_versions_differ() {
    let request = request([&[][..], &[1], &[2]].map(|changed| json!({"pods": pods(changed)})));
    let changes = request.decide(Disjoint).explanation.changes;
    assert_eq!(changes.ours, ["status.pods.pod-1.state.ok"]);
    assert_eq!(changes.theirs, ["status.pods.pod-2.state.ok"]);
    let rescue = request.over_a_spec_edit().run(Disjoint).unwrap();
    assert!(rescue.stored["status"]["pods"] == pods(&[1, 2]));
    assert!(rescue.answer.unwrap()["status"]["pods"] == pods(&[1]));
}

#[test]
fn a_patch_of_a_large_map_names_only_what_it_changes() {
    let object = |changed| json!({"metadata": {"resourceVersion": "2"}, "spec": pods(changed)});
    let request = |patch: Value| Request {
        form: Form::MergePatch,
        ..Request::update(&[object(&[]), json!({"spec": patch}), object(&[2])])
    };
    let patch = json!({"pod-1": {"state": {"ok": false}}, "pod-3": null});
    let retry = request(patch.clone()).decide(Disjoint).verdict.unwrap();
    assert_eq!(
        parse(&retry.body),
        json!({"metadata": {"resourceVersion": "2"}, "spec": patch})
    );
    let restated = request(json!({"pod-2": {"state": {"ok": true}}}));
    assert_eq!(restated.run(Disjoint).err(), Some(Clash::Collision));
}

#[test]
fn managed_fields_of_any_size_do_not_prevent_a_rescue() {
    for (entries, merged) in [(3_000, Ok(())), (100_000, Err(Clash::Collision))] {
        let many = Value::from_iter((0..entries).map(|at| (format!("f:{at}"), json!({}))));
        let fields = json!({"f:spec": many, "f:status": {"f:ports": {r#"k:{"port":0}"#: {}}}});
        let object = |changed| {
            let managers = json!([{"manager": "m", "apiVersion": API_VERSION, "fieldsV1": fields}]);
            json!({"metadata": {"managedFields": managers}, "status": {"ports": ports(changed)}})
        };
        let run = |changed: [usize; 3]| Request::status(&changed.map(object)).run(Disjoint);
        assert!(run([500, 1, 500]).is_ok());
        // Only a list that both sides changed needs the keys that they show.
        assert_eq!(run([500, 1, 2]).map(drop), merged);
    }
}

#[test]
fn what_lies_very_deep_in_a_spec_counts_as_one_value() {
    let run = |depth: usize, sides: [Value; 3]| {
        let nest = |bottom| (0..depth).fold(bottom, |inner, _| json!({"in": inner}));
        let objects = sides.map(|side| json!({"metadata": {}, "spec": nest(side)}));
        Request::update(&objects).run(Disjoint).map(drop)
    };
    let both = [json!({}), json!({"a": 1}), json!({"b": 1})];
    assert_eq!(run(15, both.clone()), Ok(()));
    assert_eq!(run(16, both), Err(Clash::Collision));
    assert_eq!(run(100, [json!({}), json!({"a": 1}), json!({})]), Ok(()));
}
