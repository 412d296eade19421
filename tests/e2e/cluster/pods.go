//go:build e2e

package cluster

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/rig"
)

// AdminPort is the sidecar's default.
const AdminPort = 17080

// Container runs a loaded image at the Pod Security level `restricted`, with a read-only root file system.
// Its user is not the sidecar's, which shows that other users can read the files that the sidecar publishes.
func Container(image string, args ...string) corev1.Container {
	return corev1.Container{
		Name: image, Image: Image(image), ImagePullPolicy: corev1.PullNever, Args: args,
		SecurityContext: &corev1.SecurityContext{
			RunAsUser: new(int64(1000)), RunAsGroup: new(int64(1000)), RunAsNonRoot: new(true),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

// Toolbox is an idle container with bash and kubectl, for Shell.
func Toolbox() corev1.Container {
	return Container("toolbox", "trap exit TERM; sleep infinity & wait")
}

// Shell runs a script in a pod's Toolbox. It must succeed.
func (ns Namespace) Shell(pod, script string) string {
	ns.T.Helper()
	return ns.Kubectl("exec", pod, "--container=toolbox", "--", "bash", "-euo", "pipefail", "-c", script)
}

// Await returns a pod that meets the condition and is not being deleted.
func (ns Namespace) Await(what string, condition func(*corev1.Pod) bool) *corev1.Pod {
	ns.T.Helper()
	var found *corev1.Pod
	ns.Until(func(ctx context.Context) error {
		var pods corev1.PodList
		if err := Client.List(ctx, &pods, client.InNamespace(ns.Name)); err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp == nil && condition(&pod) {
				found = &pod
				return nil
			}
		}
		return fmt.Errorf("no pod in %s is %s", ns.Name, what)
	})
	return found
}

// Ready says whether a pod's Ready condition is True.
func Ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue
	})
}

// Injected says whether a pod has the sidecar.
func Injected(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == "restatus" })
}

// AwaitInjected returns a ready pod that has the sidecar.
func (ns Namespace) AwaitInjected() *corev1.Pod {
	ns.T.Helper()
	return ns.Await("ready with the sidecar", func(pod *corev1.Pod) bool { return Ready(pod) && Injected(pod) })
}

// Scrape reads a pod's metrics through the API server, which reaches the pod's address as Prometheus would.
func (ns Namespace) Scrape(pod string, port int) rig.Metrics {
	ns.T.Helper()
	var page []byte
	ns.Until(func(ctx context.Context) (err error) {
		page, err = Clientset.CoreV1().Pods(ns.Name).ProxyGet("http", pod, strconv.Itoa(port), "/metrics", nil).DoRaw(ctx)
		return err
	})
	metrics, err := rig.ParseMetrics(string(page))
	Must(ns.T, err)
	return metrics
}
