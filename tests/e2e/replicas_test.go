//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"restatus.dev/tests/e2e/cluster"
)

// slip is a rule with a typical mistake: it names its resource in the singular, and so matches nothing.
const slip = "policy.demo.restatus.dev=safe"

// followTheAdvice runs an operator under observe, runs the command that the report recommends, and
// checks that conflicts are then rescued.
func followTheAdvice(t *testing.T) {
	ns := operatorNamespace(t)
	deployment := operator(ns, "--leader-elect")
	deployment.Spec.Replicas = new(int32(2))
	deployment.Spec.Template.Labels[optIn] = "true"
	deployment.Spec.Template.Annotations = map[string]string{"restatus.dev/strategy": "observe", "restatus.dev/rules": slip}
	ns.Create("operator", deployment)
	leader, standby := awaitElection(ns, "")
	expectCheck(ns, 0, "- Status writes", leader.Name+": it reads through the sidecar", standby.Name+": it is on standby")

	expectConflicts(ns, leader)
	var report string
	ns.Until(func(context.Context) error {
		// client-go counts the 409s itself, which gives a number to check the report against.
		seen := ns.Scrape(leader.Name, metricsPort).Sum("rest_client_requests_total", "code=409") +
			ns.Scrape(standby.Name, metricsPort).Sum("rest_client_requests_total", "code=409")
		report = cluster.Run(t, "restatus", "report", "deploy/operator", "--namespace", ns.Name)
		if !strings.Contains(report, fmt.Sprintf("0 rescued, %v returned to the controller", seen)) {
			return fmt.Errorf("the controllers saw %v answers of 409:\n%s", seen, report)
		}
		return nil
	})
	t.Log(report)
	expectText(t, report, leader.Name+" (leader)", standby.Name+" (standby)", "while the controller changed status.", "Risk:")
	expectText(t, cluster.Run(t, "restatus", "report", standby.Name, "--namespace", ns.Name), "on standby")
	expectStatus(ns, `deployment/operator 2/2 \S+ observe status [1-9]\d* 0 [1-9]\d* no `+slip)
	expectText(t, report, "The rule "+slip+" has matched no write. Did you mean policies.demo.restatus.dev?")
	expectText(t, ns.Kubectl("logs", leader.Name, "--container=restatus"), "a rule has matched no write")
	for _, command := range []string{"status", "report"} {
		// Pods of an earlier test may still be terminating, and then the exit code is not 0.
		printed, _ := cluster.Try(cluster.Command("restatus", command, "-A", "-l", "app=operator"))
		expectText(t, printed, ns.Name, "deployment/operator")
	}
	expectText(t, cluster.Run(t, "restatus", "check", "--namespace", ns.Name, "-o", "json"), `"state": "writing"`, `"state": "standby"`)

	command := regexp.MustCompile(`(?m)^ +kubectl (.*) -p '(.*)'$`).FindStringSubmatch(report)
	if command == nil {
		t.Fatal("the report has no command")
	}
	cluster.Run(t, "kubectl", append(strings.Fields(command[1]), "-p", command[2])...)
	ns.Kubectl("rollout", "status", "deployment/operator", "--timeout=90s")
	ns.Kubectl("delete", "lease", leaseName) // spares the wait for the old pod's term to end
	leader, _ = awaitElection(ns, leader.Name)
	expectRescues(ns, leader)
	expectStatus(ns, `deployment/operator 2/2 \S+ observe status [1-9]\d* [1-9]\d* \d+ no policies.demo.restatus.dev=(strict|safe|disjoint)\n`)
	expectCheck(ns, 0, "✓ Status writes: workloads that write through restatus: 1 of 1")
	t.Log(cluster.Run(t, "restatus", "status", "--namespace", ns.Name), cluster.Run(t, "restatus", "report", "--namespace", ns.Name))

	ns.Kubectl("annotate", "deployment", "operator", "restatus.dev/rescue=status,updates")
	ns.Kubectl("annotate", "pod", leader.Name, "restatus.dev/timeout=5s")
	expectCheck(ns, 1, "✗ Labels and annotations: mistakes: 2", "restatus.dev/rescue is on the workload itself", "restatus.dev/timeout is unknown")
}

// awaitElection waits until a ready pod other than former holds the Lease. It returns that pod and another ready one.
func awaitElection(ns cluster.Namespace, former string) (leader, standby *corev1.Pod) {
	ns.T.Helper()
	leader = ns.Await("the leader", func(pod *corev1.Pod) bool {
		var lease coordinationv1.Lease
		if pod.Name == former || !cluster.Ready(pod) || ns.Get(ns.T.Context(), leaseName, &lease) != nil {
			return false
		}
		return lease.Spec.HolderIdentity != nil && strings.HasPrefix(*lease.Spec.HolderIdentity, pod.Name+"_")
	})
	return leader, ns.Await("the standby", func(pod *corev1.Pod) bool { return pod.Name != leader.Name && cluster.Ready(pod) })
}

// expectStatus waits for `restatus status` to print a line that matches. A space in the pattern matches any run of spaces.
func expectStatus(ns cluster.Namespace, pattern string) {
	ns.T.Helper()
	ns.Until(func(context.Context) error {
		printed, err := cluster.Try(cluster.Command("restatus", "status", "--namespace", ns.Name))
		if err == nil && !regexp.MustCompile(strings.ReplaceAll(pattern, " ", " +")).MatchString(printed) {
			return fmt.Errorf("want %s in:\n%s", pattern, printed)
		}
		return err
	})
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
