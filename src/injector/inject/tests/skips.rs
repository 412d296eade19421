use super::*;

/// Why the pod is skipped. A skip must leave it as it was.
fn skipped_at(pod: &Value, stage: Stage) -> SkipReason {
    match run(&injector(), pod, stage) {
        (after, Injection::Skipped(skip)) if after == *pod => skip.reason,
        other => panic!("{pod} gave {other:?}"),
    }
}

fn skipped(pod: &Value) -> SkipReason {
    skipped_at(pod, Stage::Admission)
}

#[test]
fn a_pod_that_opts_out_is_untouched() {
    let pod = admitted("metadata: {labels: {restatus.dev/inject: 'false'}}");
    assert_eq!(
        run(&injector(), &pod, Stage::Admission),
        (pod, Injection::Untouched)
    );
}

#[test]
fn pods_on_the_hosts_network_or_on_windows_are_skipped() {
    assert_eq!(
        skipped(&admitted("spec: {hostNetwork: true}")),
        SkipReason::HostNetwork
    );
    for spec in [
        "os: {name: windows}",
        "nodeSelector: {kubernetes.io/os: windows}",
        "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: \
         [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [windows]}]}]}}}",
    ] {
        assert_eq!(
            skipped(&admitted(&format!("spec: {{{spec}}}"))),
            SkipReason::Windows
        );
    }
}

#[test]
fn a_pod_without_a_token_is_skipped() {
    let off = Account::new(&json!({"automountServiceAccountToken": false}));
    assert_eq!(skipped(&manifest("{}")), SkipReason::NoToken);
    assert_eq!(
        skipped_at(&manifest("{}"), Stage::Manifest(Some(&off))),
        SkipReason::NoToken
    );
    let refusing = manifest("spec: {automountServiceAccountToken: false}");
    assert_eq!(
        skipped_at(&refusing, Stage::Manifest(None)),
        SkipReason::NoToken
    );
    injected_at(
        &manifest("spec: {automountServiceAccountToken: true}"),
        Stage::Manifest(Some(&off)),
    );
}

#[test]
fn a_token_that_the_sidecar_could_not_use_is_no_token() {
    let mut private = admitted("{}");
    private["spec"]["volumes"][0]["projected"]["defaultMode"] = 0o400.into();
    assert_eq!(skipped(&private), SkipReason::NoToken);
    private["spec"]["securityContext"] = json!({"fsGroup": 2000});
    injected(&private);

    let mut without_ca = admitted("{}");
    without_ca["spec"]["volumes"][0]["projected"]["sources"] =
        json!([{"serviceAccountToken": {"path": "token"}}]);
    assert_eq!(skipped(&without_ca), SkipReason::NoToken);
}

#[test]
fn a_pod_that_no_redirect_would_reach_is_skipped() {
    let mut pod = with_container("args: [--kubeconfig=/etc/other]");
    pod["metadata"]["annotations"] = json!({"restatus.dev/redirect": "kubeconfig"});
    assert_eq!(skipped(&pod), SkipReason::NoRedirect);
}

#[test]
fn a_clash_skips_the_pod_until_an_annotation_settles_it() {
    for (fields, reason, key, value) in [
        (
            "containers: [{name: m, ports: [{containerPort: 17443}]}]",
            SkipReason::PortClash,
            "port",
            "2000",
        ),
        (
            "containers: [{name: m, ports: [{containerPort: 17080}]}]",
            SkipReason::PortClash,
            "admin-port",
            "2000",
        ),
        (
            "containers: [{name: restatus}]",
            SkipReason::NameClash,
            "name",
            "other",
        ),
        (
            "volumes: [{name: restatus-state}]",
            SkipReason::NameClash,
            "name",
            "other",
        ),
        (
            "containers: [{name: m, volumeMounts: [{name: v, mountPath: /run/restatus}]}]",
            SkipReason::NameClash,
            "name",
            "other",
        ),
    ] {
        let mut pod = admitted(&format!("spec: {{{fields}}}"));
        assert_eq!(skipped(&pod), reason, "{fields}");
        pod["metadata"]["annotations"] = json!({format!("restatus.dev/{key}"): value});
        injected(&pod);
    }
    injected(&with_container(
        "ports: [{containerPort: 17443, protocol: UDP}]",
    ));
}

