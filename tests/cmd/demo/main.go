// Command demo runs four workloads against a real API server, direct and then through
// restatus, and prints what their controllers saw.
package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"restatus.dev/tests/workload"
	"restatus.dev/tests/workload/trial"
)

// route is one way for a controller to reach the API server, with its name in the printed table.
type route struct {
	name  string
	route trial.Route
}

var (
	direct   = route{"direct", trial.Direct}
	defaults = route{"restatus", trial.Through()}
	updates  = route{"restatus --rescue status,updates", trial.Through("--rescue", "status,updates")}
)

var scenes = []struct {
	workload.Workload
	objects int
	story   string
	routes  []route
}{
	{workload.Release, 100, "a pipeline annotates each object while the controller deploys it", []route{direct, defaults}},
	{workload.Policy, 100, "a tenant edits the spec, and a second controller shares the status", []route{direct, defaults}},
	{workload.Site, 60, "the controller updates a parent and its child while others write to both", []route{direct, defaults, updates}},
	{workload.Deployments, 40, "Deployments are created and scaled, and become ready", []route{direct, defaults}},
}

const legend = `
409s              what the controller's client got back (kube-controller-manager: for status writes only)
Reconcile errors  its controller_runtime_reconcile_total{result="error"}
Log lines         its "object has been modified" lines, whole-object updates included
Wrong, Lost       objects that do not match their spec at the end, or lack someone's edit
`

func main() { trial.Main(run) }

func run(ctx context.Context) error {
	done := trial.Step("Building the controller, starting etcd and kube-apiserver")
	lab, err := trial.Start(ctx)
	if err != nil {
		return err
	}
	done()

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nWorkload\tRoute\t409s\tReconcile errors\tLog lines\tWrong\tLost")
	var damage []string
	for _, scene := range scenes {
		fmt.Fprintf(os.Stderr, "%s: %s\n", scene.Name, scene.story)
		for _, way := range scene.routes {
			done := trial.Step("  %d objects, %s", scene.objects, way.name)
			result, err := lab.Run(ctx, scene.Workload, scene.objects, way.route)
			if err != nil {
				return err
			}
			done()
			failed := "-"
			if result.Reconciles > 0 {
				failed = strconv.Itoa(result.Errors)
			}
			fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%d\t%d\t%d\n",
				scene.Name, way.name, result.Conflicts, failed, result.Modified, len(result.Wrong), len(result.Lost))
			damage = slices.Concat(damage, result.Wrong, result.Lost)
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Print(legend)
	if len(damage) > 0 {
		return fmt.Errorf("objects ended wrong:\n%s", strings.Join(damage, "\n"))
	}
	return nil
}
