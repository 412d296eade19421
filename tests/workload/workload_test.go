package workload_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"restatus.dev/tests/rig"
	"restatus.dev/tests/workload"
	"restatus.dev/tests/workload/trial"
)

func TestMain(m *testing.M) { rig.Main(m) }

var sharedLab = sync.OnceValues(func() (*trial.Lab, error) { return trial.Start(context.Background()) })

func lab(t *testing.T) *trial.Lab {
	t.Helper()
	lab, err := sharedLab()
	if err != nil {
		t.Fatal(err)
	}
	return lab
}

func run(t *testing.T, w workload.Workload, objects int, route trial.Route) trial.Result {
	t.Helper()
	result, err := lab(t).Run(t.Context(), w, objects, route)
	if err != nil {
		t.Fatal(err)
	}
	t.Logf("%s, route %+v: %d conflicts, %d errors in %d reconciles, %d wrong, %d lost", w.Name, route,
		result.Conflicts, result.Errors, result.Reconciles, len(result.Wrong), len(result.Lost))
	return result
}

// runIntact is run, and every object must end right.
func runIntact(t *testing.T, w workload.Workload, objects int, route trial.Route) trial.Result {
	t.Helper()
	result := run(t, w, objects, route)
	for _, line := range slices.Concat(result.Wrong, result.Lost) {
		t.Error(line)
	}
	return result
}

func wantMany(t *testing.T, direct trial.Result) {
	t.Helper()
	if direct.Conflicts < 15 || direct.Modified == 0 {
		t.Fatalf("the direct run has only %d conflicts and %d log lines about them, so it proves nothing", direct.Conflicts, direct.Modified)
	}
}

func wantNone(t *testing.T, result trial.Result) {
	t.Helper()
	if result.Conflicts+result.Errors+result.Modified > 0 {
		t.Errorf("the controller saw %d conflicts, had %d errors and logged %d of them. restatus logged:\n%s",
			result.Conflicts, result.Errors, result.Modified, result.ProxyLog)
	}
}

// wantFarFewer is lenient, since on a busy machine the informer can still be behind after the cache wait.
// `make figures` checks the exact goals.
func wantFarFewer(t *testing.T, result, direct trial.Result) {
	t.Helper()
	if result.Conflicts*5 > direct.Conflicts {
		t.Errorf("%d conflicts remain of %d. restatus logged:\n%s", result.Conflicts, direct.Conflicts, result.ProxyLog)
	}
}

func TestPolicyControllerSeesNoConflictsWithOtherWriters(t *testing.T) {
	direct := runIntact(t, workload.Policy, 50, trial.Direct)
	wantMany(t, direct)
	through := runIntact(t, workload.Policy, 50, trial.Through())
	wantFarFewer(t, through, direct)
	// On a busy machine the informer can still be behind after the cache wait. The controller then writes
	// its own condition again, and restatus returns that conflict.
	own := through.Proxy.Sum("restatus_conflicts_total", "outcome=returned", "cause=own_write")
	if through.Conflicts != int(own) {
		t.Errorf("only %g of %d conflicts were with the controller's own write. restatus logged:\n%s", own, through.Conflicts, through.ProxyLog)
	}
}

func TestReleaseControllerSeesFarFewerConflictsAndNoneUnderMerge(t *testing.T) {
	direct := runIntact(t, workload.Release, 100, trial.Direct)
	wantMany(t, direct)
	wantFarFewer(t, runIntact(t, workload.Release, 100, trial.Through()), direct)
	wantNone(t, runIntact(t, workload.Release, 100, trial.Through("--rule", "releases.demo.restatus.dev=merge")))
}

func TestControllerManagerConvergesFortyDeploymentsWithFarFewerConflicts(t *testing.T) {
	direct := runIntact(t, workload.Deployments, 40, trial.Direct)
	wantMany(t, direct)
	wantFarFewer(t, runIntact(t, workload.Deployments, 40, trial.Through()), direct)
}

