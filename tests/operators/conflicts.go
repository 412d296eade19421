package main

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/prometheus/common/model"

	"restatus.dev/tests/rig"
)

// conflicts are the counts of one run.
type conflicts struct {
	// lines counts the operator's own "object has been modified" log lines.
	lines int
	// received counts the 409s that its updates, patches and deletes got. An operator may log one
	// twice, or retry it without logging. Creates are left out, since their 409 means "already exists".
	received int
	rescued  int
	// earned counts the times that one of its controllers earned the cache wait.
	earned int
	// rescuedObjects has the name of each object that had a write rescued.
	rescuedObjects map[string]bool
	// returned counts the conflicts that restatus passed on, by its explanation.
	returned map[string]int
}

// countConflicts reads the counts at the end of a run. The proxy is nil in a direct run.
func countConflicts(ctx context.Context, operator *rig.Process, cluster *rig.Cluster, proxy *rig.Proxy) (conflicts, error) {
	c := conflicts{returned: map[string]int{}}
	for line := range strings.Lines(operator.Output()) {
		if strings.Contains(line, "the object has been modified") {
			c.lines++
		}
	}
	if proxy == nil {
		// These are all the operator's, because no other writer in a scene names a resourceVersion.
		metrics, err := cluster.Metrics(ctx)
		for _, verb := range []string{"PUT", "PATCH", "APPLY", "DELETE"} {
			c.received += int(metrics.Sum("apiserver_request_total", "code=409", "verb="+verb))
		}
		return c, err
	}
	c.rescuedObjects = map[string]bool{}
	for _, entry := range proxy.Logs("rescued") {
		c.rescuedObjects[path.Base(entry.Field("object"))] = true
	}
	metrics, err := proxy.Metrics(ctx)
	for _, verb := range []string{"update", "patch", "delete"} {
		c.received += int(metrics.Sum("restatus_requests_total", "code=409", "verb="+verb))
	}
	c.earned = int(metrics.Sum("restatus_cache_waits_earned_total"))
	for _, sample := range metrics {
		c.addVerdicts(sample.Metric, int(sample.Value))
	}
	return c, err
}

func (c *conflicts) addVerdicts(labels model.Metric, count int) {
	var request model.LabelValue
	switch labels[model.MetricNameLabel] {
	case "restatus_conflicts_total":
		request = "status"
	case "restatus_update_conflicts_total":
		request = labels["verb"]
	default:
		return
	}
	if labels["outcome"] == "rescued" {
		c.rescued += count
	} else if count > 0 {
		c.returned[fmt.Sprintf("%s %s: %s (cause %s, needs %s)",
			labels["resource"], request, labels["reason"], labels["cause"], labels["needs"])] += count
	}
}
