use super::*;

const HOST: &str = "KUBERNETES_SERVICE_HOST";
const TOKEN_DIR: &str = "/var/run/restatus/serviceaccount";

/// Whether the manager is led to the proxy by kubeconfig, and by the in-cluster variables.
fn redirects(pod: &Value) -> (bool, bool) {
    let pod = injected(pod);
    (
        env(&pod, "manager", "KUBECONFIG") == Some("/var/run/restatus/published/kubeconfig"),
        env(&pod, "manager", HOST) == Some("127.0.0.1"),
    )
}

fn with_kubeconfigs(files: &str, mounts: &str) -> Value {
    admitted(&format!(
        "metadata: {{annotations: {{restatus.dev/kubeconfigs: '{files}'}}}}
spec:
  containers: [{{name: helper}}, {{name: manager, volumeMounts: [{mounts}]}}]
  volumes: [{{name: remote, secret: {{secretName: r}}}}, {{name: certs, secret: {{secretName: c}}}}, {{name: data, emptyDir: {{}}}}]"
    ))
}

#[test]
fn both_redirects_apply_unless_the_pod_chooses_one() {
    assert_eq!(redirects(&admitted("{}")), (true, true));
    assert_eq!(
        redirects(&annotated("restatus.dev/redirect: in-cluster")),
        (false, true)
    );
    let by_kubeconfig = annotated("restatus.dev/redirect: kubeconfig");
    assert_eq!(redirects(&by_kubeconfig), (true, false));
    let pod = injected(&by_kubeconfig);
    assert_eq!(
        mount_at(container(&pod, "manager"), STANDARD_DIR).unwrap()["name"],
        "kube-api-access-x"
    );
}

#[test]
fn the_real_token_moves_to_one_path_in_both_containers() {
    let pod = injected(&admitted("{}"));
    assert_eq!(
        mount_at(container(&pod, "manager"), STANDARD_DIR).unwrap()["subPath"],
        "serviceaccount"
    );
    for name in ["manager", "restatus"] {
        assert_eq!(
            mount_at(container(&pod, name), TOKEN_DIR).unwrap()["name"],
            "kube-api-access-x"
        );
    }
}

#[test]
fn a_token_that_is_mounted_by_hand_is_found_by_its_path() {
    for path in [STANDARD_DIR, "/run/secrets/kubernetes.io/serviceaccount/"] {
        let mut pod = manifest(&format!(
            "spec: {{automountServiceAccountToken: false, containers: [{{name: manager, volumeMounts: [{{name: own, mountPath: {path}}}]}}, {{name: helper}}]}}"
        ));
        pod["spec"]["volumes"] = json!([projected_volume("own")]);
        for stage in [Stage::Admission, Stage::Manifest(None)] {
            let pod = injected_at(&pod, stage);
            assert_eq!(
                names(&container(&pod, "manager")["volumeMounts"]),
                ["own", "restatus-published", "restatus-published"]
            );
            assert_eq!(
                names(&pod["spec"]["volumes"]),
                [
                    "own",
                    "restatus-state",
                    "restatus-published",
                    "restatus-annotations"
                ]
            );
            assert_eq!(container(&pod, "helper"), &json!({"name": "helper"}));
        }
    }
}

#[test]
fn a_container_whose_token_is_masked_gains_none() {
    let before = admitted(&format!(
        "spec: {{volumes: [{{name: mask, emptyDir: {{}}}}], containers: [{{name: helper, volumeMounts: [{{name: mask, mountPath: {STANDARD_DIR}}}]}}, {{name: manager}}]}}"
    ));
    assert_eq!(
        container(&injected(&before), "helper"),
        container(&before, "helper")
    );
}

#[test]
fn a_manifest_gets_a_token_volume_that_the_clusters_service_account_can_veto() {
    let is_vetoable = |pod: &Value| {
        container(pod, "restatus")["lifecycle"]
            .to_string()
            .contains("--automounted")
    };
    let pod = injected_at(&manifest("{}"), Stage::Manifest(None));
    assert_eq!(
        mount_at(container(&pod, "manager"), TOKEN_DIR).unwrap()["name"],
        "restatus-token"
    );
    assert!(named(&pod["spec"]["volumes"], "restatus-token").is_some());
    assert!(is_vetoable(&pod) && mount_at(container(&pod, "restatus"), STANDARD_DIR).is_none());

    let certain = manifest("spec: {automountServiceAccountToken: true}");
    assert!(!is_vetoable(&injected_at(&certain, Stage::Manifest(None))));
}

#[test]
fn a_containers_own_kubeconfig_is_left_alone() {
    for own in [
        "env: [{name: KUBECONFIG, value: /etc/other}]",
        "env: [{name: KUBECONFIG, valueFrom: {secretKeyRef: {name: s, key: k}}}]",
        "args: [--kubeconfig=/etc/other]",
        "args: [-kubeconfig, /etc/other]",
        "command: [sh, -c, 'exec manager --kubeconfig /etc/other']",
        "args: ['--master=https://other']",
        "volumeMounts: [{name: v, mountPath: /home/app/.kube}]",
    ] {
        assert_eq!(redirects(&with_container(own)), (false, true), "{own}");
    }
    for unrelated in [
        "env: [{name: KUBECONFIG, value: ''}]",
        "args: [--target-kubeconfig=/etc/other]",
    ] {
        assert_eq!(
            redirects(&with_container(unrelated)),
            (true, true),
            "{unrelated}"
        );
    }
}

