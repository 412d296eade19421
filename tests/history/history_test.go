package history

import (
	"context"
	"flag"
	"slices"
	"strings"
	"sync"
	"testing"

	"restatus.dev/tests/rig"
)

var seed = flag.Uint64("seed", 1, "the seed of the writers' choices")

func TestMain(m *testing.M) { rig.Main(m) }

var sharedCluster = sync.OnceValues(func() (*rig.Cluster, error) {
	cluster, err := rig.StartCluster(context.Background())
	if err != nil {
		return nil, err
	}
	return cluster, cluster.CreateCRD(context.Background(), CRD)
})

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// race runs the writers with a new proxy, and returns what the checker found and how many writes were rescued.
func race(t *testing.T, options rig.ProxyOptions, writes int) (Violations, float64) {
	t.Helper()
	cluster := must(sharedCluster())(t)
	options.Upstream = cluster.Admin()
	proxy := must(rig.StartProxy(t.Context(), options))(t)
	defer proxy.Kill()
	found := must(Race(t.Context(), cluster, proxy.Config(), *seed, writes))(t)
	metrics := must(proxy.Metrics(t.Context()))(t)
	rescued := metrics.Sum("restatus_conflicts_total", "outcome=rescued")
	t.Logf("%d writes acknowledged, %g rescued, %g conflicts returned, %g stale copies refused", writes, rescued,
		metrics.Sum("restatus_conflicts_total", "outcome=returned"), metrics.Sum("restatus_stale_writes_refused_total"))
	for class, lines := range found {
		t.Logf("%d times, %s", len(lines), class)
	}
	return found, rescued
}

func wantClean(t *testing.T, found Violations) {
	t.Helper()
	for class, lines := range found {
		t.Errorf("%s:\n%s", class, strings.Join(lines[:min(len(lines), 5)], "\n"))
	}
}

func wantNothingLost(t *testing.T, writesEach int) {
	for _, strategy := range []string{"strict", "safe"} {
		t.Run(strategy, func(t *testing.T) {
			found, rescued := race(t, rig.ProxyOptions{Args: []string{"--strategy", strategy}}, writesEach)
			wantClean(t, found)
			if rescued == 0 {
				t.Error("nothing was rescued, so the run proves nothing")
			}
		})
	}
}

// wantCaught races until the checker has found each class of violation. The first round nearly always does.
func wantCaught(t *testing.T, options rig.ProxyOptions, classes ...Class) {
	t.Helper()
	for range 10 {
		found, _ := race(t, options, 300)
		if classes = slices.DeleteFunc(classes, func(class Class) bool { return len(found[class]) > 0 }); len(classes) == 0 {
			return
		}
	}
	t.Errorf("the checker never found that %q", classes)
}

func TestTheWritersLoseNothingWithNoProxy(t *testing.T) {
	cluster := must(sharedCluster())(t)
	wantClean(t, must(Race(t.Context(), cluster, cluster.Admin(), *seed, 300))(t))
}

func TestNoWriteIsLostUnderStrictAndSafe(t *testing.T) { wantNothingLost(t, 800) }

func TestTheCheckerCatchesOverwriteLosingIncrementsLocksAndEdits(t *testing.T) {
	wantCaught(t, rig.ProxyOptions{Args: []string{"--strategy", "overwrite"}}, Counter, Lock, Edit)
}

func TestTheCheckerCatchesStaleCopiesGettingThroughWithoutTheGuards(t *testing.T) {
	wantCaught(t, rig.ProxyOptions{Unguarded: true}, Edit)
}

func TestTheCheckerCatchesAnswersThatDoNotMatchTheStore(t *testing.T) {
	created := version{versionID{"a", "1"}, true, fields{}}
	incremented := version{versionID{"a", "2"}, false, fields{counterField: "1"}}
	plusOne := write{"w", counterField, "", "1", created.id, incremented.id}
	wantClean(t, check([]version{created, incremented}, []write{plusOne}))

	fromPredecessor := plusOne
	fromPredecessor.read.uid = "deleted"
	for name, found := range map[string]Violations{
		"stored but refused":             check([]version{created, incremented}, nil),
		"acknowledged but not stored":    check([]version{created}, []write{plusOne}),
		"applied to a re-created object": check([]version{created, incremented}, []write{fromPredecessor}),
	} {
		if len(found[Answer]) != 1 {
			t.Errorf("a write that was %s gives %v", name, found)
		}
	}
}
