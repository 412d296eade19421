package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// runLabel keeps apart the objects of several runs in one namespace.
	runLabel = "demo.restatus.dev/run"
	// atOnce is how many objects are being edited at any moment. It is below the controller's
	// worker count, so that edits meet a reconcile and not a queue.
	atOnce = 4
)

// Workload is what everyone but the controller does to one kind of object, and what must come of it.
type Workload struct {
	Name string
	// Kind is the kind in lower case, which is also the controller's name in its metrics.
	Kind string
	// Habit is the controller's --habit that this workload is meant for.
	Habit string

	newList func() client.ObjectList
	// play creates one object and makes every outside edit to it.
	play func(context.Context, *actor) (check, error)
	// observed is the generation that the controller claims to have finished with.
	observed func(client.Object) int64
	// alongside, if set, starts a party that acts in the namespace until the context ends.
	alongside func(context.Context, client.WithWatch, string) error
}

// check says what is wrong with an object's status, and which acknowledged edit it lacks. Both are empty if all is well.
type check func(client.Object) (wrong, lost string)

// Outcome is the end state of a run.
type Outcome struct {
	// Wrong and Lost have a line for each object with a wrong status, or without an acknowledged edit.
	Wrong, Lost []string
	// Delays has, for each create and spec edit, the time until a status covered it.
	Delays []time.Duration
}

// Churn plays the workload on new objects in a namespace that exists, waits for the controller
// to finish with them, and checks them. The client should lead straight to the API server.
func (w Workload) Churn(ctx context.Context, c client.WithWatch, namespace string, objects int) (Outcome, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if w.alongside != nil {
		if err := w.alongside(ctx, c, namespace); err != nil {
			return Outcome{}, err
		}
	}
	run := utilrand.String(5)
	scope := []client.ListOption{client.InNamespace(namespace), client.MatchingLabels{runLabel: run}}
	clock, err := startStopwatch(ctx, c, w, scope)
	if err != nil {
		return Outcome{}, err
	}

	checks := make([]check, objects)
	name := func(i int) string { return fmt.Sprintf("%s-%s-%d", w.Kind, run, i) }
	group, playing := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i := range objects {
		group.Go(func() (err error) {
			identity := metav1.ObjectMeta{Namespace: namespace, Name: name(i), Labels: map[string]string{runLabel: run}}
			checks[i], err = w.play(playing, &actor{c, identity, rand.New(rand.NewPCG(1, uint64(i))), clock})
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return Outcome{}, fmt.Errorf("%s churn: %w", w.Name, err)
	}

	final, err := w.settle(ctx, c, scope)
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Delays: clock.delays()}
	for i, check := range checks {
		wrong, lost := "", "the object is gone"
		if object := final[name(i)]; object != nil {
			wrong, lost = check(object)
			if !w.finished(object) {
				wrong = fmt.Sprintf("status is at generation %d of %d", w.observed(object), object.GetGeneration())
			}
		}
		if wrong != "" {
			outcome.Wrong = append(outcome.Wrong, name(i)+": "+wrong)
		}
		if lost != "" {
			outcome.Lost = append(outcome.Lost, name(i)+": "+lost)
		}
	}
	return outcome, nil
}

// actor edits one object. Its pauses are seeded, so each run offers the controller the same traffic.
type actor struct {
	client.WithWatch
	identity metav1.ObjectMeta
	random   *rand.Rand
	clock    *stopwatch
}

// another returns an actor for a second party on the same object, since two goroutines cannot share random numbers.
func (a *actor) another() *actor {
	return &actor{a.WithWatch, a.identity, rand.New(rand.NewPCG(2, a.random.Uint64())), a.clock}
}

func (a *actor) pause(atMost time.Duration) {
	time.Sleep(time.Duration(a.random.Int64N(int64(atMost))))
}

func (a *actor) create(ctx context.Context, object client.Object) error {
	return a.clock.time(object, func() error { return a.Create(ctx, object) })
}

func (a *actor) editSpec(ctx context.Context, object client.Object, patch client.Patch) error {
	return a.clock.time(object, func() error { return a.Patch(ctx, object, patch) })
}
