package trial

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"

	"restatus.dev/tests/rig"
	"restatus.dev/tests/workload"
)

// controller is a running controller, and the way to read its own counts.
type controller struct {
	*rig.Process
	count func(context.Context, *Result) error
}

func (l *Lab) startController(ctx context.Context, w workload.Workload, kubeconfig, namespace string, flags ...string) (*controller, error) {
	addr, err := rig.FreeAddr()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(l.controller, "--kubeconfig", kubeconfig, "--namespace", namespace, "--habit", w.Habit, "--metrics-bind-address", addr)
	cmd.Args = append(cmd.Args, flags...)
	reconcilers := 2
	if w.Kind == workload.Site.Kind {
		cmd.Args, reconcilers = append(cmd.Args, "--sites"), 3
	}
	process, err := startUntil(ctx, cmd, regexp.MustCompile(fmt.Sprintf(`(?s)(Starting workers.*){%d}`, reconcilers)))
	return &controller{process, func(ctx context.Context, result *Result) error {
		metrics, err := rig.Scrape(ctx, "http://"+addr+"/metrics")
		result.Conflicts = int(metrics.Sum("rest_client_requests_total", "code=409"))
		result.Reconciles = int(metrics.Sum("controller_runtime_reconcile_total", "controller="+w.Kind))
		result.Errors = int(metrics.Sum("controller_runtime_reconcile_total", "controller="+w.Kind, "result=error"))
		return err
	}}, err
}

// PriceOfAWait is how many conflicts a controller may see beyond its goal, each time that it earns the cache wait.
const PriceOfAWait = 3

// These match client-go's request log, in its older and its structured form. kube-controller-manager's
// metrics cannot tell a status write from another PUT.
var (
	statusConflict = regexp.MustCompile(`PUT.*/status\b.*409 Conflict`)
	watchingPods   = regexp.MustCompile(`GET.*/api/v1/pods\?.*watch=true.*200 OK`)
)

func startControllerManager(ctx context.Context, kubeconfig string) (*controller, error) {
	binary, err := rig.Tool(ctx, "kube-controller-manager")
	if err != nil {
		return nil, err
	}
	// At the default of 20 requests a second, the run would mostly measure the rate limiter.
	cmd := exec.Command(binary, "--kubeconfig", kubeconfig, "--controllers=deployment,replicaset", "--leader-elect=false",
		"--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000", "--vmodule=round_trippers=6,deployment_controller=2")
	process, err := startUntil(ctx, cmd, watchingPods)
	return &controller{process, func(_ context.Context, result *Result) error {
		result.Conflicts, result.StatusOnly = len(statusConflict.FindAllString(process.Output(), -1)), true
		return nil
	}}, err
}

func startUntil(ctx context.Context, cmd *exec.Cmd, ready *regexp.Regexp) (*rig.Process, error) {
	cmd.Env = rig.CleanEnv()
	process, err := rig.Start(cmd)
	if err != nil {
		return nil, err
	}
	err = process.Until(ctx, func(context.Context) error {
		if !ready.MatchString(process.Output()) {
			return fmt.Errorf("nothing in the log matches %q", ready)
		}
		return nil
	})
	if err != nil {
		process.Kill()
	}
	return process, err
}
