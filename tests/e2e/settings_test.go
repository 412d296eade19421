//go:build e2e

package e2e

import (
	"context"
	"errors"
	"strings"
	"testing"

	"restatus.dev/tests/e2e/cluster"
)

func TestAnnotatingAPodSwitchesRescuesOffAndOnWithoutARestart(t *testing.T) {
	ns := operatorNamespace(t)
	ns.ApplyInjected("operator", operator(ns))
	pod := ns.AwaitInjected()
	annotate := func(annotation, logged string) {
		ns.Kubectl("annotate", "--overwrite", "pod", pod.Name, annotation)
		ns.Until(func(context.Context) error {
			if log := ns.Kubectl("logs", pod.Name, "--container=restatus", "--tail=1"); !strings.Contains(log, logged) {
				return errors.New("the sidecar's last line is " + log)
			}
			return nil
		})
	}
	annotate("restatus.dev/strategy=observe", "strategy=observe")
	annotate("restatus.dev/strategy=saef", "cannot follow the pod's annotations")
	expectConflicts(ns, pod)
	if rescued := ns.Scrape(pod.Name, cluster.AdminPort).Sum("restatus_conflicts_total", "outcome=rescued"); rescued > 0 {
		t.Errorf("%v conflicts were rescued under observe", rescued)
	}
	annotate("restatus.dev/strategy-", "strategy=safe")
	churn(ns, pod)

	metrics := ns.Scrape(pod.Name, cluster.AdminPort)
	if metrics.Sum("restatus_conflicts_total", "outcome=rescued") == 0 || metrics.Sum("restatus_conflicts_total", "reason=observe") == 0 {
		t.Error("one sidecar should have both observed and rescued conflicts")
	}
	now := ns.AwaitInjected()
	if now.UID != pod.UID || now.Status.ContainerStatuses[0].RestartCount+now.Status.InitContainerStatuses[0].RestartCount > 0 {
		t.Errorf("something restarted: %v", now.Status)
	}
	// Run the liveness probe now, since the kubelet runs it only every 20 s.
	ns.Kubectl(append([]string{"exec", pod.Name, "--container=restatus", "--"}, now.Spec.InitContainers[0].LivenessProbe.Exec.Command...)...)
}

// Kubernetes' own documentation has scripts reach the API server in this way.
func TestAScriptThatUsesTheHTTPSPortReachesTheSidecar(t *testing.T) {
	ns := cluster.NewNamespace(t)
	ns.ApplyInjected("toolbox", toolboxPod(nil))
	ns.Shell(ns.AwaitInjected().Name, `account=/var/run/secrets/kubernetes.io/serviceaccount
		kubectl --server "https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT_HTTPS" \
		  --certificate-authority $account/ca.crt --token "$(<$account/token)" get --raw /version`)
}
