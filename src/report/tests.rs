use serde_json::json;

use super::Report;

fn report(strategy: &str, writer: &str) -> Report {
    let count = |needs, count| json!({"outcome": "returned", "reason": "observe", "cause": "own_write", "needs": needs, "count": count});
    let page = json!({
        "since": "2026-01-01T00:00:00Z",
        "strategy": strategy,
        "rules": ["pods=strict"],
        "conflicts": [],
        "resources": [{
            "group": "x.io",
            "resource": "things",
            "counts": [count(json!("safe"), 7), count(json!("merge"), 2), count(json!(null), 1)],
            "writers": {writer: 10},
            "other_conflicts": {},
        }],
    });
    Report::new(&serde_json::from_value(page).unwrap())
}

#[test]
fn each_stronger_strategy_that_helps_is_offered_with_the_rules_already_there() {
    let text = report("observe", "a").for_pod();
    assert!(
        text.contains(
            r#"7 of the 10 returned:  restatus.dev/rules: "pods=strict,things.x.io=safe""#
        ),
        "{text}"
    );
    assert!(
        text.contains(
            r#"9 of the 10 returned:  restatus.dev/rules: "pods=strict,things.x.io=merge""#
        ),
        "{text}"
    );
    assert_eq!(text.matches("Risk:").count(), 2);
    assert!(!report("merge", "a").for_pod().contains("To rescue"));
}

#[test]
fn a_field_manager_cannot_steer_the_terminal() {
    assert!(
        report("safe", "a\x1b[2J\nb")
            .for_pod()
            .contains("a\u{fffd}[2J\u{fffd}b (10)")
    );
}

#[test]
fn observe_points_out_what_the_cache_wait_would_prevent() {
    assert!(
        report("observe", "a")
            .for_pod()
            .contains("10 came from the controller's own writes")
    );
    assert!(!report("safe", "a").for_pod().contains("cache wait"));
}

#[test]
fn explained_updates_suggest_the_scope_and_only_then_a_stronger_strategy() {
    let count = |needs, count| json!({"outcome": "returned", "reason": "not_enabled", "cause": "spec", "needs": needs, "count": count});
    let text = |rescue: &[&str]| {
        let updates = json!({"counts": [count("strict", 1), count("safe", 5), count("disjoint", 2)], "writers": {}});
        let totals = json!({"group": "x.io", "resource": "things", "counts": [], "writers": {}, "updates": updates, "other_conflicts": {}});
        let page = json!({"since": "2026-01-01T00:00:00Z", "strategy": "safe", "rules": [], "rescue": rescue, "conflicts": [], "resources": [totals]});
        Report::new(&serde_json::from_value(page).unwrap()).for_terminal()
    };
    let by_default = text(&["status"]);
    for line in [
        "Whole-object updates: 0 rescued, 8 returned",
        "6 of the 8 returned:  restatus.dev/rescue: \"status,updates\"   or   --rescue status,updates\n",
        "--rescue status,updates --rule things.x.io=disjoint\n",
    ] {
        assert!(by_default.contains(line), "{by_default}");
    }
    assert!(!text(&["status", "updates"]).contains("--rescue"));
}
