// Package trial runs a workload under its real controller, direct or through restatus,
// and reports what the controller itself saw.
package trial

import (
	"context"
	"errors"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/rig"
	"restatus.dev/tests/workload"
)

// Lab is a control plane that is ready for every workload. It runs one trial at a time.
type Lab struct {
	*rig.Cluster
	client     client.WithWatch
	controller string
}

// Route is how a controller reaches the API server: through a proxy with these options, or direct if nil.
type Route = *rig.ProxyOptions

// Direct is the route with no proxy.
var Direct Route

// Through is the route through restatus with these flags.
func Through(flags ...string) Route { return &rig.ProxyOptions{Args: flags} }

// Result is the end state of a trial, and its controller's own account of it.
type Result struct {
	workload.Outcome
	// Conflicts counts the 409s that the controller got, whatever the verb or resource.
	Conflicts int
	// StatusOnly says that Conflicts counts only those of status writes, as it does for kube-controller-manager.
	StatusOnly bool
	// Modified counts the controller's "object has been modified" log lines.
	Modified int
	// Reconciles and Errors come from controller_runtime_reconcile_total, which kube-controller-manager lacks.
	Reconciles, Errors int
	// Proxy and ProxyLog are restatus's metrics and log at the end, on a route through it.
	Proxy    rig.Metrics
	ProxyLog string
}

// Open installs the workloads' kinds in a cluster and builds the test controller.
func Open(ctx context.Context, cluster *rig.Cluster) (*Lab, error) {
	c, err := workload.NewClient(cluster.Admin())
	if err != nil {
		return nil, err
	}
	controller, err := rig.Build(ctx, "./cmd/controller")
	if err != nil {
		return nil, err
	}
	return &Lab{cluster, c, controller}, workload.InstallCRDs(ctx, c)
}

// Start is Open on a new cluster.
func Start(ctx context.Context) (*Lab, error) {
	cluster, err := rig.StartCluster(ctx)
	if err != nil {
		return nil, err
	}
	return Open(ctx, cluster)
}

// Run starts a new proxy if the route has one, and plays the workload with the controller behind it.
func (l *Lab) Run(ctx context.Context, w workload.Workload, objects int, route Route) (Result, error) {
	if route == Direct {
		return l.RunWith(ctx, w, objects, l.Kubeconfig)
	}
	options := *route
	options.Upstream = l.Admin()
	proxy, err := rig.StartProxy(ctx, options)
	if err != nil {
		return Result{}, err
	}
	defer proxy.Kill()
	result, err := l.RunWith(ctx, w, objects, proxy.Kubeconfig)
	if err != nil {
		return result, err
	}
	result.ProxyLog = proxy.Output()
	result.Proxy, err = proxy.Metrics(ctx)
	return result, err
}

// RunWith starts a new controller with this kubeconfig, and plays the workload in a new namespace.
// Everyone but the controller writes direct.
func (l *Lab) RunWith(ctx context.Context, w workload.Workload, objects int, kubeconfig string) (result Result, err error) {
	namespace, err := l.newNamespace(ctx)
	if err != nil {
		return result, err
	}
	// kube-controller-manager watches every namespace, so a later trial must find none of this one's Deployments.
	defer func() { err = errors.Join(err, l.removeDeployments(ctx, namespace)) }()
	var running *controller
	if w.Kind == workload.Deployments.Kind {
		running, err = startControllerManager(ctx, kubeconfig)
	} else {
		running, err = l.startController(ctx, w, kubeconfig, namespace)
	}
	if err != nil {
		return result, err
	}
	defer running.Kill()

	if result.Outcome, err = w.Churn(ctx, l.client, namespace, objects); err != nil {
		return result, err
	}
	result.Modified = strings.Count(running.Output(), "the object has been modified")
	err = running.count(ctx, &result)
	return result, err
}

// CatchUp times a new controller, with this kubeconfig and these flags, on Releases that exist before it starts.
func (l *Lab) CatchUp(ctx context.Context, objects int, kubeconfig string, flags ...string) (time.Duration, error) {
	namespace, err := l.newNamespace(ctx)
	if err != nil {
		return 0, err
	}
	stop := func() {}
	defer func() { stop() }()
	return workload.CatchUp(ctx, l.client, namespace, objects, func() error {
		running, err := l.startController(ctx, workload.Release, kubeconfig, namespace, flags...)
		if err == nil {
			stop = running.Kill
		}
		return err
	})
}

func (l *Lab) newNamespace(ctx context.Context) (string, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "trial-"}}
	if err := l.client.Create(ctx, namespace); err != nil {
		return "", err
	}
	// Admission refuses pods until the namespace has this account.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "default"}}
	return namespace.Name, l.client.Create(ctx, account)
}

func (l *Lab) removeDeployments(ctx context.Context, namespace string) error {
	for _, kind := range []client.Object{&appsv1.Deployment{}, &appsv1.ReplicaSet{}, &corev1.Pod{}} {
		if err := l.client.DeleteAllOf(ctx, kind, client.InNamespace(namespace)); err != nil {
			return err
		}
	}
	return nil
}
