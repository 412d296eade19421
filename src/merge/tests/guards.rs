use super::{stepped::*, *};

fn is_stale(base: Value, theirs: Value, copy: Value) -> bool {
    let [base, theirs, copy] = [base, theirs, copy].map(|spec| json!({"spec": spec}));
    read(&stepped_over(&base, &theirs, &theirs), &copy).contains(&Holds::Stale)
}

#[test]
fn a_stale_copy_shows_through_its_own_edits() {
    assert!(is_stale(
        json!({"l": ["a"]}),
        json!({"l": ["a", "b"]}),
        json!({"l": ["a", "c"]})
    ));
    assert!(is_stale(
        json!({}),
        json!({"m": {"a": 1}}),
        json!({"m": {"b": 1}})
    ));
    let containers = |image, env| json!([{"name": "app", "image": image, "env": env}]);
    assert!(is_stale(
        containers("v1", 1),
        containers("v2", 1),
        containers("v1", 2)
    ));
    assert!(!is_stale(
        containers("v1", 1),
        containers("v2", 1),
        containers("v2", 2)
    ));
}

#[test]
fn a_stale_copy_shows_through_a_dropped_zero() {
    assert!(is_stale(
        json!({"paused": false}),
        json!({"paused": true}),
        json!({})
    ));
    assert!(is_stale(
        json!({}),
        json!({"replicas": 3}),
        json!({"replicas": 0})
    ));
}

#[test]
fn a_change_of_order_is_a_change() {
    assert!(is_stale(
        json!(["a", "b"]),
        json!(["b", "a"]),
        json!(["a", "b"])
    ));
}

#[test]
fn a_fresh_copy_may_change_what_was_stepped_over() {
    assert!(!is_stale(json!({"n": 1}), json!({"n": 2}), json!({"n": 3})));
    assert!(!is_stale(json!(["a"]), json!(["b"]), json!(["b", "c"])));
}

#[test]
fn what_the_rescue_itself_replaced_is_not_guarded() {
    let [base, theirs, written] =
        ["New", "Failed", "Up"].map(|phase| json!({"status": {"phase": phase}}));
    assert!(stepped_over(&base, &theirs, &written).is_empty());
    assert_eq!(stepped_over(&base, &theirs, &theirs).len(), 1);
}

#[test]
fn a_value_that_the_caller_had_put_in_its_own_spec_is_stale_too() {
    let [base, theirs, ours, later] =
        [Value::Null, 5.into(), 1.into(), 6.into()].map(|size| json!({"spec": {"size": size}}));
    let mut steps = stepped_over(&base, &theirs, &theirs);
    note_own_spec(&mut steps, &ours);
    assert_eq!(
        [&base, &ours, &later].map(|copy| read(&steps, copy)[0]),
        [Holds::Stale, Holds::Stale, Holds::Other]
    );
}

#[test]
fn a_nameless_list_entry_is_known_however_a_typed_client_spells_it() {
    let stale = |copy| {
        is_stale(
            json!([{"host": "a", "tls": false}]),
            json!([{"host": "b"}]),
            json!([copy]),
        )
    };
    assert!(stale(json!({"host": "a"})));
    assert!(stale(json!({"host": "a", "port": 80})));
    assert!(!stale(json!({"host": "b", "resources": {}})));
}
