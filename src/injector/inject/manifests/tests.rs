use serde_json::{Value, json};

use super::{Injector, filter, stream::split};
use crate::injector::inject::tests::injector;

const DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: d
spec:
  template:
    spec:
      containers:
      - name: manager
";
const CONFIG_MAP: &str =
    "# Mine\nkind:   ConfigMap  # odd\napiVersion: 'v1'\ndata:\n  a: |\n    ---\n    b\n";

fn output(input: &str) -> String {
    filter(Some(&injector()), input.as_bytes()).unwrap().output
}

fn values(text: &str) -> Vec<Value> {
    let documents = split(text).unwrap().into_iter();
    documents
        .map(|it| it.value)
        .filter(|it| !it.is_null())
        .collect()
}

fn count(input: &str) -> usize {
    filter(Some(&injector()), input.as_bytes())
        .unwrap()
        .changes
        .len()
}

fn error(input: &str) -> String {
    filter(Some(&injector()), input.as_bytes())
        .err()
        .unwrap()
        .to_string()
}

#[test]
fn what_is_not_changed_is_copied_byte_for_byte() {
    let before = format!("%YAML 1.2\n---\n{CONFIG_MAP}...\n--- # empty\n---\n# Source: d.yaml\n");
    let after = format!("---\n{}", CONFIG_MAP.trim_end());
    let output = output(&format!("{before}{DEPLOYMENT}{after}"));
    let changed = output
        .strip_prefix(&before)
        .unwrap()
        .strip_suffix(&after)
        .unwrap();
    assert!(changed.starts_with("apiVersion: apps/v1\n") && changed.contains("restatus-admin"));
    assert_eq!(self::output(&output), output);
}

#[test]
fn every_workload_kind_is_injected() {
    let pod = json!({"spec": {"containers": [{"name": "c"}]}});
    let template = json!({"template": pod});
    let mut objects = vec![
        ("v1", "Pod", pod.clone()),
        ("v1", "PodTemplate", template.clone()),
        (
            "batch/v1",
            "CronJob",
            json!({"spec": {"jobTemplate": {"spec": template}}}),
        ),
    ];
    for (version, kinds) in [
        ("v1", "ReplicationController"),
        ("apps/v1", "Deployment StatefulSet DaemonSet ReplicaSet"),
        ("batch/v1", "Job"),
        ("apps.openshift.io/v1", "DeploymentConfig"),
        ("argoproj.io/v1alpha1", "Rollout"),
    ] {
        objects.extend(
            kinds
                .split(' ')
                .map(|kind| (version, kind, json!({"spec": template}))),
        );
    }
    for (version, kind, mut object) in objects {
        (object["apiVersion"], object["kind"]) = (version.into(), kind.into());
        assert!(
            output(&object.to_string()).contains("restatus-admin"),
            "{kind}"
        );
        object["apiVersion"] = "other.example/v1".into();
        assert_eq!(count(&object.to_string()), 0, "{kind}");
    }
}

#[test]
fn lists_are_entered_but_not_a_custom_kind_that_only_sounds_like_one() {
    let deployment = values(DEPLOYMENT).remove(0);
    let typed = json!({"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [{"spec": deployment["spec"]}]});
    let custom =
        json!({"apiVersion": "a.example/v1", "kind": "AllowList", "spec": {"items": ["x"]}});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [deployment, typed, custom]});
    assert_eq!(count(&list.to_string()), 2);
}

#[test]
fn json_stays_json_in_its_own_layout() {
    let (deployment, other) = (
        values(DEPLOYMENT).remove(0),
        "{ \"apiVersion\":\"v1\",  \"kind\":\"Secret\" }\n",
    );
    let output = output(&format!("{other}{deployment}\n{deployment:#}\n"));
    let (compact, pretty) = output
        .strip_prefix(other)
        .unwrap()
        .split_once('\n')
        .unwrap();
    assert_eq!(
        serde_json::from_str::<Value>(compact).unwrap(),
        serde_json::from_str::<Value>(pretty).unwrap()
    );
    assert!(compact.contains("restatus-admin") && pretty.lines().count() > 50);
}

#[test]
fn the_way_a_file_was_saved_changes_nothing_else() {
    let plain = format!("{CONFIG_MAP}---\n{DEPLOYMENT}");
    let expected = output(&plain);
    assert_eq!(
        output(&plain.replace('\n', "\r\n")),
        expected.replace('\n', "\r\n")
    );
    assert_eq!(
        values(&output(&plain.replace('\n', "\r"))),
        values(&expected)
    );
    let marked = format!("\u{feff}{plain}");
    let utf16 = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect();
    for saved in [
        marked.clone().into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(filter(Some(&injector()), &saved).unwrap().output, expected);
    }
    let inline = format!(
        "--- {}\n",
        values(DEPLOYMENT)[0].to_string().replace('"', "'")
    );
    assert_eq!(values(&output(&inline)), values(&expected)[1..]);
}

