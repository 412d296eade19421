//! Where a setting comes from, and what a slip in one leads to.

use super::*;

/// The sidecar's flags for rescues, its fallbacks, and the warnings.
fn read(default: &str, namespace: &str, pod: &str) -> (String, String, Vec<String>) {
    let mut injector = injector();
    injector.defaults = default
        .split_terminator(',')
        .map(|it| it.parse().unwrap())
        .collect();
    let surroundings = Surroundings {
        namespace: &manifest(&format!("metadata: {{{namespace}}}")),
        ..Surroundings::UNKNOWN
    };
    let pod = admitted(&format!("metadata: {{{pod}}}"));
    let (pod, Injection::Injected { warnings }) =
        run_among(&injector, &pod, Stage::Admission, surroundings)
    else {
        panic!("the pod was not injected");
    };
    let args = items(&container(&pod, "restatus")["args"]).iter().map(text);
    let flags: Vec<_> = args
        .filter(|it| it.starts_with("--strategy") || it.starts_with("--rule"))
        .collect();
    let fallbacks = env(&pod, "restatus", "RESTATUS_ANNOTATION_DEFAULT");
    (
        flags.join(" "),
        fallbacks.unwrap_or_default().into(),
        warnings,
    )
}

fn strategy(name: &str) -> String {
    format!("annotations: {{restatus.dev/strategy: {name}}}")
}

#[test]
fn a_pod_outranks_its_namespace_which_outranks_the_defaults() {
    let (flags, fallbacks, _) = read("strategy=strict", &strategy("observe"), "");
    assert_eq!((&*flags, &*fallbacks), ("--strategy=observe", ""));
    let (flags, fallbacks, _) = read("strategy=strict", &strategy("observe"), &strategy("merge"));
    assert_eq!(
        (&*flags, &*fallbacks),
        ("--strategy=merge", "strategy=observe")
    );
}

#[test]
fn observe_inherits_no_rule() {
    let (flags, fallbacks, _) = read("rules=a=safe b=merge", "", &strategy("observe"));
    assert_eq!(flags, "--strategy=observe");
    assert_eq!(fallbacks, "strategy=safe,rules=a=safe b=merge");
}

#[test]
fn a_misspelt_or_misplaced_key_gives_observe_and_names_the_right_one() {
    for slip in [
        "annotations: {restatus.dev/stratgy: observe}",
        "annotations: {restatus.io/strategy: merge, restatus.dev/rules: a=merge}",
        "labels: {restatus.dev/strategy: observe}",
        "labels: {restatus.dev/inject: observe}",
    ] {
        for (namespace, pod) in [(slip, ""), ("", slip)] {
            let (flags, _, warnings) = read("rules=b=safe", namespace, pod);
            assert_eq!(flags, "--strategy=observe", "{slip}");
            assert!(
                matches!(&warnings[..], [only] if only.contains("restatus.dev/strategy;")),
                "{warnings:?}"
            );
        }
    }
}

#[test]
fn a_pod_can_choose_its_image_and_its_logs() {
    let pod = injected(&annotated(
        "restatus.dev/image: 'canary:2', restatus.dev/log-level: DEBUG, restatus.dev/log-format: json",
    ));
    assert_eq!(container(&pod, "restatus")["image"], "canary:2");
    assert!(has_arg(&pod, "--log-level=debug") && has_arg(&pod, "--log-format=json"));
}
