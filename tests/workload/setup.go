// Package workload puts controllers under the traffic that makes their writes conflict,
// and checks that every object ends right.
package workload

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"restatus.dev/tests/workload/api"
)

// ControllerRules are the rights that cmd/controller needs, leader election included.
var ControllerRules = []rbacv1.PolicyRule{
	{APIGroups: []string{api.GroupVersion.Group}, Resources: []string{"releases", "policies", "sites"}, Verbs: []string{"get", "list", "watch", "update"}},
	{APIGroups: []string{api.GroupVersion.Group}, Resources: []string{"releases/status", "policies/status", "sites/status", "sites/finalizers"}, Verbs: []string{"update"}},
	{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, Verbs: []string{"get", "list", "watch", "create", "update"}},
	{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"get", "create", "update"}},
	{APIGroups: []string{"", "events.k8s.io"}, Resources: []string{"events"}, Verbs: []string{"create", "patch"}},
}

// NewClient returns an unthrottled, uncached client for the built-in kinds and the test controller's.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	kinds := runtime.NewScheme()
	api.AddToScheme(kinds)
	if err := scheme.AddToScheme(kinds); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	return client.NewWithWatch(config, client.Options{Scheme: kinds, Log: logr.Discard()})
}

// InstallCRDs defines the test controller's kinds, unless they exist, and waits until they are served.
func InstallCRDs(ctx context.Context, c client.Client) error {
	for document := range strings.SplitSeq(api.CRDs, "\n---\n") {
		var crd unstructured.Unstructured
		if err := yaml.Unmarshal([]byte(document), &crd); err != nil {
			return err
		}
		if err := c.Create(ctx, &crd); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("create %s: %w", crd.GetName(), err)
		}
	}
	for _, list := range []client.ObjectList{&api.ReleaseList{}, &api.PolicyList{}, &api.SiteList{}} {
		var last error
		err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			last = c.List(ctx, list, client.Limit(1))
			return last == nil, nil
		})
		if err != nil {
			return fmt.Errorf("wait for %T to be served: %w (last answer: %v)", list, err, last)
		}
	}
	return nil
}
