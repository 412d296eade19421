package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"restatus.dev/tests/rig"
	"restatus.dev/tests/workload"
	"restatus.dev/tests/workload/trial"
)

var churnRows = []*row{churnRow(workload.Release), churnRow(workload.Policy)}

func churnRow(w workload.Workload) *row {
	return &row{
		name: "churn-" + w.Kind, title: "The demo's " + w.Name + " churn", table: peersTable, alone: true, fresh: true,
		figures: []figure{
			{title: "from a change to the right status, p99", unit: "ms", goal: belowDirect,
				value: func(own, _ *sample) float64 { return millis(percentile(own.latencies, 99)) }},
			{title: "reconciles", value: noted("reconciles"), goal: belowDirect},
		},
		prepare: func(_ context.Context, b *bench, _ contender) (turn, error) {
			// For up to five seconds after a CRD is established, the server delays each create by two.
			time.Sleep(time.Until(b.opened.Add(5 * time.Second)))
			return func(ctx context.Context, p *peer, s *sample) error { return churn(ctx, b.lab, w, p, s) }, nil
		},
	}
}

func churn(ctx context.Context, lab *trial.Lab, w workload.Workload, p *peer, s *sample) error {
	kubeconfig, err := rig.KubeconfigFile(p.config)
	if err != nil {
		return err
	}
	objects := amount(100)
	return s.meter(p, float64(objects), func() error {
		result, err := lab.RunWith(ctx, w, objects, kubeconfig)
		if err != nil {
			return err
		}
		if damage := slices.Concat(result.Wrong, result.Lost); len(damage) > 0 {
			return fmt.Errorf("objects ended wrong: %q", damage)
		}
		s.latencies = result.Delays
		s.set("reconciles", float64(result.Reconciles))
		return nil
	})
}
