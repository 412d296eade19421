//! Whether the API server reaches the webhook, and for how long it will trust it.

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::finding::{Grade, Mark};
use crate::base::pki::pem_expiries;
use crate::fleet::cluster::{Cluster, Pods, title};
use crate::injector::{
    inject::{
        OPT_IN_LABEL, is_from_webhook,
        pod::{items, text},
    },
    webhook::PROBE_ANNOTATION,
};

/// Every way of issuing that the chart offers renews well before this.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Our entries in the cluster's MutatingWebhookConfigurations.
pub(super) async fn installed(cluster: &Cluster) -> anyhow::Result<Vec<Value>> {
    let list = cluster
        .get("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations")
        .await?;
    let webhooks = items(&list["items"])
        .iter()
        .flat_map(|it| items(&it["webhooks"]));
    Ok(webhooks
        .filter(|it| text(&it["name"]).ends_with(".inject.restatus.dev"))
        .cloned()
        .collect())
}

/// Whether the installed webhook leaves this namespace out.
pub(super) fn excludes(installed: &[Value], namespace: &str) -> bool {
    let excludes = |webhook: &Value| {
        items(&webhook["namespaceSelector"]["matchExpressions"])
            .iter()
            .any(|it| {
                it["key"] == "kubernetes.io/metadata.name"
                    && it["operator"] == "NotIn"
                    && items(&it["values"]).iter().any(|name| name == namespace)
            })
    };
    !installed.is_empty() && installed.iter().all(excludes)
}

/// The verdicts on the webhook and, if anything is known of it, on its certificate.
pub(super) async fn check(
    cluster: &Cluster,
    installed: &[Value],
    pods: &Pods,
) -> (anyhow::Result<Grade>, Option<Grade>) {
    let Some(webhook) = installed.first() else {
        return (Ok(not_installed(pods)), None);
    };
    let bundle = BASE64_STANDARD
        .decode(text(&webhook["clientConfig"]["caBundle"]))
        .unwrap_or_default();
    let authority = pem_expiries(&bundle).max();
    let (verdict, served) = match probe(cluster, installed).await {
        Ok(Some(expiry)) => (Ok(Grade::tick("answers the API server")), Some(expiry)),
        Ok(None) => (Ok(unreachable(cluster, webhook).await), None),
        Err(error) => (Err(error), None),
    };
    (verdict, certificate(authority, served, Timestamp::now()))
}

fn not_installed(pods: &Pods) -> Grade {
    const REMEDY: &str =
        "Install the chart, or add the sidecar to manifests with `restatus inject`.";
    let orphans: Vec<_> = (pods.injected.iter().filter(|pod| is_from_webhook(pod)))
        .map(|pod| format!("{}: its successor will have no sidecar.", title(pod)))
        .collect();
    match orphans.len() {
        0 if pods.injected.is_empty() => Grade::cross("not installed", REMEDY),
        0 => Grade::tick("not installed, and every sidecar comes from a manifest"),
        count => Grade::new(
            Mark::Cross,
            format!("not installed, but pods that it injected still run: {count}"),
            [vec![REMEDY.into()], orphans].concat(),
        ),
    }
}

/// Sends a labelled pod through admission as a dry run. Returns the expiry of the webhook's
/// certificate if the webhook saw the pod.
async fn probe(cluster: &Cluster, installed: &[Value]) -> anyhow::Result<Option<Timestamp>> {
    let candidates = cluster.namespace.as_deref().into_iter();
    let namespace = (candidates.chain([cluster.client.default_namespace(), "default"]))
        .find(|namespace| !excludes(installed, namespace))
        .context("the webhook leaves this namespace out; name another with -n")?;
    // It is made to pass a quota and Pod Security, which judge a dry run too.
    let size = json!({"cpu": "100m", "memory": "64Mi"});
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "generateName": "restatus-check-",
            "labels": {OPT_IN_LABEL: "true"},
            "annotations": {PROBE_ANNOTATION: ""},
        },
        "spec": {"containers": [{
            "name": "probe",
            "image": "restatus.invalid/never-pulled:0",
            "resources": {"requests": size, "limits": size},
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "capabilities": {"drop": ["ALL"]},
                "runAsNonRoot": true,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        }]},
    });
    let admitted = (cluster
        .post(
            &format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"),
            &pod,
        )
        .await)
        .with_context(|| format!("a dry run of a pod in namespace {namespace} was refused"))?;
    Ok(text(&admitted["metadata"]["annotations"][PROBE_ANNOTATION])
        .parse()
        .ok())
}

async fn unreachable(cluster: &Cluster, webhook: &Value) -> Grade {
    let mut remedy = "Let the API server reach it (port 9443, in firewalls and NetworkPolicies), and see that \
        its certificate has not expired and matches the caBundle. The API server's log has the error."
        .to_owned();
    let service = &webhook["clientConfig"]["service"];
    if let (Some(namespace), Some(name)) = (service["namespace"].as_str(), service["name"].as_str())
    {
        let path = format!(
            "/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices?labelSelector=kubernetes.io/service-name%3D{name}"
        );
        let has_none = |slices: Value| {
            let mut endpoints = items(&slices["items"])
                .iter()
                .flat_map(|it| items(&it["endpoints"]));
            endpoints.all(|it| it["conditions"]["ready"] == false)
        };
        if cluster.get(&path).await.is_ok_and(has_none) {
            remedy = format!(
                "It has no ready pod. See why: kubectl -n {namespace} describe deployment/{name}"
            );
        }
    }
    Grade::cross(
        "does not answer the API server, so new pods start without the sidecar",
        remedy,
    )
}

fn certificate(
    authority: Option<Timestamp>,
    served: Option<Timestamp>,
    now: Timestamp,
) -> Option<Grade> {
    const RENEW: &str =
        "Renew it. The webhook's log, or cert-manager's, says why that did not happen.";
    // Without a caBundle, a certificate that a public CA signed still works.
    let Some(expiry) = authority.into_iter().chain(served).min() else {
        return Some(Grade::cross(
            "the MutatingWebhookConfiguration has no caBundle",
            "The webhook or cert-manager's cainjector fills it in; see that one's log.",
        ));
    };
    let day = expiry.strftime("%Y-%m-%d");
    match expiry.duration_since(now) {
        left if left.is_negative() => Some(Grade::cross(format!("expired on {day}"), RENEW)),
        left if left < EXPIRY_MARGIN => Some(Grade::cross(format!("expires on {day}"), RENEW)),
        _ => served.map(|_| Grade::tick(format!("valid until {day}"))),
    }
}
