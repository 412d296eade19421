// Package monitoring tests the PodMonitor, the alerts and the dashboard. `make alerts` runs the
// rule tests in testdata, which need promtool.
package monitoring

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"restatus.dev/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// manifest is the part of a rendered chart object that these tests read.
type manifest struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Spec     json.RawMessage
	Data     map[string]string
}

var everything = []string{"monitoring.podMonitor=true", "monitoring.alerts=true", "monitoring.dashboard=true"}

func TestThePlainManifestsAreWhatTheChartGenerates(t *testing.T) {
	generate := exec.Command(filepath.Join(rig.Root(), "deploy/monitoring/generate.sh"))
	generate.Env = append(rig.CleanEnv(), "HELM="+tool(t, "helm"))
	generated, err := rig.Run(t.Context(), generate)
	must(t, err)
	committed, err := os.ReadFile(filepath.Join(rig.Root(), "deploy/monitoring/monitoring.yaml"))
	must(t, err)
	if diff := cmp.Diff(string(committed), generated); diff != "" {
		t.Errorf("run `make manifests`:\n%s", diff)
	}
}

func TestEachValueAddsItsOwnObjectWithTheUsersLabels(t *testing.T) {
	kinds := []string{"PodMonitor", "PrometheusRule", "ConfigMap"}
	for i, value := range everything {
		objects := render(t, value, "monitoring.labels.release=stack")
		for j, kind := range kinds {
			if _, found := objects[kind]; found != (i == j) {
				t.Errorf("with %s, a %s is there: %v", value, kind, found)
			}
		}
		if labels := objects[kinds[i]].Metadata.Labels; labels["release"] != "stack" || labels["app.kubernetes.io/name"] != "restatus" {
			t.Errorf("the %s has the labels %v", kinds[i], labels)
		}
	}
}

func TestEachAlertHasAnEntryInTheRunbook(t *testing.T) {
	var rules struct {
		Groups []struct{ Rules []struct{ Alert string } }
	}
	must(t, json.Unmarshal(render(t, everything...)["PrometheusRule"].Spec, &rules))
	runbook, err := os.ReadFile(filepath.Join(rig.Root(), "docs/monitoring.md"))
	must(t, err)
	for _, rule := range rules.Groups[0].Rules {
		if !strings.Contains(string(runbook), "\n| `"+rule.Alert+"`") {
			t.Errorf("docs/monitoring.md has no row for %s", rule.Alert)
		}
	}
}

// render returns the chart's objects by kind.
func render(t *testing.T, values ...string) map[string]manifest {
	t.Helper()
	helm := exec.Command(tool(t, "helm"), "template", "restatus", filepath.Join(rig.Root(), "helm"),
		"--namespace=default", "--kube-version=1.29.0", "--set=image.repository=restatus", "--set="+strings.Join(values, ","))
	helm.Env = rig.CleanEnv()
	text, err := rig.Run(t.Context(), helm)
	must(t, err)
	objects := map[string]manifest{}
	for document := range strings.SplitSeq(text, "\n---\n") {
		var object manifest
		must(t, yaml.Unmarshal([]byte(document), &object))
		objects[object.Kind] = object
	}
	return objects
}

func tool(t *testing.T, name string) string {
	t.Helper()
	path, err := rig.Tool(t.Context(), name)
	must(t, err)
	return path
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
