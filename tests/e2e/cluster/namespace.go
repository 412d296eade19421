//go:build e2e

package cluster

import (
	"bytes"
	"context"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"restatus.dev/tests/rig"
)

// Namespace is a namespace that belongs to one test. Its methods end that test on an error, unless they return the error.
type Namespace struct {
	Name string
	T    *testing.T
}

// NewNamespace makes a namespace that enforces the Pod Security level `restricted`.
// It is deleted when the test ends, after its pods' logs are shown if the test failed.
func NewNamespace(t *testing.T) Namespace {
	t.Helper()
	object := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "e2e-",
		Labels:       map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
	Must(t, Client.Create(t.Context(), object))
	ns := Namespace{object.Name, t}
	t.Cleanup(func() {
		if t.Failed() {
			ns.dump()
		}
		Must(t, Client.Delete(context.Background(), object))
	})
	ns.Until(func(ctx context.Context) error { return ns.Get(ctx, "default", &corev1.ServiceAccount{}) })
	return ns
}

// For returns the same namespace, with its failures reported to a subtest.
func (ns Namespace) For(t *testing.T) Namespace { return Namespace{ns.Name, t} }

// Get reads an object by name.
func (ns Namespace) Get(ctx context.Context, name string, into client.Object) error {
	return Client.Get(ctx, client.ObjectKey{Namespace: ns.Name, Name: name}, into)
}

// Create creates an object under a name.
func (ns Namespace) Create(name string, object client.Object) {
	ns.T.Helper()
	object.SetNamespace(ns.Name)
	object.SetName(name)
	Must(ns.T, Client.Create(ns.T.Context(), object))
}

// Grant gives a service account rights in this namespace.
func (ns Namespace) Grant(account string, rules ...rbacv1.PolicyRule) {
	ns.T.Helper()
	ns.Create(account, &rbacv1.Role{Rules: rules})
	ns.Create(account, &rbacv1.RoleBinding{
		RoleRef:  rbacv1.RoleRef{Kind: "Role", Name: account},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: ns.Name, Name: account}},
	})
}

// Kubectl runs kubectl in this namespace.
func (ns Namespace) Kubectl(args ...string) string {
	ns.T.Helper()
	return Run(ns.T, "kubectl", append([]string{"--namespace", ns.Name}, args...)...)
}

// Apply pipes manifests to `kubectl apply`. A warning, as from Pod Security, fails the test.
func (ns Namespace) Apply(manifests string) {
	ns.T.Helper()
	apply := Command("kubectl", "--namespace", ns.Name, "apply", "--warnings-as-errors", "--filename=-")
	apply.Stdin = strings.NewReader(manifests)
	_, err := Try(apply)
	Must(ns.T, err)
}

// ApplyInjected passes an object through `restatus inject` and applies the result.
func (ns Namespace) ApplyInjected(name string, object client.Object) {
	ns.T.Helper()
	kind, err := Client.GroupVersionKindFor(object)
	Must(ns.T, err)
	object.GetObjectKind().SetGroupVersionKind(kind)
	object.SetName(name)
	manifest, err := yaml.Marshal(object)
	Must(ns.T, err)

	var injected strings.Builder
	inject := Command("restatus", "inject", "--image", Image("restatus"), "--image-pull-policy", "Never")
	inject.Stdin, inject.Stdout = bytes.NewReader(manifest), &injected
	_, err = Try(inject)
	Must(ns.T, err)
	ns.Apply(injected.String())
}

// Until waits for check to return nil.
func (ns Namespace) Until(check func(context.Context) error) {
	ns.T.Helper()
	Must(ns.T, rig.Until(ns.T.Context(), check))
}

func (ns Namespace) dump() {
	overview, _ := Try(Command("kubectl", "--namespace", ns.Name, "get", "pods,events"))
	ns.T.Log(overview)
	var pods corev1.PodList
	Must(ns.T, Client.List(context.Background(), &pods, client.InNamespace(ns.Name)))
	for _, pod := range pods.Items {
		logs, _ := Try(Command("kubectl", "--namespace", ns.Name, "logs", pod.Name, "--all-containers", "--prefix", "--tail=25"))
		ns.T.Log(logs)
	}
}
