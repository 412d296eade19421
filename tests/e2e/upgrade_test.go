//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/e2e/cluster"
	"restatus.dev/tests/rig"
)

// The steps are those of docs/upgrade.md. The old chart, image and command line are built from that release's commit.
func TestAnUpgradeFromTheFirstReleaseAndARollback(t *testing.T) {
	requireNoRestatus(t)
	old, err := rig.FirstRelease(t.Context())
	cluster.Must(t, err)
	system := cluster.NewNamespace(t)
	helm := func(args ...string) {
		cluster.Run(t, "helm", append(args, "--namespace", system.Name, "--wait", "--timeout=90s")...)
	}
	t.Cleanup(func() { helm("uninstall", "restatus", "--ignore-not-found") })
	helm("install", "restatus", filepath.Join(old, "helm"), "--set",
		"image.repository="+cluster.Registry+"/first-release,image.tag="+cluster.Tag+",image.pullPolicy=Never")

	ns := operatorNamespace(t)
	awaitInjection(ns, optedIn())
	deployment := operator(ns)
	deployment.Spec.Template.Labels[optIn] = "true"
	ns.Create("operator", deployment)
	pod := ns.AwaitInjected()
	rescues := func(version string) {
		t.Helper()
		if ns.Scrape(pod.Name, cluster.AdminPort).Sum("restatus_build_info", "version="+version) != 1 {
			t.Fatalf("the sidecar is not of version %s, but %s", version, pod.Spec.InitContainers[0].Image)
		}
		expectRescues(ns, pod)
	}
	survives := func(version string) {
		t.Helper()
		rescues(version)
		now := ns.AwaitInjected()
		hasRestarted := func(c corev1.ContainerStatus) bool { return c.RestartCount > 0 }
		if now.UID != pod.UID || slices.ContainsFunc(slices.Concat(now.Status.InitContainerStatuses, now.Status.ContainerStatuses), hasRestarted) {
			t.Errorf("the operator was disturbed: %v", now.Status)
		}
	}
	replace := func(kubectl ...string) {
		t.Helper()
		ns.Kubectl(kubectl...)
		pod = ns.Await("the ready successor", func(p *corev1.Pod) bool { return p.UID != pod.UID && cluster.Ready(p) })
		if !cluster.Injected(pod) {
			t.Fatalf("the new pod has no sidecar: %v", pod.Annotations)
		}
	}
	rescues("0.1.0")

	helm("upgrade", "restatus", "helm", "--reuse-values", "--set", "image.repository="+cluster.Registry+"/restatus")
	expectText(t, ns.Kubectl("get", "mutatingwebhookconfigurations", "--output=jsonpath={..annotations}"), `"admissions.enforcer/disabled":"true"`)
	survives("0.1.0")
	expectStatus(ns, `deployment/operator 1/1 0\.1\.0 safe status [1-9]\d* [1-9]\d* \d+ yes \(image\)`)
	expectReport(ns, pod)
	expectCheck(ns, 0, "✓ Webhook:", "✓ Status writes", "✓ Rights")

	// An annotation can ask for the old image, so what the new webhook injects must also work with that image.
	awaitWebhookOf(system, ns, "restatus")
	annotate := func(image string) {
		replace("patch", "deployment", "operator", "--patch", `{"spec":{"template":{"metadata":{"annotations":{"restatus.dev/image":`+image+`}}}}}`)
	}
	annotate(`"` + cluster.Image("first-release") + `"`)
	rescues("0.1.0")
	ns.Kubectl(append([]string{"exec", pod.Name, "--container=restatus", "--"}, pod.Spec.InitContainers[0].LivenessProbe.Exec.Command...)...)

	annotate("null")
	rescues(rig.Version())
	expectStatus(ns, `deployment/operator 1/1 `+rig.Version()+` safe status [1-9]\d* [1-9]\d* \d+ no `)
	for command, want := range map[string]string{"report " + pod.Name: "policies.demo.restatus.dev", "check": "✓ Status writes"} {
		printed, err := cluster.Try(cluster.CommandAt(filepath.Join(old, "restatus"), append(strings.Fields(command), "--namespace", ns.Name)...))
		cluster.Must(t, err)
		expectText(t, printed, want)
	}

	helm("rollback", "restatus")
	survives(rig.Version())
	awaitWebhookOf(system, ns, "first-release")
	replace("rollout", "restart", "deployment/operator")
	rescues("0.1.0")
	expectCheck(ns, 0, "✓ Webhook:", "✓ Status writes")
}

// awaitWebhookOf waits until only pods of this image answer admission reviews. Helm returns before that.
func awaitWebhookOf(system, ns cluster.Namespace, image string) {
	system.T.Helper()
	system.Until(func(ctx context.Context) error {
		var pods corev1.PodList
		err := cluster.Client.List(ctx, &pods, client.InNamespace(system.Name))
		for _, pod := range pods.Items {
			if running := pod.Spec.Containers[0].Image; running != cluster.Image(image) {
				return fmt.Errorf("%s still runs %s", pod.Name, running)
			}
		}
		return err
	})
	awaitInjection(ns, optedIn())
}
