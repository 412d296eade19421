//go:build e2e

package e2e

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"restatus.dev/tests/e2e/cluster"
)

// killableOperator runs a leader whose sidecar killSidecar can reach.
func killableOperator(ns cluster.Namespace) *corev1.Pod {
	deployment := operator(ns, "--leader-elect")
	// A container's PID 1 ignores a SIGKILL from inside. With a shared process namespace, the sidecar is not PID 1.
	killer := cluster.Toolbox()
	killer.SecurityContext.RunAsUser = new(int64(65532))
	spec := &deployment.Spec.Template.Spec
	spec.ShareProcessNamespace = new(true)
	spec.Containers = append(spec.Containers, killer)
	ns.ApplyInjected("operator", deployment)
	return ns.AwaitInjected()
}

// killSidecar kills only `restatus proxy`, and not the `restatus wait` that runs as the sidecar's hook and probe.
func killSidecar(ns cluster.Namespace, pod *corev1.Pod) {
	ns.Shell(pod.Name, `for p in /proc/[0-9]*; do
		if mapfile -d '' words 2>/dev/null <$p/cmdline && [[ ${words[*]:0:2} == '/restatus proxy' ]]; then kill -KILL ${p#/proc/}; fi
	done`)
}

// This is the failure that docs/failure-modes.md starts with.
func TestASidecarThatKeepsDyingCostsTheLeadershipAndThenRecovers(t *testing.T) {
	t.Parallel()
	ns := operatorNamespace(t)
	pod := killableOperator(ns)
	before := awaitLeader(ns, pod)
	sidecar := func(pod *corev1.Pod) corev1.ContainerStatus { return pod.Status.InitContainerStatuses[0] }
	wasUnready := false
	for kills := int32(1); kills <= 3; kills++ {
		killSidecar(ns, pod)
		killed := time.Now()
		pod = ns.Await("running its next sidecar", func(pod *corev1.Pod) bool {
			wasUnready = wasUnready || kills == 3 && !cluster.Ready(pod)
			return sidecar(pod).RestartCount == kills && sidecar(pod).State.Running != nil
		})
		t.Logf("after kill %d the sidecar was down for %.0f s", kills, time.Since(killed).Seconds())
	}
	if !wasUnready {
		t.Error("the pod stayed ready while its sidecar was down")
	}
	ns.Until(func(context.Context) error {
		if *awaitLeader(ns, pod).Spec.HolderIdentity == *before.Spec.HolderIdentity {
			return errors.New("the controller has not restarted and taken the Lease anew")
		}
		return nil
	})
	expectText(t, ns.Kubectl("logs", pod.Name, "--container=controller", "--previous"), "leader election lost")
	expectRescues(ns, ns.AwaitInjected())
}

func TestADrainAsksToDeleteTheSidecarsVolumes(t *testing.T) {
	ns := operatorNamespace(t)
	deployment := operator(ns)
	deployment.Spec.Template.Labels["drain"] = ns.Name
	ns.ApplyInjected("operator", deployment)
	drain := []string{"drain", ns.AwaitInjected().Spec.NodeName, "--dry-run=client", "--pod-selector=drain=" + ns.Name}
	refusal, err := cluster.Try(cluster.Command("kubectl", drain...))
	if err == nil {
		t.Error("the drain needed no flag")
	}
	expectText(t, refusal, "--delete-emptydir-data")
	cluster.Run(t, "kubectl", append(drain, "--delete-emptydir-data")...)
}

func TestKillingTheSidecarOnceCostsNeitherARestartNorTheLeadership(t *testing.T) {
	ns := operatorNamespace(t)
	pod := killableOperator(ns)
	expectRescues(ns, pod)
	before := awaitLeader(ns, pod)

	killSidecar(ns, pod)
	pod = ns.Await("running a second sidecar", func(pod *corev1.Pod) bool {
		sidecar := pod.Status.InitContainerStatuses[0]
		return sidecar.RestartCount == 1 && sidecar.State.Running != nil
	})
	if end := pod.Status.InitContainerStatuses[0].LastTerminationState.Terminated; end == nil || end.ExitCode != 137 {
		t.Fatalf("the first sidecar was not killed: %v", end)
	}

	restarted := awaitLeader(ns, pod).Spec.RenewTime
	ns.Until(func(context.Context) error {
		if awaitLeader(ns, pod).Spec.RenewTime.Equal(restarted) {
			return errors.New("the Lease was not renewed through the second sidecar")
		}
		return nil
	})
	expectRescues(ns, pod)

	// The holder's identity has a random suffix, so a restarted controller would have a different one.
	if after := awaitLeader(ns, pod); *after.Spec.HolderIdentity != *before.Spec.HolderIdentity || !after.Spec.AcquireTime.Equal(before.Spec.AcquireTime) {
		t.Errorf("the Lease went from %v to %v", before.Spec, after.Spec)
	}
	for _, container := range ns.AwaitInjected().Status.ContainerStatuses {
		if container.RestartCount != 0 {
			t.Errorf("%s restarted", container.Name)
		}
	}
}

// `restatus inject` works offline and cannot see that the ServiceAccount turns automounting off, so the
// sidecar has to notice.
func TestAContainerWhoseAccountForbidsATokenNeverStartsWithOne(t *testing.T) {
	ns := cluster.NewNamespace(t)
	ns.Create("tokenless", &corev1.ServiceAccount{AutomountServiceAccountToken: new(false)})
	manifest := toolboxPod(nil)
	manifest.Spec.ServiceAccountName = "tokenless"
	ns.ApplyInjected("toolbox", manifest)

	pod := ns.Await("past its sidecar's first start", func(pod *corev1.Pod) bool {
		sidecars := pod.Status.InitContainerStatuses
		return cluster.Ready(pod) || len(sidecars) == 1 && sidecars[0].RestartCount > 0
	})
	if container := pod.Status.ContainerStatuses[0]; container.ContainerID != "" {
		t.Errorf("the container was started: %v", container.State)
	}
	ns.Until(func(context.Context) error {
		if described := ns.Kubectl("describe", "pod", pod.Name); !strings.Contains(described, "automount") {
			return errors.New("`kubectl describe` does not name the cause:\n" + described)
		}
		return nil
	})
}
