package history

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"restatus.dev/tests/rig"
)

const (
	group, kind, plural = "history.restatus.dev", "Tally", "tallys"

	proxiedWriters = 4
	directWriters  = 2
	// endMarker is the object whose creation tells the watches that they have seen everything.
	endMarker = "end"
)

// CRD defines the kind that Race writes.
var CRD = rig.OpenCRD(group, kind)

// Race lets the writers run until so many writes are acknowledged, and checks the history.
// The seed fixes each writer's choices. How they interleave is up to the machine.
func Race(ctx context.Context, cluster *rig.Cluster, proxied *rest.Config, seed uint64, acknowledged int) (Violations, error) {
	namespace, err := cluster.Client.CoreV1().Namespaces().Create(ctx,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "history-"}}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	writers := make([]*writer, directWriters+proxiedWriters)
	for i := range writers {
		name, config := fmt.Sprint("direct-", i), cluster.Admin()
		if i >= directWriters {
			name, config = fmt.Sprint("proxied-", i), rest.CopyConfig(proxied)
		}
		config.UserAgent = name
		client, err := kubernetes.NewForConfig(config)
		if err != nil {
			return nil, err
		}
		writers[i] = &writer{
			name: name, api: client.RESTClient(), collection: "/apis/" + group + "/v1/namespaces/" + namespace.Name + "/" + plural,
			random: rand.New(rand.NewPCG(seed, uint64(i))), copies: map[string][]byte{},
		}
	}

	var versions []version
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error {
		return follow(ctx, cluster.Admin(), namespace, func(v version) { versions = append(versions, v) })
	})
	// A watch through the proxy brings the cache wait into play, as a controller's informer would.
	all.Go(func() error { return follow(ctx, proxied, namespace, func(version) {}) })
	all.Go(func() error { return runWriters(ctx, writers, acknowledged) })
	if err := all.Wait(); err != nil {
		return nil, err
	}
	var writes []write
	for _, w := range writers {
		writes = append(writes, w.writes...)
	}
	return check(versions, writes), nil
}

func runWriters(ctx context.Context, writers []*writer, acknowledged int) error {
	for i := range mixes {
		if err := writers[0].create(ctx, objectName(i)); err != nil {
			return err
		}
	}
	var count atomic.Int64
	running, writing := errgroup.WithContext(ctx)
	for _, w := range writers {
		running.Go(func() error {
			for count.Load() < int64(acknowledged) {
				written, err := w.step(writing)
				if err != nil {
					return err
				}
				if written {
					count.Add(1)
				}
			}
			return nil
		})
	}
	if err := running.Wait(); err != nil {
		return err
	}
	return writers[0].create(ctx, endMarker)
}

// follow reports every version stored in a namespace since it was made, up to the end marker.
func follow(ctx context.Context, config *rest.Config, namespace *corev1.Namespace, report func(version)) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	tallies := client.Resource(schema.GroupVersionResource{Group: group, Version: "v1", Resource: plural}).Namespace(namespace.Name)
	events, err := watchtools.NewRetryWatcherWithContext(ctx, namespace.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: tallies.Watch})
	if err != nil {
		return err
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		content, ok := event.Object.(*unstructured.Unstructured)
		if !ok {
			return fmt.Errorf("the watch failed: %v", event.Object)
		}
		var stored object
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(content.Object, &stored); err != nil {
			return err
		}
		if stored.Name == endMarker {
			return nil
		}
		if event.Type != watch.Deleted {
			report(version{stored.version(), event.Type == watch.Added, stored.fields()})
		}
	}
	return fmt.Errorf("the watch ended early: %w", context.Cause(ctx))
}