#[test]
fn a_label_on_the_workload_or_its_template_opts_out() {
    let label = "labels: {restatus.dev/inject: 'false'}";
    assert_eq!(count(&DEPLOYMENT.replace("name: d", label)), 0);
    assert_eq!(
        count(&format!("{DEPLOYMENT}    metadata:\n      {label}\n")),
        0
    );
}

#[test]
fn a_service_account_anywhere_in_the_input_decides_on_the_token() {
    let input = |namespace: &str| {
        let deployment = DEPLOYMENT.replace("name: d", "namespace: a");
        format!(
            "{deployment}---\napiVersion: v1\nkind: ServiceAccount\nautomountServiceAccountToken: false\n\
             metadata: {{name: default, namespace: '{namespace}'}}\n"
        )
    };
    assert_eq!(
        ["a", "", "b"].map(|namespace| count(&input(namespace))),
        [0, 0, 1]
    );
    let filtered = filter(Some(&injector()), input("a").as_bytes()).unwrap();
    assert_eq!(filtered.output, input("a"));
    assert!(filtered.warnings[0].contains("no_token"));
}

#[test]
fn an_error_gives_its_line_in_the_whole_input() {
    let after = |document: &str| error(&format!("{CONFIG_MAP}---\n# line 9\n{document}"));
    assert!(after("a: 1\nb: c: d\n").starts_with("line 11: "));
    assert!(after("{\n\"a\": 1\n\"b\": 2}").starts_with("line 12: "));
    assert!(after("Error: no such chart\n").starts_with("line 10: expected a Kubernetes object"));
    assert!(after("apiVersion: apps/v1\nkind: Deployment\n").ends_with("has no spec.template"));
    assert!(
        after(&DEPLOYMENT.replace("- name", "  name")).contains("spec.containers must be a list")
    );
    let latin1 = filter(Some(&injector()), b"a: 1\nb: \xe9\n").err().unwrap();
    assert!(latin1.to_string().starts_with("line 2: "));
}

#[test]
fn deep_nesting_and_alias_bombs_are_errors() {
    assert!(error(&format!("a: {}", "[".repeat(100_000))).starts_with("line 1: "));
    let mut bomb = "a0: &a0 [x, x]\n".to_owned();
    for level in 1..40 {
        bomb += &format!("a{level}: &a{level} [*a{0}, *a{0}]\n", level - 1);
    }
    assert!(!error(&bomb).contains("expected a Kubernetes object"));
}

#[test]
fn another_injector_updates_the_sidecar_and_none_takes_it_out() {
    let commented = DEPLOYMENT.replace("manager\n", "manager # the operator\n");
    let run = |injector: Option<&Injector>, input: &str| {
        let filtered = filter(injector, input.as_bytes()).unwrap();
        (filtered.output, filtered.changes.join(", "))
    };
    let mut newer = injector();
    (newer.image, newer.defaults) = ("newer".into(), vec!["port=2000".parse().unwrap()]);
    let (updated, said) = run(Some(&newer), &output(&commented));
    assert_eq!(said, r#"updated the sidecar of Deployment "d""#);
    assert_eq!(values(&updated), values(&run(Some(&newer), &commented).0));
    assert_eq!(run(None, &updated).0, commented);
}

#[test]
fn a_helm_hook_is_injected_only_if_it_is_labelled() {
    let hook = DEPLOYMENT.replace("apps/v1\nkind: Deployment", "batch/v1\nkind: Job");
    let hook = hook.replace("name: d", "annotations: {helm.sh/hook: pre-install}");
    let labelled = format!("{hook}    metadata: {{labels: {{restatus.dev/inject: 'true'}}}}\n");
    assert_eq!([count(&hook), count(&labelled)], [0, 1]);
}

#[test]
fn a_namespace_or_a_limit_range_in_the_input_counts_and_a_misplaced_strategy_means_observe() {
    let observe = "annotations: {restatus.dev/strategy: observe}";
    let namespace =
        format!("---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: a, {observe}}}\n");
    for input in [
        format!("{DEPLOYMENT}{namespace}"),
        DEPLOYMENT.replace("name: d", observe),
    ] {
        assert!(output(&input).contains("--strategy=observe"), "{input}");
    }
    let range = "---\napiVersion: v1\nkind: LimitRange\nspec: {limits: [{type: Container, min: {cpu: 0.1}}]}\n";
    assert!(output(&format!("{DEPLOYMENT}{range}")).contains(r#"cpu: "100m""#));
}