#[test]
fn a_bad_annotation_skips_the_pod_and_is_named() {
    for (key, value) in [
        ("strategy", "obsreve"),
        ("rules", "Deployments=merge"),
        ("rescue", "update"),
        ("rescue", ""),
        ("cache-wait", "no"),
        ("containers", "absent"),
        ("redirect", ""),
        ("redirect", "dns"),
        ("kubeconfigs", "relative/file"),
        ("kubeconfigs", "/etc/../file"),
        ("kubeconfigs", "/not/mounted"),
        ("kubeconfigs", STANDARD_DIR),
        ("port", "443"),
        ("port", "17080"),
        ("admin-port", "70000"),
        ("name", "Upper"),
        ("cpu-limit", "fast"),
        ("memory-limit", "128m"),
    ] {
        let pod = annotated(&format!("restatus.dev/{key}: '{value}'"));
        assert_eq!(skipped(&pod), SkipReason::BadAnnotation, "{key}: {value}");
        let (_, outcome) = run(&injector(), &pod, Stage::Admission);
        assert!(
            format!("{outcome:?}").contains(&format!("restatus.dev/{key}")),
            "{outcome:?}"
        );
    }
    let inverted = annotated("restatus.dev/cpu-request: '2', restatus.dev/cpu-limit: '1'");
    assert_eq!(skipped(&inverted), SkipReason::BadAnnotation);
}

#[test]
fn an_unknown_annotation_only_warns() {
    let (_, outcome) = run(
        &injector(),
        &annotated("restatus.dev/stratgy: merge"),
        Stage::Admission,
    );
    assert!(matches!(outcome, Injection::Injected { warnings } if warnings[0].contains("stratgy")));
}

#[test]
fn a_reason_stays_short_however_long_the_annotation() {
    let pod = annotated(&format!("restatus.dev/strategy: {}", "x".repeat(200_000)));
    let (_, outcome) = run(&injector(), &pod, Stage::Admission);
    assert!(matches!(outcome, Injection::Skipped(skip) if skip.to_string().len() < 500));
}

#[test]
fn a_value_of_the_wrong_type_anywhere_gives_a_skip_or_a_whole_injection() {
    fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
        for (index, item) in items(value).iter().enumerate() {
            pointers(item, format!("{at}/{index}"), all);
        }
        for (key, field) in value.as_object().into_iter().flatten() {
            pointers(field, format!("{at}/{}", key.replace('/', "~1")), all);
        }
        all.push(at);
    }
    let pod = admitted(
        "{metadata: {labels: {a: b}, annotations: {restatus.dev/port: '2000'}}, spec: {initContainers: [{name: i}], imagePullSecrets: [{name: s}],
          containers: [{name: manager, args: [a], ports: [{containerPort: 1}], env: [{name: HTTPS_PROXY, value: p}, {name: NO_PROXY, value: x}]}]}}",
    );
    let mut all = Vec::new();
    pointers(&pod, String::new(), &mut all);
    for at in all {
        for wrong in [
            json!(null),
            json!(7),
            json!("é"),
            json!([7]),
            json!({"a": 7}),
        ] {
            let mut damaged = pod.clone();
            *damaged.pointer_mut(&at).unwrap() = wrong;
            match run(&injector(), &damaged, Stage::Admission) {
                (after, Injection::Injected { .. }) => {
                    assert!(
                        has_arg(&after, "proxy")
                            && named(&after["spec"]["volumes"], "restatus-state").is_some(),
                        "{at}"
                    );
                }
                (after, _) => assert_eq!(after, damaged),
            }
        }
    }
}
