use super::*;

fn resources(pod: &Value) -> Value {
    container(&injected(pod), "restatus")["resources"].clone()
}

#[test]
fn the_sidecar_is_native_and_holds_back_the_next_container_until_it_is_ready() {
    let pod = injected(&admitted("{}"));
    let sidecar = &pod["spec"]["initContainers"][0];
    assert_eq!(sidecar["restartPolicy"], "Always");
    assert_eq!(
        sidecar["lifecycle"]["postStart"]["exec"]["command"],
        json!(["/restatus", "wait", "--port=17080"])
    );
    assert!(sidecar["startupProbe"].is_null() && sidecar["readinessProbe"].is_null());
}

#[test]
fn init_containers_start_before_the_sidecar_and_are_not_redirected() {
    let before = admitted(
        "spec: {initContainers: [{name: mesh-init}, {name: mesh, restartPolicy: Always}]}",
    );
    let after = injected(&before);
    assert_eq!(
        names(&after["spec"]["initContainers"]),
        ["mesh-init", "mesh", "restatus"]
    );
    assert_eq!(
        &items(&after["spec"]["initContainers"])[..2],
        items(&before["spec"]["initContainers"])
    );
}

#[test]
fn a_named_init_container_starts_after_the_sidecar() {
    let before = admitted(
        "{metadata: {annotations: {restatus.dev/containers: agent}}, spec: {initContainers: [{name: first}, {name: agent}]}}",
    );
    let after = injected(&before);
    assert_eq!(
        names(&after["spec"]["initContainers"]),
        ["first", "restatus", "agent"]
    );
    assert!(env(&after, "agent", "KUBECONFIG").is_some());
    for name in ["first", "manager"] {
        assert_eq!(container(&after, name), container(&before, name));
    }
}

#[test]
fn unknown_fields_and_the_pods_own_scrape_annotations_stay() {
    let before = admitted(
        "{metadata: {annotations: {prometheus.io/port: '8080'}}, spec: {future: {a: null}, containers: [{name: manager, later: [1.5]}]}}",
    );
    let after = injected(&before);
    assert_eq!(
        after["metadata"]["annotations"],
        before["metadata"]["annotations"]
    );
    assert_eq!(after["spec"]["future"], json!({"a": null}));
    assert_eq!(container(&after, "manager")["later"], json!([1.5]));
}

#[test]
fn a_second_injection_changes_nothing_and_keeps_what_others_edited() {
    for mut pod in [
        injected(&admitted("{}")),
        injected_at(&manifest("{}"), Stage::Manifest(None)),
    ] {
        pod["spec"]["initContainers"][0]["image"] = "mirror.example/restatus:1".into();
        for stage in [Stage::Admission, Stage::Manifest(None)] {
            assert_eq!(
                run(&injector(), &pod, stage),
                (pod.clone(), Injection::Untouched)
            );
        }
    }
}

#[test]
fn an_injection_clears_the_note_of_an_earlier_skip() {
    let pod = injected(&annotated("restatus.dev/skipped: 'no_token: none'"));
    assert_eq!(pod["metadata"]["annotations"], json!({}));
}

#[test]
fn only_the_sidecar_mounts_the_cas_key_or_can_write_what_it_publishes() {
    let pod = injected(&admitted("{}"));
    for mount in items(&container(&pod, "manager")["volumeMounts"]) {
        assert_ne!(mount["name"], "restatus-state");
        assert_eq!(mount["readOnly"], true);
    }
    let context = &container(&pod, "restatus")["securityContext"];
    assert!(context["runAsUser"].is_null());
    assert!(context["readOnlyRootFilesystem"] == true && context["runAsNonRoot"] == true);
}

#[test]
fn the_sidecar_can_start_in_a_pod_that_runs_as_root() {
    let pod = injected(&admitted("spec: {securityContext: {runAsUser: 0}}"));
    assert_eq!(
        container(&pod, "restatus")["securityContext"]["runAsNonRoot"],
        false
    );
}

#[test]
fn cpu_is_limited_only_in_a_pod_that_limits_its_own() {
    let free = resources(&admitted("{}"));
    assert!(free["limits"]["cpu"].is_null() && free["limits"]["memory"].is_string());
    let limited = resources(&with_container("resources: {limits: {cpu: 1}}"));
    assert!(limited["limits"]["cpu"].is_string());
    assert_eq!(limited["requests"], free["requests"]);
}

#[test]
fn a_guaranteed_pod_gets_a_guaranteed_sidecar() {
    for own in [
        "{limits: {cpu: 1, memory: 1Gi}}",
        "{limits: {cpu: 0.5, memory: 1Gi}, requests: {cpu: 500m, memory: 1024Mi}}",
    ] {
        let ours = resources(&with_container(&format!("resources: {own}")));
        assert!(
            ours["requests"] == ours["limits"] && ours["limits"]["cpu"].is_string(),
            "{own}"
        );
    }
}

#[test]
fn a_default_gives_way_to_an_annotated_request_or_limit() {
    assert_eq!(
        resources(&annotated("restatus.dev/memory-request: 1Gi"))["limits"]["memory"],
        "1Gi"
    );
    assert_eq!(
        resources(&annotated("restatus.dev/cpu-limit: 1m"))["requests"]["cpu"],
        "1m"
    );
}

#[test]
fn the_sidecar_shares_a_budget_that_is_set_for_the_whole_pod() {
    assert_eq!(
        resources(&admitted("spec: {resources: {limits: {memory: 64Mi}}}")),
        json!({})
    );
}

#[test]
fn the_cache_wait_gets_its_newer_flag_only_for_always() {
    for (value, flag) in [("true", None), ("always", Some("--cache-wait=always"))] {
        let before = annotated(&format!("restatus.dev/cache-wait: '{value}'"));
        let (pod, _) = run(&injector(), &before, Stage::Admission);
        let flags = [
            "--cache-wait=true",
            "--cache-wait=always",
            "--no-cache-wait",
        ];
        assert_eq!(flags.into_iter().find(|it| has_arg(&pod, it)), flag);
    }
}

#[test]
fn annotations_become_flags_and_outrank_defaults() {
    let mut injector = injector();
    injector.defaults = ["strategy=observe", "port=2000"]
        .map(|it| it.parse().unwrap())
        .into();
    let before = annotated(
        "restatus.dev/strategy: merge, restatus.dev/rules: 'jobs.batch=safe, pods=strict', restatus.dev/cache-wait: 'false', restatus.dev/rescue: 'updates, status'",
    );
    let (pod, _) = run(&injector, &before, Stage::Admission);
    for arg in [
        "--strategy=merge",
        "--rescue=status,updates",
        "--rule=jobs.batch=safe",
        "--rule=pods=strict",
        "--no-cache-wait",
        "--listen=127.0.0.1:2000",
    ] {
        assert!(has_arg(&pod, arg), "{arg}");
    }
    assert_eq!(
        env(&pod, "manager", "KUBERNETES_SERVICE_PORT"),
        Some("2000")
    );
}

#[test]
fn our_pull_secret_does_not_displace_the_service_accounts() {
    let mut injector = injector();
    injector.image_pull_secret = vec!["ours".into(), "shared".into()];
    let account =
        Account::new(&json!({"imagePullSecrets": [{"name": "shared"}, {"name": "theirs"}]}));
    let (pod, _) = run(&injector, &manifest("{}"), Stage::Manifest(Some(&account)));
    assert_eq!(
        names(&pod["spec"]["imagePullSecrets"]),
        ["shared", "theirs", "ours"]
    );
}
