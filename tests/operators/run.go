package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"restatus.dev/tests/rig"
)

// result is what came of one run.
type result struct {
	setting
	conflicts
	effects effects
}

// run plays an operator's workload once. Each run has a control plane of its own, because the
// operators watch every namespace and would find the objects of the run before.
func run(ctx context.Context, o operator, p program, s setting, opts options) (r result, err error) {
	cluster, err := rig.StartCluster(ctx)
	if err != nil {
		return r, err
	}
	defer cluster.Stop()
	if err := installCRDs(ctx, cluster, p.crds); err != nil {
		return r, err
	}

	var proxy *rig.Proxy
	kubeconfig := cluster.Kubeconfig
	if s.proxied {
		// Only the debug log names each object that was rescued.
		proxyOptions := rig.ProxyOptions{Upstream: cluster.Admin(), Args: s.proxyArgs, Env: []string{"RESTATUS_LOG_LEVEL=debug"}}
		if proxy, err = rig.StartProxy(ctx, proxyOptions); err != nil {
			return r, err
		}
		defer proxy.Kill()
		kubeconfig = proxy.Kubeconfig
	}

	cmd := exec.Command(p.path, slices.Concat(p.args, []string{"--kubeconfig", kubeconfig}, o.args, s.operatorArgs)...)
	cmd.Env = rig.CleanEnv()
	process, err := rig.Start(cmd)
	if err != nil {
		return r, err
	}
	defer process.Kill()
	if opts.logs != "" {
		defer func() { err = errors.Join(err, keepEvidence(ctx, opts.logs, o.name+" "+s.name, process, proxy)) }()
	}
	err = process.Until(ctx, func(context.Context) error {
		if !o.ready.MatchString(process.Output()) {
			return fmt.Errorf("nothing in the log matches %q", o.ready)
		}
		return nil
	})
	if err != nil {
		return r, err
	}

	r.setting = s
	if r.effects, err = playScene(ctx, cluster, o, opts); err != nil {
		return r, err
	}
	r.conflicts, err = countConflicts(ctx, process, cluster, proxy)
	return r, err
}

func installCRDs(ctx context.Context, cluster *rig.Cluster, files []string) error {
	for _, file := range files {
		manifest, err := os.ReadFile(file)
		if err == nil {
			err = cluster.CreateCRD(ctx, manifest)
		}
		if err != nil {
			return fmt.Errorf("install %s: %w", file, err)
		}
	}
	return nil
}
