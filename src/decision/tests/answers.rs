use super::{Strategy::*, *};

fn base() -> Value {
    json!({
        "metadata": {"resourceVersion": "5", "generation": 1, "labels": {"old": "1"}},
        "spec": {"size": 1},
        "status": {"conditions": []},
    })
}

fn theirs() -> Value {
    let edit = json!({
        "metadata": {"resourceVersion": "6", "generation": 2, "labels": {"theirs": "1"}, "finalizers": ["theirs"]},
        "spec": {"size": 500},
        "status": {"conditions": [{"type": "Theirs"}]},
    });
    patched(&base(), &edit)
}

fn marked(object: &Value) -> Value {
    patched(object, &json!({"metadata": {"selfLink": LINK}}))
}

#[test]
fn the_answer_to_a_status_write_drops_a_spec_that_was_changed_only_in_memory() {
    let ours = patched(
        &base(),
        &json!({"status": {"conditions": [{"type": "Ours"}]}}),
    );
    let sent = patched(&ours, &json!({"spec": {"size": 10}}));
    assert_eq!(
        Request::status(&[base(), sent, theirs()])
            .run(Safe)
            .unwrap()
            .answer,
        Some(marked(&ours))
    );
}

#[test]
fn the_answer_shows_what_the_server_made_of_the_callers_change_and_nothing_of_theirs() {
    let ours = json!({"metadata": {"labels": {"ignored": "1"}}, "status": {"conditions": [{"type": "Ours", "unknown": 1}]}});
    let rescue =
        Request::status(&[base(), patched(&base(), &ours), theirs()]).run_on(Safe, |stored| {
            stored["metadata"] = theirs()["metadata"].take();
            stored["status"]["conditions"][1] = json!({"type": "Ours", "status": "Unknown"});
        });
    let shown = json!({"status": {"conditions": [{"type": "Ours", "status": "Unknown"}]}});
    assert_eq!(
        rescue.unwrap().answer,
        Some(marked(&patched(&base(), &shown)))
    );
}

#[test]
fn the_answer_to_an_update_has_a_new_generation_only_if_theirs_made_none() {
    let ours = patched(&base(), &json!({"spec": {"colour": "red"}}));
    let labelled = patched(&base(), &json!({"metadata": {"labels": {"theirs": "1"}}}));
    for (theirs, stored_generation, shown) in [(theirs(), 3, 1), (labelled, 2, 2)] {
        let request = Request::update(&[base(), ours.clone(), theirs]);
        let rescue = request.run_on(Disjoint, |stored| {
            stored["metadata"]["generation"] = stored_generation.into()
        });
        assert_eq!(
            rescue.unwrap().answer,
            Some(marked(&patched(
                &ours,
                &json!({"metadata": {"generation": shown}})
            )))
        );
    }
}

#[test]
fn the_servers_own_answer_goes_back_if_nothing_was_skipped() {
    let theirs = patched(
        &base(),
        &json!({"metadata": {"resourceVersion": "7", "managedFields": [{"manager": "a"}]}}),
    );
    assert_eq!(
        Request::status(&[base(), base(), theirs])
            .run(Strict)
            .unwrap()
            .answer,
        None
    );
}