#[test]
fn a_containers_own_api_address_becomes_the_upstream_with_what_it_refers_to() {
    let pod = injected(&with_container(&format!(
        "env: [{{name: ZONE, value: z}}, {{name: PASSWORD, value: p}}, {{name: {HOST}, value: 'api.$(ZONE)'}}, {{name: URL, value: u}}]"
    )));
    assert_eq!(
        names(&container(&pod, "restatus")["env"]),
        [
            "ZONE",
            HOST,
            "RESTATUS_ANNOTATIONS",
            "RESTATUS_INJECTED_WITH"
        ]
    );
    assert_eq!(env(&pod, "restatus", HOST), Some("api.$(ZONE)"));
    assert_eq!(env(&pod, "manager", HOST), Some("127.0.0.1"));
    assert_eq!(
        names(&container(&pod, "manager")["env"]),
        [
            "ZONE",
            "PASSWORD",
            HOST,
            "KUBERNETES_SERVICE_PORT",
            "KUBERNETES_SERVICE_PORT_HTTPS",
            "URL",
            "KUBECONFIG"
        ]
    );
}

#[test]
fn a_container_with_another_api_server_is_not_redirected() {
    let before = admitted(&format!(
        "spec: {{containers: [{{name: helper}}, {{name: manager, env: [{{name: {HOST}, value: other}}]}}]}}"
    ));
    let (after, outcome) = run(&injector(), &before, Stage::Admission);
    assert!(
        matches!(outcome, Injection::Injected { warnings } if warnings[0].contains("\"helper\""))
    );
    assert_eq!(container(&after, "helper"), container(&before, "helper"));
}

#[test]
fn an_http_proxy_goes_to_the_sidecar_and_spares_loopback() {
    let proxy = "{name: HTTPS_PROXY, value: 'http://proxy:3128'}";
    let before = with_container(&format!(
        "env: [{proxy}, {{name: no_proxy, value: 10.0.0.0/8}}]"
    ));
    assert_eq!(redirects(&before), (false, true));
    let after = injected(&before);
    assert_eq!(
        items(&container(&after, "restatus")["env"])[..2],
        *items(&container(&before, "manager")["env"])
    );
    assert_eq!(
        env(&after, "manager", "no_proxy"),
        Some("10.0.0.0/8,127.0.0.1")
    );

    let no_proxy = |entries: &str| {
        let pod = injected(&with_container(&format!("env: [{proxy}, {entries}]")));
        env(&pod, "manager", "NO_PROXY").map(String::from)
    };
    assert_eq!(no_proxy("").unwrap(), "127.0.0.1");
    assert_eq!(no_proxy("{name: NO_PROXY, value: '*'}").unwrap(), "*");
    assert_eq!(
        no_proxy("{name: NO_PROXY, valueFrom: {configMapKeyRef: {name: c, key: k}}}").unwrap(),
        "$(RESTATUS_ORIGINAL_NO_PROXY),127.0.0.1"
    );
}

#[test]
fn unseen_variables_reach_the_sidecar_and_no_kubeconfig_among_them_is_overridden() {
    let mut before = with_container("envFrom: [{configMapRef: {name: endpoint}}]");
    assert_eq!(redirects(&before), (false, true));
    let after = injected(&before);
    assert_eq!(
        container(&after, "restatus")["envFrom"],
        container(&before, "manager")["envFrom"]
    );
    assert_eq!(env(&after, "restatus", "KUBECONFIG"), Some(""));

    before["metadata"]["annotations"] = json!({"restatus.dev/redirect": "kubeconfig,in-cluster"});
    assert_eq!(redirects(&before), (true, true));
}

#[test]
fn an_unseen_no_proxy_list_is_extended_not_replaced() {
    let pod = injected(&with_container(
        "envFrom: [{secretRef: {name: s}}], env: [{name: https_proxy, value: p}]",
    ));
    assert_eq!(
        env(&pod, "manager", "NO_PROXY"),
        Some("$(NO_PROXY),127.0.0.1")
    );
    assert_eq!(
        env(&pod, "manager", "no_proxy"),
        Some("$(no_proxy),$(NO_PROXY)")
    );
}

#[test]
fn named_kubeconfigs_lead_through_the_sidecar_from_their_own_path() {
    let before = with_kubeconfigs(
        "/etc/remote/a, /etc/remote/b",
        "{name: remote, mountPath: /etc/remote}, {name: certs, mountPath: /certs}, {name: data, mountPath: /data}",
    );
    let pod = injected(&before);
    let (manager, sidecar) = (container(&pod, "manager"), container(&pod, "restatus"));
    let originals = "/var/run/restatus/originals/0";
    assert!(has_arg(
        &pod,
        &format!("--extra-kubeconfig=127.0.0.1:17444={originals}/a")
    ));
    assert!(has_arg(
        &pod,
        &format!("--extra-kubeconfig=127.0.0.1:17445={originals}/b")
    ));
    assert_eq!(
        mount_at(manager, "/etc/remote").unwrap()["subPath"],
        format!("kubeconfigs{originals}")
    );
    assert_eq!(mount_at(manager, originals), mount_at(sidecar, originals));
    assert_eq!(mount_at(sidecar, originals).unwrap()["name"], "remote");
    assert!(mount_at(sidecar, "/certs").is_some() && mount_at(sidecar, "/data").is_none());
    // It could read the published copies, and it had no access to the originals.
    assert_eq!(container(&pod, "helper"), container(&before, "helper"));
}

#[test]
fn a_kubeconfig_that_is_mounted_as_a_file_is_replaced_as_a_file() {
    let pod = injected(&with_kubeconfigs(
        "/etc/config",
        "{name: remote, mountPath: /etc/config, subPath: value}",
    ));
    let original = "/var/run/restatus/originals/0/config";
    assert_eq!(
        mount_at(container(&pod, "restatus"), original).unwrap()["subPath"],
        "value"
    );
    assert_eq!(
        mount_at(container(&pod, "manager"), "/etc/config").unwrap()["subPath"],
        format!("kubeconfigs{original}")
    );
}
