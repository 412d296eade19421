package monitoring

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	"sigs.k8s.io/yaml"

	"restatus.dev/tests/rig"
)

// prometheus is a running Prometheus server, and the URL of its HTTP API.
type prometheus struct {
	*rig.Process
	url string
}

// object is a JSON or YAML object.
type object = map[string]any

// startPrometheus runs the chart's PodMonitor and rules against a cluster.
func startPrometheus(t *testing.T, cluster *rig.Cluster, chart map[string]manifest) prometheus {
	dir := t.TempDir()
	config, err := json.Marshal(object{
		"global":         object{"scrape_interval": "1s", "evaluation_interval": "1s"},
		"rule_files":     []string{"rules.json"},
		"scrape_configs": []object{scrapeConfig(t, chart["PodMonitor"], cluster.Kubeconfig), apiServerJob(t, cluster)},
	})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), config, 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "rules.json"), chart["PrometheusRule"].Spec, 0o644))

	addr, err := rig.FreeAddr()
	must(t, err)
	cmd := exec.Command(tool(t, "prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+addr)
	cmd.Dir, cmd.Env = dir, rig.CleanEnv()
	process, err := rig.Start(cmd)
	must(t, err)
	t.Cleanup(process.Kill)
	return prometheus{process, "http://" + addr}
}

// scrapeConfig stands in for the Prometheus Operator's generatePodMonitorConfig, as of v0.95.
// It fails on any field that it would not translate.
func scrapeConfig(t *testing.T, monitor manifest, kubeconfig string) object {
	var spec struct {
		NamespaceSelector   struct{ Any bool }
		Selector            struct{}
		PodMetricsEndpoints []struct {
			Port        string
			Relabelings []struct {
				Action, Regex, Replacement, TargetLabel string
				SourceLabels                            []string
			}
		}
	}
	must(t, yaml.UnmarshalStrict(monitor.Spec, &spec))
	if !spec.NamespaceSelector.Any || len(spec.PodMetricsEndpoints) != 1 {
		t.Fatalf("want one endpoint in any namespace: %s", monitor.Spec)
	}
	endpoint := spec.PodMetricsEndpoints[0]
	meta := func(name string) []string { return []string{"__meta_kubernetes_" + name} }
	steps := []object{
		{"action": "drop", "source_labels": meta("pod_phase"), "regex": "(Failed|Succeeded)"},
		{"action": "keep", "source_labels": meta("pod_container_port_name"), "regex": endpoint.Port},
		{"source_labels": meta("namespace"), "target_label": "namespace"},
		{"source_labels": meta("pod_container_name"), "target_label": "container"},
		{"source_labels": meta("pod_name"), "target_label": "pod"},
	}
	for _, step := range endpoint.Relabelings {
		steps = append(steps, object{"action": step.Action, "source_labels": step.SourceLabels, "target_label": step.TargetLabel,
			"regex": cmp.Or(step.Regex, "(.*)"), "replacement": cmp.Or(step.Replacement, "$1")})
	}
	return object{
		"job_name":              monitor.Metadata.Name,
		"kubernetes_sd_configs": []object{{"role": "pod", "kubeconfig_file": kubeconfig}},
		"relabel_configs":       steps,
	}
}

// apiServerJob is what a cluster's own monitoring does, cut down to the series that an alert reads.
func apiServerJob(t *testing.T, cluster *rig.Cluster) object {
	user, err := cluster.CertUser("prometheus", "system:monitoring")
	must(t, err)
	files := object{}
	for field, content := range map[string][]byte{"ca_file": user.CAData, "cert_file": user.CertData, "key_file": user.KeyData} {
		file := filepath.Join(t.TempDir(), field)
		must(t, os.WriteFile(file, content, 0o600))
		files[field] = file
	}
	return object{
		"job_name":               "apiserver",
		"scheme":                 "https",
		"scrape_interval":        "2s",
		"static_configs":         []object{{"targets": []string{strings.TrimPrefix(user.Host, "https://")}}},
		"tls_config":             files,
		"metric_relabel_configs": []object{{"action": "keep", "source_labels": []string{"__name__"}, "regex": "apiserver_admission_webhook_.*"}},
	}
}

func (p prometheus) query(ctx context.Context, expression string) (model.Vector, error) {
	body, err := rig.Get(ctx, p.url+"/api/v1/query?query="+url.QueryEscape(expression))
	if err != nil {
		return nil, err
	}
	var answer struct{ Data struct{ Result model.Vector } }
	err = json.Unmarshal([]byte(body), &answer)
	return answer.Data.Result, err
}
