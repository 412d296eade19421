//go:build e2e

package e2e

import (
	"context"
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"restatus.dev/tests/e2e/cluster"
	"restatus.dev/tests/workload"
)

const (
	optIn       = "restatus.dev/inject"
	leaseName   = "demo-controller"
	metricsPort = 8080
	objects     = 24
)

func TestMain(m *testing.M) { cluster.Main(m) }

func optedIn() map[string]string { return map[string]string{optIn: "true"} }

// operatorNamespace is a namespace in which the test controller may work.
func operatorNamespace(t *testing.T) cluster.Namespace {
	cluster.Must(t, workload.InstallCRDs(t.Context(), cluster.Client))
	ns := cluster.NewNamespace(t)
	ns.Grant("default", workload.ControllerRules...)
	return ns
}

func operatorArgs(ns cluster.Namespace, more ...string) []string {
	return append([]string{"--namespace", ns.Name, "--metrics-bind-address", ":8080"}, more...)
}

// operator is the test controller's Deployment, which has no trace of restatus.
func operator(ns cluster.Namespace, args ...string) *appsv1.Deployment {
	labels := func() map[string]string { return map[string]string{"app": "operator"} }
	return &appsv1.Deployment{Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels()},
		Strategy: appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels()},
			Spec: corev1.PodSpec{
				Containers: []corev1.Container{cluster.Container("controller", operatorArgs(ns, args...)...)},
			},
		},
	}}
}

// churn plays the Policy workload, and returns how many errors the controller had meanwhile.
func churn(ns cluster.Namespace, pod *corev1.Pod) float64 {
	t := ns.T
	t.Helper()
	ns.Until(func(context.Context) error {
		if !strings.Contains(ns.Kubectl("logs", pod.Name, "--container=controller"), "Starting workers") {
			return errors.New("the controller has not started its workers")
		}
		return nil
	})
	failures := func() float64 {
		return ns.Scrape(pod.Name, metricsPort).Sum("controller_runtime_reconcile_total", "controller=policy", "result=error")
	}
	before := failures()
	outcome, err := workload.Policy.Churn(t.Context(), cluster.Client, ns.Name, objects)
	cluster.Must(t, err)
	if len(outcome.Wrong)+len(outcome.Lost) > 0 {
		t.Errorf("wrong: %q; lost: %q", outcome.Wrong, outcome.Lost)
	}
	return failures() - before
}

func expectConflicts(ns cluster.Namespace, pod *corev1.Pod) {
	ns.T.Helper()
	failures := churn(ns, pod)
	ns.T.Logf("without restatus: %v reconcile errors", failures)
	if !strings.Contains(ns.Kubectl("logs", pod.Name, "--container=controller"), "the object has been modified") || failures == 0 {
		ns.T.Error("the controller met no conflict, so their absence would prove nothing")
	}
}

func expectRescues(ns cluster.Namespace, pod *corev1.Pod) {
	ns.T.Helper()
	before := ns.Scrape(pod.Name, cluster.AdminPort)
	failures := churn(ns, pod)
	after := ns.Scrape(pod.Name, cluster.AdminPort)
	conflicts := func(labels ...string) float64 {
		return after.Sum("restatus_conflicts_total", labels...) - before.Sum("restatus_conflicts_total", labels...)
	}
	rescued := conflicts("resource=policies", "outcome=rescued")
	// On a busy machine the informer can still be behind after the cache wait. The controller then writes
	// its own condition again, and restatus returns that conflict.
	own := conflicts("resource=policies", "outcome=returned", "cause=own_write")
	ns.T.Logf("through restatus: %v reconcile errors, %v conflicts rescued, %v returned for the controller's own write", failures, rescued, own)
	if failures > own || failures*5 >= rescued {
		ns.T.Error("want many conflicts rescued, and no error from a conflict with another writer")
	}
}

// awaitLeader returns the Lease once the pod holds it.
func awaitLeader(ns cluster.Namespace, pod *corev1.Pod) *coordinationv1.Lease {
	ns.T.Helper()
	lease := &coordinationv1.Lease{}
	ns.Until(func(ctx context.Context) error {
		if err := ns.Get(ctx, leaseName, lease); err != nil {
			return err
		}
		if holder := lease.Spec.HolderIdentity; holder == nil || !strings.HasPrefix(*holder, pod.Name+"_") {
			return errors.New(pod.Name + " is not the leader")
		}
		return nil
	})
	return lease
}
