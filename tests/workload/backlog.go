package workload

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"restatus.dev/tests/workload/api"
)

// CatchUp creates Releases in an empty namespace and then calls start, which must start their controller.
// It returns the time from that call until a watch has shown every Release up to date.
func CatchUp(ctx context.Context, c client.WithWatch, namespace string, objects int, start func() error) (time.Duration, error) {
	group, creating := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range objects {
		identity := metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("release-", i)}
		group.Go(func() error {
			return c.Create(creating, &api.Release{ObjectMeta: identity, Spec: api.ReleaseSpec{Version: "1.0"}})
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}

	ctx, cancel := context.WithTimeout(ctx, 10*patience)
	defer cancel()
	finished, done := map[string]bool{}, make(chan time.Time, 1)
	err := follow(ctx, c, Release.newList(), []client.ListOption{client.InNamespace(namespace)}, func(_ watch.EventType, object client.Object) {
		if name := object.GetName(); Release.finished(object) && !finished[name] {
			if finished[name] = true; len(finished) == objects {
				done <- time.Now()
			}
		}
	})
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if err := start(); err != nil {
		return 0, err
	}
	select {
	case at := <-done:
		return at.Sub(began), nil
	case <-ctx.Done():
		return 0, fmt.Errorf("wait for %d Releases to be up to date: %w", objects, ctx.Err())
	}
}
