package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"

	"restatus.dev/tests/rig"
)

var punctuation = regexp.MustCompile(`\W+`)

// keepEvidence saves what explains a run's conflicts, in a new folder so that a repeated run
// does not replace it. The proxy is nil in a direct run.
func keepEvidence(ctx context.Context, root, run string, operator *rig.Process, proxy *rig.Proxy) error {
	if err := os.MkdirAll(root, 0o755); err != nil {
		return err
	}
	name := punctuation.ReplaceAllString(run, "-")
	folder, err := os.MkdirTemp(root, name[:min(len(name), 150)]+".")
	if err != nil {
		return err
	}
	files := map[string]string{"operator.log": operator.Output()}
	if proxy != nil {
		var metricsErr, conflictsErr error
		files["restatus.log"] = proxy.Output()
		files["metrics.txt"], metricsErr = rig.Get(ctx, proxy.AdminURL+"/metrics")
		files["conflicts.json"], conflictsErr = rig.Get(ctx, proxy.AdminURL+"/conflicts")
		err = errors.Join(metricsErr, conflictsErr)
	}
	for name, content := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644))
	}
	return err
}
