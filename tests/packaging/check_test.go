package packaging

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"restatus.dev/tests/rig"
)

func checkAs(t *testing.T, config *rest.Config, args ...string) result {
	return commandAs(t, config, "check", args...)
}

// wantCheck waits until `restatus check` prints each part and ends with the code.
func wantCheck(t *testing.T, ns string, code int, parts ...string) string {
	t.Helper()
	var got result
	until(t, func(context.Context) error {
		got = checkAs(t, cluster().Admin(), "-n", ns)
		if got.code != code || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(got.stdout, part) }) {
			return fmt.Errorf("want exit code %d and %q, got %d:\n%s%s", code, parts, got.code, got.stdout, got.stderr)
		}
		return nil
	})
	return got.stdout
}

// healthy returns a namespace in which `restatus check` finds nothing wrong.
func healthy(t *testing.T, n *node) string {
	ns := namespace(t)
	n.run(t, ns, replicaOf("operator")) // a replica that is not the leader, and so writes nothing
	leader, sidecar := n.run(t, ns, replicaOf("operator"))
	grant(t, ns, "pods", "get", "list")
	writeStatus(t, leader, sidecar)
	return ns
}

func TestCheck(t *testing.T) {
	early := namespace(t, optIn, "true")
	until(t, func(ctx context.Context) error { // an earlier test's webhook may not be forgotten yet
		if len(sidecars(must(cluster().Client.CoreV1().Pods(early).Create(ctx, newPod(), dryRun)))) > 0 {
			return errors.New("pods are still injected")
		}
		return nil
	})
	create(t, early, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "early"}, Spec: newPod().Spec})
	t.Run("crosses a missing webhook", func(t *testing.T) { wantCheck(t, early, 1, "✗ Webhook: not installed") })

	r, webhook := serving(t)
	n := newNode(t)
	good := healthy(t, n)

	t.Run("ticks everything when all is well", func(t *testing.T) {
		if output := wantCheck(t, good, 0); strings.Count(output, "✓") != 8 {
			t.Error(output)
		}
	})

	t.Run("says why each labelled pod lacks the sidecar", func(t *testing.T) {
		create(t, early, newPod("{metadata: {name: host}, spec: {hostNetwork: true}}"))
		create(t, early, newPod(`metadata: {name: out, labels: {restatus.dev/inject: "false"}}`))
		wantCheck(t, early, 1, "✗ Labelled pods: without the sidecar: 2", "/early: it was created before", "/host: skipped, host_network")
		create(t, r.namespace, newPod("metadata: {name: excluded}"))
		create(t, r.namespace, newPod("metadata: {name: misspelt, labels: {restatus.dev/inject: enabled}}"))
		must(cluster().TokenUser(t.Context(), "default", "default"))
		wantCheck(t, r.namespace, 1, "✓ Webhook:", "/excluded: the webhook leaves this namespace out", `/misspelt: its label restatus.dev/inject is "enabled"`)
		wantCheck(t, namespace(t), 1, "✗ Labelled pods: no pod is labelled", "- Status writes: there is no sidecar")
	})

	t.Run("crosses pods that carry no status writes, and names their kubeconfigs", func(t *testing.T) {
		ns := namespace(t)
		create(t, ns, newPod("metadata: {name: pending}"))
		n.run(t, ns, newPod("metadata: {name: silent}"))
		_, leader := n.run(t, ns, newPod(`{metadata: {name: remote}, spec: {volumes: [{name: a, secret: {secretName: a}}, {name: b, secret: {secretName: edge-kubeconfig}}],
			containers: [{args: [--target-kubeconfig=/a/value], volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /b}]}]}}`))
		lead(t, ns, leader)
		wantCheck(t, ns, 1, "✗ Status writes: pods that carry none: 3", "/pending: the sidecar is not running",
			"/silent: it has read no object through the sidecar", "a kubeconfig at /a/value or /b, name")
	})

	t.Run("neither ticks nor crosses an operator that is idle or on standby, and lists every pod in JSON", func(t *testing.T) {
		ns := namespace(t)
		_, idle := n.run(t, ns, replicaOf("idle", "metadata: {name: idle}"))
		grant(t, ns, "pods", "list")
		must(must(kubernetes.NewForConfig(idle.Config())).CoreV1().Pods(ns).List(t.Context(), metav1.ListOptions{}))
		_, standby := n.run(t, ns, replicaOf("elected", "metadata: {name: standby}"))
		standBy(t, ns, standby)
		wantCheck(t, ns, 0, "- Status writes: none yet", "/idle: it reads through the sidecar", "/standby: it is on standby", "- Rights")

		for i := range 25 {
			create(t, ns, newPod(fmt.Sprintf("{metadata: {name: host-%d}, spec: {hostNetwork: true}}", i)))
		}
		var checked struct {
			Result   string
			Findings []struct {
				Topic, Result string
				Details       []string
			}
			Pods []struct{ Name, Workload, State string }
		}
		got := checkAs(t, cluster().Admin(), "-n", ns, "-o", "json")
		must(0, json.Unmarshal([]byte(got.stdout), &checked))
		if got.code != 1 || checked.Result != "fail" || len(checked.Pods) != 27 || len(checked.Findings[3].Details) != 25 {
			t.Errorf("exit code %d:\n%s", got.code, got.stdout)
		}
		wantText(t, fmt.Sprint(checked), "{idle deployment/idle idle}", "{standby deployment/elected standby}", "{host-24 pod/host-24 no_sidecar}", "{Status writes neutral")
	})

	t.Run("crosses labels and annotations that have no effect", func(t *testing.T) {
		ns := healthy(t, n)
		deploy(t, ns, "twice", `{labels: {restatus.dev/inject: "true"}}`, `{labels: {restatus.dev/inject: "true"}}`)
		wantCheck(t, ns, 0, "✓ Labels and annotations")

		deploy(t, ns, "outside", `{labels: {restatus.dev/inject: "true"}}`, `{}`)
		deploy(t, ns, "annotated", `{}`, `{annotations: {restatus.dev/inject: "true"}}`)
		deploy(t, ns, "unknown", `{annotations: {restatus.dev/rules: a=safe}}`, `{annotations: {restatus.dev/timeout: 5s}}`)
		for range 2 {
			create(t, ns, replicaOf("unknown", `metadata: {labels: {restatus.dev/inject: "false"}, annotations: {restatus.dev/timeout: 5s}}`))
		}
		kubectl(t, "", "annotate", "namespace", ns, optIn+"=true").ok(t)
		wantCheck(t, ns, 1, "✗ Labels and annotations: mistakes: 5",
			"/outside: restatus.dev/inject is on the workload itself", "/annotated: restatus.dev/inject is an annotation",
			"/unknown: the annotation restatus.dev/timeout is unknown", "/unknown: restatus.dev/rules is on the workload itself",
			"namespace "+ns+": restatus.dev/inject is an annotation")
	})

	t.Run("crosses a controller that may not read what it writes", func(t *testing.T) {
		ns := namespace(t)
		pod, sidecar := n.run(t, ns, newPod())
		writeStatus(t, pod, sidecar)
		wantCheck(t, ns, 1, "✗ Rights", "writes the status of pods in all namespaces. Let it get and list them")
		grant(t, ns, "pods", "get")
		wantCheck(t, ns, 1, "Let it list them")
	})

	t.Run("finds our address in other workloads, past the first page", func(t *testing.T) {
		ns := healthy(t, n)
		for i := range 260 {
			address := map[bool]string{false: "127.0.0.1:174430", true: "server: https://127.0.0.1:17443/"}[i == 259]
			config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("c%03d", i)}, Data: map[string]string{"a": address}}
			// The ballast makes one page of the list far larger than an HTTP/2 flow-control window.
			config.Data["ballast"] = strings.Repeat("x", 8<<10)
			must(cluster().Client.CoreV1().ConfigMaps(ns).Create(t.Context(), config, metav1.CreateOptions{}))
		}
		kubectl(t, `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {a: b}}
  template:
    metadata: {labels: {a: b}}
    spec: {containers: [{name: c, image: i, env: [{name: HOST, value: 127.0.0.1}, {name: PORT, value: "17443"}]}]}
`, "create", "-n", ns, "-f", "-", "--validate=false").ok(t)
		wantCheck(t, ns, 1, "✗ Loopback address: objects that it leaked into: 2", "DaemonSet "+ns+"/agent", "ConfigMap "+ns+"/c259")
		wantText(t, checkAs(t, cluster().Admin()).stdout, "DaemonSet "+ns+"/agent", early+"/early")
	})

	t.Run("never ticks what it was not allowed to see", func(t *testing.T) {
		viewer := must(cluster().CertUser("viewer"))
		must(0, cluster().Grant(t.Context(), "viewer", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods", "namespaces"}, Verbs: []string{"get", "list"}}))
		got := checkAs(t, viewer, "-n", good)
		wantText(t, got.stdout, "? Webhook", "✓ Labelled pods", "? Labels and annotations", "? Status writes", "? Rights", "? Loopback address", "forbidden")
		absent := checkAs(t, cluster().Admin(), "-n", "absent")
		wantText(t, absent.stderr, "there is no namespace absent")
		if down := checkAs(t, &rest.Config{Host: "https://" + must(rig.FreeAddr()), TLSClientConfig: viewer.TLSClientConfig}); got.code != 3 || absent.code != 3 || down.code != 3 {
			t.Error("exit codes: ", got.code, absent.code, down.code)
		}
	})

	t.Run("crosses a cluster that is too old", func(t *testing.T) {
		relay := httputil.NewSingleHostReverseProxy(must(url.Parse(cluster().Admin().Host)))
		relay.Transport = must(rest.TransportFor(cluster().Admin()))
		mux := http.NewServeMux()
		mux.Handle("/", relay)
		mux.HandleFunc("/version", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"gitVersion": "v1.28.9-gke.1"}`) })
		old := httptest.NewServer(mux)
		defer old.Close()
		wantText(t, checkAs(t, &rest.Config{Host: old.URL}, "-n", early).stdout, "✗ Kubernetes version: v1.28.9-gke.1", "Upgrade")
	})

	t.Run("crosses a webhook that is down, and a CA that is missing or running out", func(t *testing.T) {
		webhook.Kill()
		wantCheck(t, good, 1, "✗ Webhook: does not answer", "It has no ready pod")
		for left, want := range map[time.Duration]string{-time.Hour: "expired on", 48 * time.Hour: "expires on"} {
			r.patchWebhooks("clientConfig/caBundle", string(must(json.Marshal(certificateUntil(time.Now().Add(left))))))
			wantCheck(t, good, 1, "✗ Webhook certificate: "+want)
		}
		r.patchWebhooks("clientConfig/caBundle", "null")
		wantCheck(t, good, 1, "✗ Webhook certificate: the MutatingWebhookConfiguration has no caBundle")
	})

	t.Run("accepts a missing webhook only if every sidecar comes from a manifest", func(t *testing.T) {
		other := `[{"op": "replace", "path": "/webhooks", "value": []}]`
		must(cluster().Client.AdmissionregistrationV1().MutatingWebhookConfigurations().Patch(t.Context(), webhookName, types.JSONPatchType, []byte(other), metav1.PatchOptions{}))
		wantCheck(t, good, 1, "✗ Webhook: not installed, but pods that it injected still run: 2")

		ns := namespace(t)
		pod, sidecar := n.run(t, ns, injectedPod(t))
		grant(t, ns, "pods", "get", "list")
		writeStatus(t, pod, sidecar)
		wantCheck(t, ns, 0, "✓ Webhook: not installed")
	})
}

func certificateUntil(expiry time.Time) []byte {
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotAfter: expiry}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))})
}
