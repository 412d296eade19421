//! What other systems in a cluster need of a pod. `tests/packaging` has stand-ins for their webhooks.

use super::*;

fn context(pod: &Value) -> Value {
    container(&injected(pod), "restatus")["securityContext"].clone()
}

#[test]
fn the_sidecar_has_a_seccomp_profile_only_where_the_pod_would_not_give_it_a_fitting_one() {
    let profile = |kind| format!("securityContext: {{seccompProfile: {{type: {kind}}}}}");
    for (kind, of_pod, of_container) in [
        ("RuntimeDefault", false, true),
        ("Localhost", true, true),
        ("Unconfined", false, false),
    ] {
        let pods = [
            admitted(&format!("spec: {{{}}}", profile(kind))),
            with_container(&profile(kind)),
        ];
        let has_one = pods.map(|pod| context(&pod)["seccompProfile"]["type"] == "RuntimeDefault");
        assert_eq!(has_one, [of_pod, of_container], "{kind}");
    }
    assert!(context(&admitted("{}"))["seccompProfile"].is_null());
}

#[test]
fn the_sidecar_runs_as_the_only_user_who_may_read_the_token() {
    let owned = |at: &str, field: &str, user: u64, pod: &str| {
        let mut pod = admitted(&format!("spec: {{securityContext: {{{pod}}}}}"));
        let projected = format!("/spec/volumes/0/projected{at}");
        pod.pointer_mut(&projected).unwrap()[field] = user.into();
        pod
    };
    for (at, field) in [
        ("", "defaultUser"),
        ("/sources/0/serviceAccountToken", "user"),
    ] {
        for pod in ["", "runAsUser: 0", "runAsUser: 7"] {
            let context = context(&owned(at, field, 1000, pod));
            assert!(context["runAsUser"] == 1000 && context["runAsNonRoot"] == true);
        }
        assert!(context(&owned(at, field, 1000, "fsGroup: 5"))["runAsUser"].is_null());
        let (_, outcome) = run(&injector(), &owned(at, field, 0, ""), Stage::Admission);
        assert!(matches!(outcome, Injection::Skipped(skip) if skip.reason == SkipReason::NoToken));
    }
}

#[test]
fn the_sidecar_can_be_told_to_ignore_the_containers_proxy() {
    let pod = |annotation: &str, more: &str| {
        injected(&admitted(&format!(
            "{{metadata: {{annotations: {{restatus.dev/upstream-proxy: '{annotation}'}}}}, \
              spec: {{containers: [{{name: manager, env: [{{name: HTTPS_PROXY, value: p}}], {more}}}]}}}}"
        )))
    };
    let inherited = "envFrom: [{configMapRef: {name: a}}]";
    let pods = [pod("true", ""), pod("false", ""), pod("false", inherited)];
    let [ours, theirs] =
        ["restatus", "manager"].map(|name| pods.each_ref().map(|it| env(it, name, "HTTPS_PROXY")));
    assert_eq!(ours, [Some("p"), None, Some("")]);
    assert_eq!(theirs, [Some("p"); 3]);
}
