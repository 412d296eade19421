package packaging

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	reviewv1 "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// addWebhook registers a webhook that passes a namespace's labelled pods to admit, which may change or refuse
// them. It returns once the webhook is being called. The API server calls webhooks in the order of their
// configurations' names, and never reinvokes this one.
func addWebhook(t *testing.T, name, ns string, admit func(*corev1.Pod) error) {
	var called atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review reviewv1.AdmissionReview
		var pod corev1.Pod
		must(0, json.NewDecoder(r.Body).Decode(&review))
		must(0, json.Unmarshal(review.Request.Object.Raw, &pod))
		called.Store(true)
		review.Response = &reviewv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if err := admit(&pod); err != nil {
			review.Response.Allowed, review.Response.Result = false, &metav1.Status{Message: err.Error()}
		} else {
			review.Response.PatchType = new(reviewv1.PatchTypeJSONPatch)
			review.Response.Patch = fmt.Appendf(nil, `[{"op": "replace", "path": "/spec", "value": %s}]`, must(json.Marshal(pod.Spec)))
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{must(must(cluster().CA.Server("127.0.0.1")).TLS())}}
	server.StartTLS()
	configurations := cluster().Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	ours := must(configurations.Get(t.Context(), webhookName, metav1.GetOptions{}))
	other := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}, Webhooks: ours.Webhooks[:1]}
	entry := &other.Webhooks[0]
	entry.Name, entry.ReinvocationPolicy = "other.test.example", new(admissionv1.NeverReinvocationPolicy)
	entry.ClientConfig = admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: cluster().CA.Cert}
	entry.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: ns}}
	must(configurations.Create(t.Context(), other, metav1.CreateOptions{}))
	t.Cleanup(func() {
		must(0, configurations.Delete(context.Background(), name, metav1.DeleteOptions{}))
		server.Close()
	})
	until(t, func(ctx context.Context) error {
		if _, err := cluster().Client.CoreV1().Pods(ns).Create(ctx, newPod(), dryRun); !called.Load() {
			return errors.Join(errors.New(name+" has not been called"), err)
		}
		return nil
	})
}

// bothWays returns the same pod twice: one for the webhook to inject, and one that `restatus inject` has injected.
func bothWays(t *testing.T, change func(*corev1.Pod)) map[string]*corev1.Pod {
	forWebhook, forInject := newPod(), newPod()
	change(forWebhook)
	change(forInject)
	return map[string]*corev1.Pod{"by the webhook": forWebhook, "by inject": injectPod(t, forInject)}
}

func networkProbes(pod *corev1.Pod) (found []*corev1.Probe) {
	for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, probe := range []*corev1.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe} {
			if probe != nil && probe.Exec == nil {
				found = append(found, probe)
			}
		}
	}
	return found
}

// Istio rewrites each network probe to go to its agent's port, which mTLS does not cover.
func besideIstio(t *testing.T) {
	ns, agent := namespace(t), corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(15020)}}
	addWebhook(t, "istio-sidecar-injector", ns, func(pod *corev1.Pod) error {
		for _, probe := range networkProbes(pod) {
			probe.ProbeHandler = agent
		}
		return nil
	})
	pod, _ := create(t, ns, newPod("spec: {containers: [{livenessProbe: {httpGet: {port: 8081}}}]}"))
	if probes := networkProbes(pod); len(sidecars(pod)) != 1 || len(probes) != 1 || probes[0].HTTPGet.Port != agent.HTTPGet.Port {
		t.Errorf("%d sidecars, and these network probes: %v", len(sidecars(pod)), probes)
	}
}

// The Vault Agent injector gives its agent the first volume mount that looks like a ServiceAccount token's.
func besideVault(t *testing.T) {
	ns := namespace(t)
	addWebhook(t, "vault-agent-injector-cfg", ns, func(pod *corev1.Pod) error {
		mounts := pod.Spec.Containers[0].VolumeMounts
		first := slices.IndexFunc(mounts, func(m corev1.VolumeMount) bool { return strings.Contains(m.MountPath, "serviceaccount") })
		if first < 0 {
			return errors.New("no service account mount")
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{
			Name: "vault-agent-init", Image: "vault",
			VolumeMounts: []corev1.VolumeMount{{Name: mounts[first].Name, MountPath: mounts[first].MountPath, ReadOnly: true}},
		})
		return nil
	})
	for how, pod := range bothWays(t, func(*corev1.Pod) {}) {
		pod, _ = create(t, ns, pod)
		mount := pod.Spec.InitContainers[len(pod.Spec.InitContainers)-1].VolumeMounts[0]
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if len(sidecars(pod)) != 1 || volume.Projected == nil || volume.Projected.Sources[0].ServiceAccountToken == nil {
			t.Errorf("%s: %d sidecars, and the agent looks for its token in %s", how, len(sidecars(pod)), volume.Name)
		}
	}
}

// A SecurityContextConstraint that lists no seccomp profiles refuses a container that has one.
func underAnyUID(t *testing.T) {
	ns := namespace(t)
	addWebhook(t, "z-anyuid", ns, func(pod *corev1.Pod) error {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			if context := container.SecurityContext; context != nil && context.SeccompProfile != nil {
				return errors.New(container.Name + ": seccomp may not be set")
			}
		}
		return nil
	})
	for how, pod := range bothWays(t, func(pod *corev1.Pod) { pod.Spec.Containers[0].SecurityContext = nil }) {
		if pod, _ = create(t, ns, pod); len(sidecars(pod)) != 1 {
			t.Errorf("%s: %d sidecars", how, len(sidecars(pod)))
		}
	}
}

func honoursObserve(t *testing.T) {
	const observe = "--strategy=observe"
	annotated := func(annotation string) string {
		ns := namespace(t, optIn, "true")
		kubectl(t, "", "annotate", "namespace", ns, annotation).ok(t)
		return ns
	}
	plain, observed := namespace(t), annotated("restatus.dev/strategy=observe")
	for _, c := range []struct{ namespace, pod, flag, warning string }{
		{observed, "{}", observe, ""},
		{observed, "{restatus.dev/strategy: merge}", "--strategy=merge", ""},
		{annotated("restatus.dev/startegy=observe"), "{}", observe, "should be restatus.dev/strategy"},
		{plain, "{restatus.dev/stratgey: observe}", observe, "should be restatus.dev/strategy"},
		{plain, "{restatus.dev/strategy: merge, restatus.dev/rule: a=observe}", observe, "should be restatus.dev/rules"},
	} {
		pod, warned := create(t, c.namespace, newPod("metadata: {annotations: "+c.pod+"}"))
		flags := sidecars(pod)[0].Args
		wantText(t, warned, c.warning)
		// The chart's defaults have rules. Under observe they must be left out, or they would still rescue.
		if !slices.Contains(flags, c.flag) || c.flag == observe && strings.Contains(fmt.Sprint(flags), "--rule") {
			t.Errorf("%+v: %q", c, flags)
		}
	}
	if pod, _ := create(t, observed, injectPod(t, newPod())); pod.Annotations["restatus.dev/strategy"] != "observe" {
		t.Error("a pod that came with its sidecar does not get its namespace's observe")
	}
}
