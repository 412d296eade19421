package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/rig"
)

const (
	argoAPI    = "argoproj.io/v1alpha1"
	argoModule = "github.com/argoproj/argo-rollouts"
	nextImage  = "example.com/app:new"
	// stallsAfter is past the second echo. A Rollout that has stalled waits for a resync, 15 minutes later.
	stallsAfter = 8 * time.Second
)

// argoRollouts stores each answer in its informer.
var argoRollouts = operator{
	name: "argo-rollouts",
	prepare: source{
		folder: "argo-rollouts", main: argoModule + "/cmd/rollouts-controller", module: argoModule, crds: "manifests/crds/*-crd.yaml",
	}.build,
	// Its own rate limit would space its writes out, so that they seldom met an edit.
	args:        []string{"--leader-elect=false", "--metricsPort=0", "--healthzPort=0", "--qps=1000", "--burst=1000"},
	ready:       regexp.MustCompile(`Started rollout workers`),
	settings:    []setting{rescuing("--rescue", "status,updates")},
	harmsItself: true,
	setUp:       setUpArgo,
	stories:     []story{{"rollout", playRollout}},
	objects:     100,
}

func setUpArgo(ctx context.Context, s *scene) error {
	return errors.Join(
		observe(ctx, s, custom(argoAPI, "Rollout"), nil),
		observe(ctx, s, &appsv1.ReplicaSet{}, func(set *appsv1.ReplicaSet) {
			if set.Spec.Template.Spec.Containers[0].Image != nextImage {
				s.count("first revisions", set.Labels[storyLabel], set.UID)
			}
		}),
	)
}

// playRollout replaces a Rollout with its stored spec and no annotations, as `kubectl replace` from a manifest does.
// Argo then updates it to put its revision back, and within 30 ms the image changes.
func playRollout(ctx context.Context, u *user) error {
	rollout := custom(argoAPI, "Rollout")
	err := u.create(ctx, rollout, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: %[1]s}
spec:
  replicas: 1
  selector: {matchLabels: {%[2]s: %[1]s}}
  template: %[3]s
  strategy: {canary: {}}`, u.name, storyLabel, podTemplate(u.name, "Always")))
	if err != nil {
		return err
	}
	if err := u.await(ctx, rollout, "at its first revision", func() bool { return status(rollout, "stableRS") != "" }); err != nil {
		return err
	}
	time.Sleep(300 * time.Millisecond)
	// A patch has the effect of that replace, and names no resourceVersion, so every 409 of the run is Argo's.
	if err := u.client.Patch(ctx, rollout, mergePatch(`{"metadata": {"annotations": null}}`)); err != nil {
		return err
	}
	time.Sleep(time.Duration(u.random.Int64N(int64(30 * time.Millisecond))))
	image := fmt.Appendf(nil, `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": %q}]`, nextImage)
	if err := u.client.Patch(ctx, rollout, client.RawPatch(types.JSONPatchType, image)); err != nil {
		return err
	}

	waiting, cancel := context.WithTimeout(ctx, stallsAfter)
	defer cancel()
	err = rig.Until(waiting, func(ctx context.Context) error {
		var sets appsv1.ReplicaSetList
		if err := u.cache.List(ctx, &sets, client.MatchingLabels{storyLabel: u.name}); err != nil || len(sets.Items) > 1 {
			return err
		}
		return errors.New("the new image has no ReplicaSet")
	})
	if err != nil {
		u.count(stall, u.name)
	}
	return ctx.Err()
}
