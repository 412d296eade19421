package workload

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/workload/api"
)

var (
	// Release has a pipeline annotate each Release while the controller deploys it.
	Release = Workload{Name: "Release", Kind: "release", newList: newReleaseList, play: playPipeline, observed: releaseObserved}

	// StampGeneration has a user upgrade each Release while a controller with that habit deploys it.
	StampGeneration = Workload{
		Name: "stamp-generation", Kind: "release", Habit: "stamp-generation",
		newList: newReleaseList, play: playUpgrade, observed: releaseObserved,
	}

	// CopyVersion is the same for the other habit, whose last step is an annotation.
	CopyVersion = Workload{
		Name: "copy-version", Kind: "release", Habit: "copy-version",
		newList: newReleaseList, play: playUpgrade,
		observed: func(object client.Object) int64 {
			if release := object.(*api.Release); release.Annotations[api.RecordedVersion] != release.Spec.Version {
				return 0
			}
			return releaseObserved(object)
		},
	}
)

var pipelineSteps = []string{"pipeline.example.com/built", "pipeline.example.com/tested", "pipeline.example.com/signed"}

var upgrade = client.RawPatch(types.MergePatchType, []byte(`{"spec":{"version":"2.0"}}`))

func newReleaseList() client.ObjectList { return &api.ReleaseList{} }

func releaseObserved(object client.Object) int64 {
	return object.(*api.Release).Status.ObservedGeneration
}

func playPipeline(ctx context.Context, a *actor) (check, error) {
	release := &api.Release{ObjectMeta: a.identity, Spec: api.ReleaseSpec{Version: "1.0"}}
	if err := a.create(ctx, release); err != nil {
		return nil, err
	}
	return checkRelease("1.0", pipelineSteps), runPipeline(ctx, a, release, 30*time.Millisecond)
}

func runPipeline(ctx context.Context, a *actor, release *api.Release, longestPause time.Duration) error {
	for _, step := range pipelineSteps {
		a.pause(longestPause)
		patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, step)
		if err := a.Patch(ctx, release, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return err
		}
	}
	return nil
}

func playUpgrade(ctx context.Context, a *actor) (check, error) {
	release := &api.Release{ObjectMeta: a.identity, Spec: api.ReleaseSpec{Version: "1.0"}}
	if err := a.create(ctx, release); err != nil {
		return nil, err
	}
	a.pause(40 * time.Millisecond)
	err := a.editSpec(ctx, release, upgrade)
	a.pause(100 * time.Millisecond)
	return checkRelease("2.0", nil), err
}

func checkRelease(version string, annotations []string) check {
	return func(object client.Object) (wrong, lost string) {
		release := object.(*api.Release)
		status := release.Status
		if status.Message != release.Spec.Deployed() || status.LastTransitionTime.IsZero() ||
			!meta.IsStatusConditionTrue(status.Conditions, "Ready") {
			wrong = fmt.Sprintf("the spec has version %s, and the status is %+v", release.Spec.Version, status)
		}
		if release.Spec.Version != version {
			lost = "the upgrade to " + version + " was undone"
		}
		for _, key := range annotations {
			if release.Annotations[key] == "" {
				lost = "the annotation " + key + " is gone"
			}
		}
		return wrong, lost
	}
}
