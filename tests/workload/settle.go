package workload

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// patience is how long the objects may go without any change before the unfinished ones count as stuck.
const patience = 30 * time.Second

// settle returns the objects, by name, once they are finished and at rest, or stuck.
func (w Workload) settle(ctx context.Context, c client.Client, scope []client.ListOption) (map[string]client.Object, error) {
	var objects map[string]client.Object
	lastChange := time.Now()
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 10*patience, true, func(ctx context.Context) (bool, error) {
		list := w.newList()
		if err := c.List(ctx, list, scope...); err != nil {
			return false, err
		}
		previous, finished := objects, true
		objects = map[string]client.Object{}
		err := meta.EachListItem(list, func(item runtime.Object) error {
			object := item.(client.Object)
			objects[object.GetName()] = object
			finished = finished && w.finished(object)
			return nil
		})
		if !maps.EqualFunc(previous, objects, sameVersion) {
			lastChange = time.Now()
			return false, err
		}
		return finished || time.Since(lastChange) > patience, err
	})
	if err != nil {
		return nil, fmt.Errorf("wait for the %s objects to come to rest: %w", w.Name, err)
	}
	return objects, nil
}

func (w Workload) finished(object client.Object) bool {
	return w.observed(object) == object.GetGeneration()
}

func sameVersion(a, b client.Object) bool { return a.GetResourceVersion() == b.GetResourceVersion() }

// stopwatch times each change, from its sending until a watch shows a status that covers it.
type stopwatch struct {
	mutex   sync.Mutex
	changed map[generation]time.Time
	covered map[generation]time.Time
}

// generation identifies one metadata.generation of one object.
type generation struct {
	name   string
	number int64
}

func startStopwatch(ctx context.Context, c client.WithWatch, w Workload, scope []client.ListOption) (*stopwatch, error) {
	s := &stopwatch{changed: map[generation]time.Time{}, covered: map[generation]time.Time{}}
	return s, follow(ctx, c, w.newList(), scope, func(_ watch.EventType, object client.Object) {
		s.cover(generation{object.GetName(), w.observed(object)})
	})
}

// follow passes each event to handle, in the background, until the context ends.
func follow(ctx context.Context, c client.WithWatch, list client.ObjectList, scope []client.ListOption, handle func(watch.EventType, client.Object)) error {
	// Without a resourceVersion the server first waits for its watch cache to catch up with etcd, which may never
	// happen for an idle resource.
	fromCache := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	events, err := c.Watch(ctx, list, append([]client.ListOption{fromCache}, scope...)...)
	if err != nil {
		return fmt.Errorf("watch %T: %w", list, err)
	}
	context.AfterFunc(ctx, events.Stop)
	go func() {
		for event := range events.ResultChan() {
			if object, ok := event.Object.(client.Object); ok {
				handle(event.Type, object)
			}
		}
	}()
	return nil
}

// time runs a write that leaves the server's answer in object.
func (s *stopwatch) time(object client.Object, write func() error) error {
	sent := time.Now()
	if err := write(); err != nil {
		return err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.changed[generation{object.GetName(), object.GetGeneration()}] = sent
	return nil
}

func (s *stopwatch) cover(upTo generation) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for g := upTo; g.number > 0 && s.covered[g].IsZero(); g.number-- {
		s.covered[g] = time.Now()
	}
}

func (s *stopwatch) delays() []time.Duration {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var delays []time.Duration
	for g, sent := range s.changed {
		if seen, ok := s.covered[g]; ok {
			delays = append(delays, seen.Sub(sent))
		}
	}
	return delays
}
