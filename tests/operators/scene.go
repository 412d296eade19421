package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"restatus.dev/tests/rig"
	"restatus.dev/tests/workload"
)

const (
	namespace = "default"
	// quiet is how long nothing may change before the operator counts as finished. It is longer than
	// the delay of a retry after a conflict, and than the 3 seconds after which KubeRay looks again.
	quiet = 4 * time.Second
)

// scene is everyone but the operator: users, a kubelet, and an observer of side effects.
// They all go straight to the API server.
type scene struct {
	client client.Client
	// cache serves the reads, so that waiting puts no load on the API server.
	cache cache.Cache

	mutex      sync.Mutex
	effects    effects
	seen       map[occurrence]bool
	lastChange time.Time
	endStates  []func(context.Context) error
}

// occurrence identifies one side effect, so that it counts once however often a watch shows it.
type occurrence struct {
	effect
	id string
}

// playScene plays each of an operator's stories for a number of objects, waits until nothing
// changes any more, checks that every object ended right, and returns the side effects.
func playScene(ctx context.Context, cluster *rig.Cluster, o operator, opts options) (effects, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := openScene(ctx, cluster)
	if err != nil {
		return nil, err
	}
	if err := o.setUp(ctx, s); err != nil {
		return nil, err
	}

	group, playing := errgroup.WithContext(ctx)
	group.SetLimit(opts.atOnce)
	for i := range cmp.Or(opts.objects, o.objects) {
		for j, story := range o.stories {
			u := &user{s, fmt.Sprintf("%s-%d", story.kind, i), rand.New(rand.NewPCG(uint64(i), uint64(j))), opts.impatient}
			group.Go(func() error {
				if err := story.play(playing, u); err != nil {
					return fmt.Errorf("%s: %w", u.name, err)
				}
				return nil
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := rig.Until(ctx, s.atRest); err != nil {
		return nil, err
	}
	// A late write from a stale copy could have undone what a story already saw.
	for _, check := range s.endStates {
		err = errors.Join(err, check(ctx))
	}
	return s.takeEffects(), err
}

func openScene(ctx context.Context, cluster *rig.Cluster) (*scene, error) {
	c, err := workload.NewClient(cluster.Admin())
	if err != nil {
		return nil, err
	}
	informers, err := cache.New(cluster.Admin(), cache.Options{Scheme: c.Scheme(), Mapper: c.RESTMapper()})
	if err != nil {
		return nil, err
	}
	go informers.Start(ctx) // fails only if it was started before
	if !informers.WaitForCacheSync(ctx) {
		return nil, context.Cause(ctx)
	}
	return &scene{client: c, cache: informers, effects: effects{}, seen: map[occurrence]bool{}}, nil
}

// create creates the object of a YAML manifest, and leaves the server's answer in object.
func (s *scene) create(ctx context.Context, object client.Object, manifest string) error {
	if err := yaml.UnmarshalStrict([]byte(manifest), object); err != nil {
		return err
	}
	return client.NewNamespacedClient(s.client, namespace).Create(ctx, object)
}

// observe passes every version of every object of a kind to handle, until the context ends.
// The scene is not at rest while that kind changes.
func observe[T client.Object](ctx context.Context, s *scene, kind T, handle func(T)) error {
	informer, err := s.cache.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	changed := func(object any) {
		s.mutex.Lock()
		s.lastChange = time.Now()
		s.mutex.Unlock()
		if object, ok := object.(T); ok && handle != nil {
			handle(object)
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: changed, UpdateFunc: func(_, object any) { changed(object) }, DeleteFunc: changed,
	})
	return err
}

// count records a side effect for a story's object, once for each id.
func (s *scene) count(what, object string, id ...any) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if key := (occurrence{effect{what, object}, fmt.Sprintln(id...)}); !s.seen[key] {
		s.seen[key] = true
		s.effects[key.effect]++
	}
}

func (s *scene) atRest(context.Context) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if time.Since(s.lastChange) < quiet {
		return errors.New("the operator keeps changing objects")
	}
	return nil
}

func (s *scene) takeEffects() effects {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	taken := s.effects
	s.effects = effects{}
	return taken
}