func TestTwoStatusWritesAndAFinalizerSeeFarFewerConflicts(t *testing.T) {
	direct := runIntact(t, workload.Finalizer, 30, trial.Direct)
	wantMany(t, direct)
	through := runIntact(t, workload.Finalizer, 30, trial.Through())
	wantFarFewer(t, through, direct)
	wantRescuedUpdates(t, through, "releases")
}

func TestParentControllerSeesFarFewerConflictsWhenUpdatesAreRescued(t *testing.T) {
	direct := runIntact(t, workload.Site, 30, trial.Direct)
	wantMany(t, direct)
	through := runIntact(t, workload.Site, 30, trial.Through("--rescue", "status,updates"))
	wantFarFewer(t, through, direct)
	wantRescuedUpdates(t, through, "sites")
	wantRescuedUpdates(t, through, "deployments")
}

func wantRescuedUpdates(t *testing.T, result trial.Result, resource string) {
	t.Helper()
	if result.Proxy.Sum("restatus_update_conflicts_total", "resource="+resource, "outcome=rescued") == 0 {
		t.Errorf("no whole-object update of %s was rescued. restatus logged:\n%s", resource, result.ProxyLog)
	}
}

func TestStampingTheGenerationFromAResponseStrandsObjectsOnlyBehindAPlainRetry(t *testing.T) {
	if retried := tryHabit(t, workload.StampGeneration); len(retried.Wrong) == 0 {
		t.Error("behind a plain retry no object is stuck on an old spec, so the test proves nothing")
	}
}

func TestCopyingOnlyTheResourceVersionUndoesEditsOnlyBehindAPlainRetry(t *testing.T) {
	if retried := tryHabit(t, workload.CopyVersion); len(retried.Lost) == 0 {
		t.Error("behind a plain retry no edit is undone, so the test proves nothing")
	}
}

// tryHabit checks that a habit is harmless both without a proxy and behind restatus. It returns the result
// behind a plain retry.
func tryHabit(t *testing.T, w workload.Workload) trial.Result {
	t.Helper()
	const objects = 40
	runIntact(t, w, objects, trial.Direct)
	through := runIntact(t, w, objects, trial.Through())
	if through.Proxy.Sum("restatus_conflicts_total", "outcome=rescued") == 0 {
		t.Error("nothing was rescued, so the habit never met a rescued answer")
	}
	// The fault needs an edit to land during a reconcile, which a busy machine makes rarer, so it gets a few batches.
	kubeconfig := startPlainRetry(t, lab(t).Admin())
	for range 5 {
		retried, err := lab(t).RunWith(t.Context(), w, objects, kubeconfig)
		if err != nil {
			t.Fatal(err)
		}
		t.Logf("%s, behind a plain retry: %d wrong, %d lost", w.Name, len(retried.Wrong), len(retried.Lost))
		if len(retried.Wrong)+len(retried.Lost) > 0 {
			return retried
		}
	}
	return trial.Result{}
}

func TestInformersFillFromWatchListsAndTheCacheWaitFollowsThem(t *testing.T) {
	// The controller has a Policy informer too, and nobody else touches Policies during a Release trial.
	served := func() (watchLists, lists float64) {
		metrics, err := lab(t).Metrics(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		return metrics.Sum("apiserver_watch_list_duration_seconds_count", "resource=releases"),
			metrics.Sum("apiserver_request_total", "resource=policies", "verb=LIST")
	}
	watchListsBefore, listsBefore := served()
	result := runIntact(t, workload.Release, 10, trial.Through())
	err := rig.Until(t.Context(), func(context.Context) error {
		if watchLists, lists := served(); watchLists == watchListsBefore || lists != listsBefore {
			return fmt.Errorf("the server served %g watch-lists and %g LISTs", watchLists-watchListsBefore, lists-listsBefore)
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
	if result.Proxy.Sum("restatus_cache_wait_seconds_count") == 0 {
		t.Error("no write waited for the informer's watch")
	}
}
