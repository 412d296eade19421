//go:build e2e

package clients

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"restatus.dev/tests/e2e/cluster"
)

var (
	libraries = []string{"client-go", "kube-rs", "python", "node", "fabric8"}
	loaders   = []string{"default", "in-cluster"}
)

func TestMain(m *testing.M) { cluster.Main(m) }

func TestWithoutRestatusEveryClientGetsAConflict(t *testing.T) {
	ns, pod := probes(t)
	ns.Create("probes", pod)
	expect(ns, map[string]int{"default": http.StatusConflict, "in-cluster": http.StatusConflict})
}

func TestTheKubeconfigRedirectReachesEveryDefaultLoaderAndNoInClusterOne(t *testing.T) {
	ns, pod := probes(t)
	pod.Annotations = map[string]string{"restatus.dev/redirect": "kubeconfig"}
	ns.ApplyInjected("probes", pod)
	expect(ns, map[string]int{"default": http.StatusOK, "in-cluster": http.StatusConflict})
}

func TestTheInClusterRedirectReachesEveryLoader(t *testing.T) {
	ns, pod := probes(t)
	pod.Annotations = map[string]string{"restatus.dev/redirect": "in-cluster"}
	ns.ApplyInjected("probes", pod)
	expect(ns, map[string]int{"default": http.StatusOK, "in-cluster": http.StatusOK})
}

func TestBothRedirectsTogetherReachEveryLoader(t *testing.T) {
	ns, pod := probes(t)
	ns.ApplyInjected("probes", pod)
	expect(ns, map[string]int{"default": http.StatusOK, "in-cluster": http.StatusOK})
}

// probes makes the Services, and returns a pod with a container for each library.
func probes(t *testing.T) (cluster.Namespace, *corev1.Pod) {
	ns := cluster.NewNamespace(t)
	ns.Grant("default",
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"services"}, Verbs: []string{"get", "list", "watch", "patch"}},
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"services/status"}, Verbs: []string{"update"}},
	)
	pod := &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever}}
	for _, library := range libraries {
		pod.Spec.Containers = append(pod.Spec.Containers, cluster.Container(library, library))
		for _, loader := range loaders {
			ns.Create(library+"-"+loader, &corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}})
		}
	}
	return ns, pod
}

// expect compares what each probe printed, and what the server stored, with the status code of each loader.
func expect(ns cluster.Namespace, codes map[string]int) {
	t := ns.T
	pod := ns.Await("finished", func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	})
	if pod.Status.Phase != corev1.PodSucceeded {
		t.Error("a probe failed")
	}
	for _, library := range libraries {
		printed := ns.Kubectl("logs", pod.Name, "--container", library)
		for _, loader := range loaders {
			name := library + "-" + loader
			want := fmt.Sprint(name, " MODIFIED ", codes[loader])
			if !slices.Contains(strings.Split(printed, "\n"), want) {
				t.Errorf("%s did not print %q, but:\n%s", library, want, printed)
				continue
			}
			t.Log(want)

			var stored corev1.Service
			cluster.Must(t, ns.Get(t.Context(), name, &stored))
			if stored.Annotations["edited"] != "yes" {
				t.Errorf("%s lost the edit that its status write conflicted with", name)
			}
			if written := meta.IsStatusConditionTrue(stored.Status.Conditions, "Probed"); written != (codes[loader] == http.StatusOK) {
				t.Errorf("%s was answered %d, and its stored conditions are %v", name, codes[loader], stored.Status.Conditions)
			}
		}
	}
}
