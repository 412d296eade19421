//go:build e2e

package clients

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"restatus.dev/tests/e2e/cluster"
)

var (
	libraries = []string{"client-go", "kube-rs", "python", "node", "fabric8"}
	loaders   = []string{"default", "in-cluster"}
)

// outcome is the HTTP status codes of a probe's status writes, and the conditions that are stored afterwards.
type outcome struct {
	codes      string
	conditions map[string]string
}

var (
	refused      = outcome{codes: "409"}
	rescuedTwice = outcome{codes: "200 200", conditions: map[string]string{"Probed": "True", "Confirmed": "True"}}
)

func TestMain(m *testing.M) { cluster.Main(m) }

func TestWithoutRestatusEveryClientGetsAConflict(t *testing.T) {
	ns, pod, versions := probes(t)
	ns.Create("probes", pod)
	expect(ns, versions, map[string]outcome{"default": refused, "in-cluster": refused})
}

func TestTheKubeconfigRedirectReachesEveryDefaultLoaderAndNoInClusterOne(t *testing.T) {
	ns, pod, versions := probes(t)
	pod.Annotations = map[string]string{"restatus.dev/redirect": "kubeconfig"}
	ns.ApplyInjected("probes", pod)
	expect(ns, versions, map[string]outcome{"default": rescuedTwice, "in-cluster": refused})
}

func TestTheInClusterRedirectReachesEveryLoader(t *testing.T) {
	ns, pod, versions := probes(t)
	pod.Annotations = map[string]string{"restatus.dev/redirect": "in-cluster"}
	ns.ApplyInjected("probes", pod)
	expect(ns, versions, map[string]outcome{"default": rescuedTwice, "in-cluster": rescuedTwice})
}

func TestBothRedirectsTogetherReachEveryLoader(t *testing.T) {
	ns, pod, versions := probes(t)
	ns.ApplyInjected("probes", pod)
	expect(ns, versions, map[string]outcome{"default": rescuedTwice, "in-cluster": rescuedTwice})
}

// probes creates a Service for each library and loader. It returns their namespace, a pod with one
// container for each library, and the resourceVersion of each Service.
func probes(t *testing.T) (cluster.Namespace, *corev1.Pod, map[string]string) {
	ns := cluster.NewNamespace(t)
	ns.Grant("default",
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"services"}, Verbs: []string{"get", "list", "watch", "patch"}},
		rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"services/status"}, Verbs: []string{"update"}},
	)
	pod := &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever}}
	versions := map[string]string{}
	for _, library := range libraries {
		pod.Spec.Containers = append(pod.Spec.Containers, cluster.Container(library, library))
		for _, loader := range loaders {
			// Without a selector it would be dual-stack, and the probe could not give it one.
			service := &corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{"app": "old"}}}
			ns.Create(library+"-"+loader, service)
			versions[service.Name] = service.ResourceVersion
		}
	}
	return ns, pod, versions
}

// expect compares what each probe printed, and what the server stored, with the outcome for each loader.
func expect(ns cluster.Namespace, versions map[string]string, outcomes map[string]outcome) {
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
			// A hidden answer keeps the listed resourceVersion, so the second write is a follow-up. fabric8 gets true answers.
			version := versions[name]
			if library == "fabric8" && outcomes[loader].conditions != nil {
				var stored corev1.Service
				cluster.Must(t, ns.Get(t.Context(), name, &stored))
				version = stored.ResourceVersion
			}
			want := fmt.Sprintf("%s MODIFIED %s %s", name, outcomes[loader].codes, version)
			if !slices.Contains(strings.Split(printed, "\n"), want) {
				t.Errorf("%s did not print %q, but:\n%s", library, want, printed)
				continue
			}
			t.Log(want)
			expectStored(ns, name, outcomes[loader])
		}
	}
}

func expectStored(ns cluster.Namespace, name string, want outcome) {
	t := ns.T
	var stored corev1.Service
	cluster.Must(t, ns.Get(t.Context(), name, &stored))
	if stored.Spec.Selector["edited"] != "yes" {
		t.Errorf("%s lost the edit that its status write conflicted with", name)
	}
	conditions := map[string]string{}
	for _, condition := range stored.Status.Conditions {
		conditions[condition.Type] = string(condition.Status)
	}
	if !maps.Equal(conditions, want.conditions) {
		t.Errorf("%s was answered %s, and its stored conditions are %v", name, want.codes, conditions)
	}
	if stored.SelfLink != "" {
		t.Errorf("%s was stored with the marker %q", name, stored.SelfLink)
	}
}
