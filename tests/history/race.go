package history

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"restatus.dev/tests/rig"
)

const group, kind, plural = "history.restatus.dev", "Tally", "tallys"

// callers has the User-Agent of each writer that goes through restatus. Two are loops of one controller.
var callers = []string{"alpha", "beta", "gamma", "gamma", stripper, fabric8}

const (
	// stripper has a cache that drops managedFields, so its fresh copies often cannot be told from its old ones.
	stripper = "stripper"
	// fabric8 gets a true answer whatever has changed.
	fabric8 = "fabric8-kubernetes-client/7.3.1"
)

// CRD defines the kind that Race writes.
var CRD = rig.OpenCRD(group, kind)

// Options describes a race.
type Options struct {
	// Seed fixes the writers' choices. How they interleave is up to the machine.
	Seed uint64
	// Writes is how many writes must be acknowledged.
	Writes int64
	// NoProxy sends every writer to the API server itself. The options below then have no effect.
	NoProxy bool
	// Args has restatus's flags.
	Args []string
	// KillEvery is the mean number of writes through restatus between two kills. Some habits add more kills.
	KillEvery int
	// StandIn, if set, goes between the writers and restatus.
	StandIn transport.WrapperFunc
}

// race is what the writers of one run share.
type race struct {
	Options
	recorder                   *recorder
	clock, acknowledged, kills atomic.Int64
	// victim is nil if there is no proxy.
	victim *victim
	// fail ends the race without a result.
	fail context.CancelCauseFunc
}

func (r *race) over() bool { return r.acknowledged.Load() >= r.Writes }

// Race lets the writers run until enough writes are acknowledged, and checks the history.
func Race(ctx context.Context, cluster *rig.Cluster, options Options) (Violations, Counts, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	r := &race{Options: options, recorder: newRecorder(fail), fail: fail}

	namespace, err := cluster.Client.CoreV1().Namespaces().Create(ctx,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "history-"}}, metav1.CreateOptions{})
	if err != nil {
		return nil, nil, err
	}
	direct := cluster.Admin()
	direct.Wrap(r.recorder.wrap)
	proxied := direct
	if !options.NoProxy {
		if r.victim, err = startVictim(ctx, cluster, r.recorder, options.Args); err != nil {
			return nil, nil, err
		}
		defer r.victim.stop()
		proxied = r.victim.proxy.Config()
		proxied.Wrap(options.StandIn)
	}

	attempts := r.runWriters(ctx, namespace.Name, proxied, direct)
	if err := context.Cause(ctx); err != nil {
		return nil, nil, err
	}
	h := history{attempts, r.recorder.commits()}
	found, accepted := h.check()
	counts := h.count(r.kills.Load())
	maps.Copy(counts, accepted)
	return found, counts, nil
}

func (r *race) runWriters(ctx context.Context, namespace string, proxied, direct *rest.Config) []*attempt {
	var writers []*writer
	newWriter := func(name, caller string, config *rest.Config) *writer {
		api, err := newClient(config, namespace, caller)
		if err != nil {
			r.fail(err)
		}
		w := &writer{
			name: name, api: api, race: r, ctx: ctx, random: rand.New(rand.NewPCG(r.Seed, uint64(len(writers)))),
			held: map[int]*workingCopy{}, oldest: map[int]*workingCopy{}, last: map[int]*write{},
		}
		writers = append(writers, w)
		return w
	}
	var writing, watching sync.WaitGroup
	for i, caller := range callers {
		w := newWriter(fmt.Sprint("loop-", i), caller, proxied)
		// The rivals share a name, since each further field manager makes every write slower.
		w.rival = newWriter("rival", "direct", direct)
		writing.Go(w.run)
	}
	informer, stop := context.WithCancel(ctx)
	watching.Go(func() { writers[0].api.watch(informer) })
	writing.Wait()
	stop()
	watching.Wait()

	var attempts []*attempt
	for _, w := range writers {
		attempts = append(attempts, w.attempts...)
	}
	return attempts
}
