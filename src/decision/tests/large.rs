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
fn a_long_list_that_both_sides_changed_merges_by_its_keys() {
    let rescue = request([500, 1, 2].map(|changed| json!({"ports": ports(changed)})))
        .run(Disjoint)
        .unwrap();
    let up = |port: usize| rescue.stored["status"]["ports"][port]["up"] == true;
    assert_eq!([0, 1, 2, 3].map(up), [false, true, true, false]);
    assert_eq!(rescue.answer.unwrap()["status"]["ports"], ports(1));
}

#[test]
fn json_that_would_not_fit_into_memory_is_not_parsed() {
    let unreadable = |statuses| decide(&request(statuses).versions(), Safe).err();
    let list = |last: usize| json!({"list": Vec::from_iter((0..30_000).map(|at| json!({"a": at == last})))});
    assert_eq!(unreadable([0, 1, 0].map(list)), None);
    assert_eq!(unreadable([0, 1, 2].map(list)), Some(Unreadable::TooLarge));
    assert_eq!(
        unreadable([0, 1, 2].map(|side| json!({"text": r#"{"a":[\",{"#.repeat(100_000 + side)}))),
        None
    );
}
