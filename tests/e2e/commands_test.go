//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"restatus.dev/tests/e2e/cluster"
	"restatus.dev/tests/rig"
)

// expectReport compares the report with the metrics of a pod that has been through churn.
func expectReport(ns cluster.Namespace, pod *corev1.Pod) {
	t := ns.T
	rescued := ns.Scrape(pod.Name, cluster.AdminPort).Sum("restatus_conflicts_total", "outcome=rescued")
	// Without a field manager, the server names a writer after its program.
	churner := filepath.Base(os.Args[0])

	text := cluster.Run(t, "restatus", "report", pod.Name, "--namespace", ns.Name)
	expectText(t, text, "policies.demo.restatus.dev", fmt.Sprint(rescued, " rescued"), churner)

	var report struct {
		Resources []struct {
			Resource   string
			Rescued    float64
			TopWriters []struct{ Manager string } `json:"top_writers"`
		}
	}
	text = cluster.Run(t, "restatus", "report", pod.Name, "--namespace", ns.Name, "-o", "json")
	cluster.Must(t, json.Unmarshal([]byte(text), &report))
	if len(report.Resources) == 0 || len(report.Resources[0].TopWriters) == 0 {
		t.Fatalf("the report names no writer:\n%s", text)
	}
	if got := report.Resources[0]; got.Resource != "policies" || got.Rescued != rescued || got.TopWriters[0].Manager != churner {
		t.Errorf("want %v rescues of policies, mostly from %s:\n%s", rescued, churner, text)
	}

	// The report reads /conflicts by port-forward. A request to the pod's IP address must not get that page.
	page, err := cluster.Clientset.CoreV1().Pods(ns.Name).ProxyGet("http", pod.Name, fmt.Sprint(cluster.AdminPort), "/conflicts", nil).DoRaw(t.Context())
	if !apierrors.IsForbidden(err) {
		t.Errorf("/conflicts from outside the pod: want 403, got %v: %.200s", err, page)
	}
}

// expectCheck waits for `restatus check` to exit with the code and print each of the texts.
func expectCheck(ns cluster.Namespace, code int, texts ...string) {
	ns.T.Helper()
	ns.Until(func(ctx context.Context) error {
		check := cluster.Command("restatus", "check", "--namespace", ns.Name)
		printed, err := rig.Run(ctx, check)
		lacks := func(text string) bool { return !strings.Contains(printed, text) }
		if check.ProcessState.ExitCode() != code || slices.ContainsFunc(texts, lacks) {
			return fmt.Errorf("want exit code %d and %q, got %v:\n%s", code, texts, err, printed)
		}
		return nil
	})
}

// checkFindsFaults adds three faults to a namespace whose operator works through restatus.
func checkFindsFaults(ns cluster.Namespace) {
	ns.Kubectl("patch", "role", "default", "--type=json", "--patch", `[{"op":"replace","path":"/rules/0/verbs","value":["list","watch","update"]}]`)

	skipped := toolboxPod(optedIn())
	skipped.Annotations = map[string]string{"restatus.dev/strategy": "hopeful"}
	ns.Create("skipped", skipped)

	copied := operator(ns, "--server=https://127.0.0.1:17443")
	copied.Spec.Replicas = new(int32(0))
	ns.Create("copied", copied)

	expectCheck(ns, 1, "✓ Webhook:", "✗ Labelled pods", ns.Name+"/skipped", "hopeful",
		"✗ Rights", "Let it get them", "✗ Loopback address", ns.Name+"/copied")
}
