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
fn a_hidden_answer_has_the_next_generation_only_if_the_retry_made_a_new_one() {
    let ours = patched(&base(), &json!({"spec": {"colour": "red"}}));
    for (stored_generation, shown) in [(3, 2), (2, 1)] {
        let request = Request::update(&[base(), ours.clone(), theirs()]);
        let rescue = request.run_on(Disjoint, |stored| {
            stored["metadata"]["generation"] = stored_generation.into()
        });
        let shown = patched(&ours, &json!({"metadata": {"generation": shown}}));
        assert_eq!(rescue.unwrap().answer, Some(marked(&shown)));
    }
}

#[test]
fn an_answer_is_hidden_only_if_it_would_swap_the_spec_or_begin_a_deletion() {
    let deleting = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    for (edit, keeps_its_copy, expected) in [
        (
            json!({"metadata": {"resourceVersion": "7", "managedFields": [{"manager": "a"}]}}),
            false,
            "plain",
        ),
        (
            json!({"metadata": {"generation": 2, "annotations": {"a": "1"}}}),
            false,
            "true",
        ),
        (
            json!({"status": {"conditions": [{"type": "Theirs"}]}}),
            false,
            "true",
        ),
        (json!({"spec": {"size": 2}}), false, "hidden"),
        (json!({"spec": {"size": 2}}), true, "true"),
        (deleting.clone(), false, "hidden"),
        (deleting, true, "true"),
    ] {
        let request = Request::status(&[base(), base(), patched(&base(), &edit)]);
        let facts = Facts {
            keeps_its_copy,
            ..request.facts()
        };
        let answer = match decide(&request.sides(), &facts, Safe)
            .unwrap()
            .verdict
            .unwrap()
            .answer
        {
            Answer::Plain => "plain",
            Answer::True => "true",
            Answer::Hidden(_) => "hidden",
        };
        assert_eq!(answer, expected, "{edit}");
    }
}
