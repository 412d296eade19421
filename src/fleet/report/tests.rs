use serde_json::{Value, json};

use super::{Report, replicas::add_up, setting::Destination};
use crate::fleet::cluster::Workload;
use crate::shared::page::Page;

/// Conflicts as (resource, scope, reason, cause, needs, count). The reason `none` is a rescue.
type Conflicts<'a> = &'a [(&'a str, &'a str, &'a str, &'a str, &'a str, u64)];

const THINGS: &str = "things.x.io";

fn page(settings: Value, conflicts: Conflicts) -> Page {
    let mut page = json!({
        "version": "1", "since": "2026-01-01T00:00:00Z", "strategy": "safe", "rules": [], "resources": [], "conflicts": [],
        "traffic": {"requests": 1, "object_requests": 1, "role": null, "written": []},
    });
    (page.as_object_mut().unwrap()).extend(settings.as_object().unwrap().clone());
    let page: Page = serde_json::from_value(page).unwrap();
    let one = |&(name, scope, reason, cause, needs, count): &(
        &str,
        &str,
        &str,
        &str,
        &str,
        u64,
    )| {
        let (resource, group) = name.split_once('.').unwrap_or((name, ""));
        let (outcome, returned) = if reason == "none" {
            ("rescued", 0)
        } else {
            ("returned", count)
        };
        let needs = Some(needs).filter(|it| *it != "none");
        let counts = json!([{"outcome": outcome, "reason": reason, "cause": cause, "needs": needs, "count": count}]);
        let mut totals = json!({"group": group, "resource": resource, "counts": [], "writers": {}, "other_conflicts": {}, "total_returned": returned});
        match scope {
            "status" => totals["counts"] = counts,
            scope => totals[scope] = json!({"counts": counts, "writers": {}}),
        }
        let mut page = json!(page);
        page["resources"] = json!([totals]);
        page["traffic"]["written"] =
            json!([{"group": group, "resource": resource, "status_writes": count}]);
        serde_json::from_value(page).unwrap()
    };
    let pages: Vec<Page> = conflicts.iter().map(one).collect();
    add_up(&pages.iter().chain([&page]).collect::<Vec<_>>()).unwrap()
}

/// The recommended flags, or nothing.
fn advice(settings: Value, conflicts: Conflicts) -> String {
    let report = Report::of_proxy(&page(settings, conflicts));
    assert_eq!(
        report.to_string().contains("Nothing to do"),
        report.recommendation.is_none(),
        "{report}"
    );
    report.recommendation.map(|it| it.flags).unwrap_or_default()
}

#[test]
fn the_mildest_strategy_that_does_nearly_all_that_can_be_done_is_chosen() {
    let observing = |safe, disjoint| {
        let conflicts = [
            (THINGS, "status", "observe", "metadata", "strict", 100),
            (THINGS, "status", "observe", "spec", "safe", safe),
            (THINGS, "status", "observe", "status", "disjoint", disjoint),
        ];
        advice(
            json!({"strategy": "observe", "rules": ["pods=strict"]}),
            &conflicts,
        )
    };
    assert_eq!(observing(1, 1), "--rule pods=strict,things.x.io=strict");
    assert_eq!(observing(10, 2), "--rule pods=strict,things.x.io=safe");
    assert_eq!(observing(0, 3), "--rule pods=strict,things.x.io=disjoint");
}

#[test]
fn a_strategy_that_can_lose_writes_is_never_recommended() {
    for strategy in [
        "observe",
        "strict",
        "safe",
        "disjoint",
        "merge",
        "overwrite",
    ] {
        for needs in ["merge", "overwrite"] {
            for (reason, scope) in [
                ("collision", "status"),
                ("none", "status"),
                ("not_enabled", "updates"),
            ] {
                let flags = advice(
                    json!({"strategy": strategy}),
                    &[(THINGS, scope, reason, "status", needs, 1000)],
                );
                assert!(
                    !flags.contains("merge")
                        && !flags.contains("overwrite")
                        && !flags.contains("updates"),
                    "{flags}"
                );
            }
        }
    }
}

#[test]
fn a_strategy_that_can_lose_writes_is_stepped_down_and_the_price_is_named() {
    let conflicts = [
        (THINGS, "status", "none", "status", "disjoint", 120),
        (THINGS, "status", "none", "status", "merge", 4),
        (THINGS, "status", "collision", "status", "overwrite", 6),
    ];
    let text =
        Report::of_proxy(&page(json!({"rules": ["things.x.io=merge"]}), &conflicts)).to_string();
    for part in [
        "--rule things.x.io=disjoint\n",
        "would have returned 4",
        "It replaces merge",
        "6 cannot be shown to be safe",
    ] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn a_stale_cache_asks_for_the_cache_wait_and_for_no_stronger_strategy() {
    let stale = [(THINGS, "status", "observe", "own_write", "disjoint", 50)];
    let report = Report::of_proxy(&page(json!({"strategy": "observe"}), &stale));
    let recommendation = report.recommendation.unwrap();
    assert_eq!(
        (
            &*recommendation.flags,
            recommendation.rescues,
            recommendation.prevents
        ),
        ("--rule things.x.io=strict", 0, 50)
    );
    assert_eq!(advice(json!({"strategy": "safe"}), &stale), "");

    let unwaited = [(
        THINGS,
        "status",
        "state_changed",
        "own_write",
        "disjoint",
        50,
    )];
    assert_eq!(advice(json!({"cache_wait": false}), &unwaited), "");
    assert_eq!(advice(json!({}), &unwaited), "--rule things.x.io=disjoint");
}

#[test]
fn what_a_changed_annotation_already_covers_asks_for_nothing() {
    assert_eq!(
        advice(
            json!({}),
            &[(THINGS, "status", "observe", "spec", "safe", 50)]
        ),
        ""
    );
}

#[test]
fn counters_locks_and_missing_rights_get_no_stronger_strategy() {
    for conflict in [
        (
            "jobs.batch",
            "status",
            "generation_changed",
            "spec",
            "safe",
            50,
        ),
        (
            "configmaps",
            "updates",
            "not_enabled",
            "spec",
            "disjoint",
            50,
        ),
        (THINGS, "status", "forbidden", "status", "disjoint", 50),
        (
            "other.other",
            "status",
            "state_changed",
            "status",
            "disjoint",
            50,
        ),
    ] {
        assert_eq!(advice(json!({}), &[conflict]), "", "{conflict:?}");
    }
}

#[test]
fn a_scope_is_recommended_only_for_a_real_gain() {
    let with = |updates, patches| {
        let conflicts = [
            (THINGS, "status", "none", "spec", "safe", 1000),
            (THINGS, "updates", "not_enabled", "spec", "safe", updates),
            (
                THINGS,
                "patches",
                "not_enabled",
                "spec",
                "disjoint",
                patches,
            ),
        ];
        advice(json!({}), &conflicts)
    };
    assert_eq!(with(20, 20), "");
    assert_eq!(with(100, 20), "--rescue status,updates");
    assert_eq!(
        with(20, 100),
        "--rescue status,patches --rule things.x.io=disjoint"
    );
}

#[test]
fn a_misspelt_rule_is_named_and_replaced() {
    let conflicts = [(THINGS, "status", "state_changed", "status", "disjoint", 5)];
    let text =
        Report::of_proxy(&page(json!({"rules": ["thing.x.io=disjoint"]}), &conflicts)).to_string();
    assert!(
        text.contains(
            "The rule thing.x.io=disjoint has matched no write. Did you mean things.x.io?"
        ),
        "{text}"
    );
    assert!(text.contains("--rule things.x.io=disjoint\n"), "{text}");
}

#[test]
fn no_name_can_steer_the_terminal_or_the_shell() {
    let mut page = page(
        json!({}),
        &[(
            THINGS,
            "status",
            "state_changed",
            "status",
            "disjoint",
            u64::MAX,
        ); 2],
    );
    page.resources[0]
        .status
        .writers
        .insert("a\x1b[2J\nb".into(), 10);
    let workload = Workload::new("deployment", "x'; reboot $(id)");
    let destination = Destination {
        kubectl_flags: &["--context".into(), "my cluster".into()],
        namespace: "n",
        workload: &workload,
        pods: Vec::new(),
    };
    let report = Report::new(&page, Some(&destination));
    assert!(report.to_string().contains("a\u{fffd}[2J\u{fffd}b (10)"));
    let words = shlex::split(&report.recommendation.unwrap().command.unwrap()).unwrap();
    assert_eq!(
        words[..7],
        [
            "kubectl",
            "--context",
            "my cluster",
            "-n",
            "n",
            "patch",
            &workload.to_string()
        ]
    );
}

#[test]
fn no_scope_is_added_without_ending_every_strategy_that_can_lose_writes() {
    let conflicts = [(THINGS, "updates", "not_enabled", "spec", "safe", 100)];
    assert_eq!(
        advice(
            json!({"strategy": "merge", "rules": ["quiet=overwrite"]}),
            &conflicts
        ),
        "--rescue status,updates --rule quiet=safe --strategy safe"
    );
}

#[test]
fn a_rule_reaches_only_the_resource_that_needs_it() {
    let conflicts = [
        (
            "services",
            "status",
            "state_changed",
            "status",
            "disjoint",
            50,
        ),
        (
            "services.serving.knative.dev",
            "status",
            "none",
            "spec",
            "safe",
            50,
        ),
    ];
    assert_eq!(
        advice(json!({}), &conflicts),
        "--rule services=disjoint,services.serving.knative.dev=safe"
    );
    let waiting = json!({"rules": ["services.serving.knative.dev=observe"]});
    assert_eq!(
        advice(waiting, &conflicts[..1]),
        "--rule services.serving.knative.dev=observe,services=disjoint"
    );
}

#[test]
fn a_misspelt_rule_that_protects_is_spelt_right_and_not_outbid() {
    let conflicts = [(THINGS, "status", "state_changed", "status", "disjoint", 5)];
    assert_eq!(
        advice(json!({"rules": ["thing.x.io=observe"]}), &conflicts),
        "--rule thing.x.io=observe,things.x.io=observe"
    );
}

#[test]
fn what_is_negligible_is_judged_over_all_resources_together() {
    let names: Vec<_> = (0..60).map(|number| format!("r{number}.x.io")).collect();
    let spread: Vec<_> = (names
        .iter()
        .map(|name| (&**name, "status", "observe", "metadata", "strict", 100)))
    .collect();
    assert_eq!(
        advice(json!({"strategy": "observe"}), &spread)
            .matches("=strict")
            .count(),
        59
    );

    let scattered = [
        (THINGS, "status", "none", "spec", "safe", 1000),
        (THINGS, "updates", "not_enabled", "spec", "safe", 1),
        ("a.x.io", "updates", "not_enabled", "spec", "disjoint", 15),
        ("b.x.io", "updates", "not_enabled", "spec", "disjoint", 15),
    ];
    assert_eq!(advice(json!({}), &scattered), "");
}
