package monitoring

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
)

func TestPrometheusScrapesALiveRestatus(t *testing.T) {
	chart := render(t, everything...)
	fleet := startFleet(t, chart)
	server := startPrometheus(t, fleet.cluster, chart)

	// A rate needs a counter that rises between scrapes, so more traffic is sent before each query.
	await := func(t *testing.T, expression string, check func(model.Vector) error) {
		t.Helper()
		must(t, server.Until(t.Context(), func(ctx context.Context) error {
			if err := fleet.work(ctx); err != nil {
				return err
			}
			samples, err := server.query(ctx, expression)
			if err == nil {
				err = check(samples)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", expression, err)
			}
			return nil
		}))
	}

	found := t.Run("the PodMonitor finds the init containers and the webhook, and no other port", func(t *testing.T) {
		await(t, `up{job="restatus"}`, labelsAre([]model.LabelName{"pod", "container", "owner", "restatus_role"},
			"cut-off restatus cut-off sidecar", "dead restatus dead sidecar", "operator-1 restatus operator sidecar", "webhook webhook webhook webhook"))
	})
	if !found {
		return
	}

	t.Run("each fault sets off its alert, and no other pod does", func(t *testing.T) {
		// A start time is in whole seconds, so a restart within the same second would not show.
		await(t, `time() - process_start_time_seconds{pod="cut-off"} > 2`, labelsAre([]model.LabelName{"pod"}, "cut-off"))
		must(t, fleet.cutOff.Restart(t.Context()))
		await(t, "ALERTS", labelsAre([]model.LabelName{"alertname", "pod", "owner", "reason"},
			"RestatusBypassed cut-off",
			"RestatusInjectionSkipped host_network",
			"RestatusManyReturnedConflicts operator-1",
			"RestatusSidecarDown dead",
			"RestatusSidecarRestarting cut-off",
			"RestatusUpstreamErrors cut-off",
			"RestatusWebhookCertificateExpiring"))
	})

	t.Run("every dashboard query returns data, with the labels of its legend", func(t *testing.T) {
		fleet.hasBacklog = true
		variables := strings.NewReplacer("$namespace", "default", "$pod", ".*", "$__rate_interval", "1m", "$__range", "1h")
		for _, query := range dashboardQueries(t, chart["ConfigMap"]) {
			await(t, variables.Replace(query.Expr), query.shows)
		}
	})

	t.Run("a dead webhook sets off its alert, and the pods that it misses set off another", func(t *testing.T) {
		fleet.webhook.Kill()
		await(t, `ALERTS{alertname=~"RestatusWebhookDown|RestatusInjectionMissed"}`,
			labelsAre([]model.LabelName{"alertname"}, "RestatusInjectionMissed", "RestatusWebhookDown"))
	})
}

// labelsAre expects exactly one sample for each row. A row is the sample's values for these labels, separated
// by spaces. The rows must be sorted.
func labelsAre(labels []model.LabelName, rows ...string) func(model.Vector) error {
	return func(samples model.Vector) error {
		var got []string
		for _, sample := range samples {
			var values []string
			for _, label := range labels {
				if value, has := sample.Metric[label]; has {
					values = append(values, string(value))
				}
			}
			got = append(got, strings.Join(values, " "))
		}
		if slices.Sort(got); !slices.Equal(got, rows) {
			return fmt.Errorf("got %q, want %q", got, rows)
		}
		return nil
	}
}

// dashboardQuery is a PromQL expression from the Grafana dashboard, and the legend that names its series.
type dashboardQuery struct{ Expr, LegendFormat string }

var (
	legendLabel = regexp.MustCompile(`{{(\w+)}}`)
	labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
)

func (q dashboardQuery) shows(samples model.Vector) error {
	for _, sample := range samples {
		lacks := func(match []string) bool { return sample.Metric[model.LabelName(match[1])] == "" }
		value := float64(sample.Value)
		if value > 0 && !math.IsInf(value, 0) && !slices.ContainsFunc(legendLabel.FindAllStringSubmatch(q.LegendFormat, -1), lacks) {
			return nil
		}
	}
	return fmt.Errorf("no sample above 0 fills the legend %q: %v", q.LegendFormat, samples)
}

func dashboardQueries(t *testing.T, configMap manifest) []dashboardQuery {
	var dashboard struct {
		Templating struct {
			List []struct{ Type, Query string }
		}
		Panels []struct {
			Type, Title string
			Targets     []dashboardQuery
		}
	}
	must(t, json.Unmarshal([]byte(configMap.Data["restatus.json"]), &dashboard))
	var queries []dashboardQuery
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		queries = append(queries, panel.Targets...)
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no query")
	}
	for _, variable := range dashboard.Templating.List {
		if match := labelValues.FindStringSubmatch(variable.Query); match != nil {
			queries = append(queries, dashboardQuery{match[1], "{{" + match[2] + "}}"})
		} else if variable.Type == "query" {
			t.Errorf("cannot run the variable query %q", variable.Query)
		}
	}
	t.Log(len(queries), "queries")
	return queries
}
