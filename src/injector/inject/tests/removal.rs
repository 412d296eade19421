use proptest::{prelude::*, sample::subsequence};

use super::*;
use crate::injector::inject::{keys::ORIGINAL_ANNOTATION, original::restore};

fn some_of(list: &str) -> impl Strategy<Value = Vec<Value>> + use<> {
    let all: Vec<Value> =
        serde_json::from_value(crate::kube::yaml::read(&format!("{list}\n")).unwrap()).unwrap();
    subsequence(all.clone(), 0..=all.len()).prop_shuffle()
}

/// Pods with everything that an injection moves, changes or covers.
fn pods() -> impl Strategy<Value = Value> {
    let variables = some_of(
        "[{name: A, value: a}, {name: B}, {name: KUBERNETES_SERVICE_HOST, value: 127.0.0.1}, \
          {name: KUBERNETES_SERVICE_PORT, value: $(A)}, {name: KUBERNETES_SERVICE_PORT_HTTPS, value: '1'}, \
          {name: KUBECONFIG, value: ''}, {name: HTTPS_PROXY, value: p}, {name: NO_PROXY, value: x}, \
          {name: NO_PROXY, value: z}, {name: no_proxy, valueFrom: {secretKeyRef: {name: s}}}]",
    );
    let mounts = some_of(
        "[{name: t, mountPath: /run/secrets/kubernetes.io/serviceaccount}, {name: k, mountPath: /k}, {name: k, mountPath: /other}]",
    );
    let rest = some_of(
        "[{metadata: {annotations: {restatus.dev/kubeconfigs: /k/config}}}, {metadata: {annotations: {}}}, \
          {metadata: {labels: null}}, {spec: {initContainers: []}}, {spec: {imagePullSecrets: [{name: ours}]}}]",
    );
    (variables, mounts, rest).prop_map(|(variables, mounts, rest)| {
        let mut pod = json!({"spec": {
            "containers": [{"name": "manager", "env": variables, "volumeMounts": mounts}, {"name": "bare"}],
            "volumes": [projected_volume("t"), {"name": "k", "secret": {}}],
        }});
        rest.into_iter().for_each(|extra| merge(&mut pod, extra));
        pod
    })
}

proptest! {
    #[test]
    fn removal_gives_back_the_original(pod in pods()) {
        let mut injector = injector();
        injector.image_pull_secret = vec!["ours".into()];
        let (injected, outcome) = run(&injector, &pod, Stage::Manifest(None));
        let expected = matches!(outcome, Injection::Injected { .. }).then_some(pod);
        prop_assert_eq!(restore(&injected).unwrap(), expected);
    }
}

#[test]
fn a_plain_pod_needs_no_note() {
    let pod = injected_at(&manifest("{}"), Stage::Manifest(None));
    assert!(pod["metadata"]["annotations"].is_null());
}

#[test]
fn edits_that_were_made_after_the_injection_stay() {
    let mut before =
        manifest("spec: {containers: [{name: manager, env: [{name: HTTPS_PROXY, value: p}]}]}");
    let mut pod = injected_at(&before, Stage::Manifest(None));
    for pod in [&mut before, &mut pod] {
        let env = pod["spec"]["containers"][0]["env"].as_array_mut().unwrap();
        env.insert(0, json!({"name": "LATER"}));
    }
    assert_eq!(restore(&pod), Ok(Some(before)));
    pod["metadata"]["annotations"][ORIGINAL_ANNOTATION] = "[".into();
    assert!(restore(&pod).unwrap_err().contains("is damaged"));
}
