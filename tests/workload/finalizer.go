package workload

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/workload/api"
)

var (
	// Finalizer has a pipeline annotate each Release, and a user upgrade it, while the controller writes
	// its status twice and then adds a finalizer. The edits come at the Release workload's pace. So the first
	// one nearly always meets a status write, and the finalizer's update then follows a rescue.
	Finalizer = finalizerWorkload("Finalizer", 30*time.Millisecond)

	// ScatteredFinalizer spreads the same edits over a longer time than a reconcile takes. Now and then the
	// first one lands just before the finalizer's update, which then conflicts without following a rescue.
	ScatteredFinalizer = finalizerWorkload("Finalizer, scattered edits", 150*time.Millisecond)
)

func finalizerWorkload(name string, longestPause time.Duration) Workload {
	return Workload{
		Name: name, Kind: "release", Habit: "in-stages", newList: newReleaseList,
		play: func(ctx context.Context, a *actor) (check, error) {
			return playPipelineAndUpgrade(ctx, a, longestPause)
		},
		observed: func(object client.Object) int64 {
			if !slices.Contains(object.GetFinalizers(), api.Finalizer) {
				return 0
			}
			return releaseObserved(object)
		},
	}
}

func playPipelineAndUpgrade(ctx context.Context, a *actor, longestPause time.Duration) (check, error) {
	release := &api.Release{ObjectMeta: a.identity, Spec: api.ReleaseSpec{Version: "1.0"}}
	if err := a.create(ctx, release); err != nil {
		return nil, err
	}
	if err := runPipeline(ctx, a, release, longestPause); err != nil {
		return nil, err
	}
	a.pause(longestPause)
	err := a.editSpec(ctx, release, upgrade)
	// Without this pause the actors would start objects faster than the controller's workers finish them.
	a.pause(200 * time.Millisecond)
	return checkRelease("2.0", pipelineSteps), err
}
