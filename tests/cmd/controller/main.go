// Command controller is an ordinary controller-runtime operator for Releases, Policies and Sites.
// It knows nothing of restatus and handles no conflict: a 409 is an error, and the object is queued again.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"restatus.dev/tests/workload/api"
)

var (
	namespace        = flag.String("namespace", "", "watch only this namespace")
	metricsAddress   = flag.String("metrics-bind-address", "127.0.0.1:8080", "where /metrics is served; 0 turns it off")
	probeAddress     = flag.String("health-probe-bind-address", "0", "where /healthz and /readyz are served; 0 turns them off")
	leaderElect      = flag.Bool("leader-elect", false, "hold the Lease demo-controller while working, and exit on losing it")
	leaderNamespace  = flag.String("leader-election-namespace", "", "the Lease's namespace (default: the pod's)")
	inCluster        = flag.Bool("in-cluster", false, "use rest.InClusterConfig, which ignores KUBECONFIG")
	targetKubeconfig = flag.String("target-kubeconfig", "", "watch and write objects through this file; the Lease stays in the home cluster")
	habit            = flag.String("habit", "", "reconcile Releases in another way: in-stages, stamp-generation or copy-version")
	sites            = flag.Bool("sites", false, "also reconcile Sites, which means watching Deployments")
	work             = flag.Duration("work", 30*time.Millisecond, "the mean time that the outside system takes to apply a change")
	workers          = flag.Int("workers", 8, "concurrent reconciles for each kind")
)

func main() {
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "controller:", err)
		os.Exit(1)
	}
}

func run() error {
	manager, err := newManager()
	if err != nil {
		return err
	}
	releases := &releaseReconciler{manager.GetClient(), &backend{delay: *work}, &backend{delay: *work}}
	reconcileRelease, known := map[string]reconcile.Func{
		"":                 releases.reconcile,
		"in-stages":        releases.inStages,
		"stamp-generation": releases.stampGeneration,
		"copy-version":     releases.copyVersion,
	}[*habit]
	if !known {
		return fmt.Errorf("--habit %q is none of in-stages, stamp-generation and copy-version", *habit)
	}
	policies := &policyReconciler{manager.GetClient(), &backend{delay: *work}}
	if *sites {
		reconciler := &siteReconciler{manager.GetClient(), &backend{delay: *work}}
		if err := ctrl.NewControllerManagedBy(manager).For(&api.Site{}).Owns(&appsv1.Deployment{}).Complete(reconciler); err != nil {
			return err
		}
	}
	err = errors.Join(
		ctrl.NewControllerManagedBy(manager).For(&api.Release{}).Complete(reconcileRelease),
		ctrl.NewControllerManagedBy(manager).For(&api.Policy{}).Complete(policies),
		manager.AddHealthzCheck("ping", healthz.Ping),
		manager.AddReadyzCheck("ping", healthz.Ping),
	)
	if err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func newManager() (ctrl.Manager, error) {
	load := ctrl.GetConfig
	if *inCluster {
		load = rest.InClusterConfig
	}
	home, err := load()
	if err != nil {
		return nil, err
	}
	target := rest.CopyConfig(home)
	if *targetKubeconfig != "" {
		if target, err = clientcmd.BuildConfigFromFlags("", *targetKubeconfig); err != nil {
			return nil, err
		}
	}
	// ctrl.GetConfig turns client-side throttling off; the other two loaders would allow 5 requests a second.
	target.QPS = -1

	options := ctrl.Options{
		Scheme:                  runtime.NewScheme(),
		Metrics:                 server.Options{BindAddress: *metricsAddress},
		HealthProbeBindAddress:  *probeAddress,
		LeaderElection:          *leaderElect,
		LeaderElectionID:        "demo-controller",
		LeaderElectionNamespace: *leaderNamespace,
		LeaderElectionConfig:    home,
		Controller:              config.Controller{MaxConcurrentReconciles: *workers},
	}
	api.AddToScheme(options.Scheme)
	if err := appsv1.AddToScheme(options.Scheme); err != nil {
		return nil, err
	}
	if *namespace != "" {
		options.Cache.DefaultNamespaces = map[string]cache.Config{*namespace: {}}
	}
	return ctrl.NewManager(target, options)
}
