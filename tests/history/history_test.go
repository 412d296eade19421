package history

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"restatus.dev/tests/rig"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the writers' choices")
	shown = flag.Int("shown", 3, "how many violations of each class to show")
)

// maxRounds limits how many races are run while waiting for a rare event. One or two are nearly always enough.
const maxRounds = 20

func TestMain(m *testing.M) { rig.Main(m) }

var sharedCluster = sync.OnceValues(func() (*rig.Cluster, error) {
	// The API server's CPU time limits the writes in a race, so make it collect garbage less often.
	if err := os.Setenv("GOGC", "400"); err != nil {
		return nil, err
	}
	cluster, err := rig.StartCluster(context.Background(), "--enable-priority-and-fairness=false")
	if err != nil {
		return nil, err
	}
	return cluster, cluster.CreateCRD(context.Background(), CRD)
})

// run runs one race, and logs what happened in it.
func run(t *testing.T, options Options) (Violations, Counts) {
	t.Helper()
	cluster, err := sharedCluster()
	if err != nil {
		t.Fatal(err)
	}
	found, counts, err := Race(t.Context(), cluster, options)
	if err != nil {
		t.Fatal(err)
	}
	var summary []string
	for _, event := range slices.Sorted(maps.Keys(counts)) {
		summary = append(summary, fmt.Sprint(counts[event], " ", event))
	}
	t.Log(strings.Join(summary, ", "))
	for _, class := range slices.Sorted(maps.Keys(found)) {
		t.Logf("%d times, %s", len(found[class]), class)
	}
	return found, counts
}

func wantClean(t *testing.T, found Violations) {
	t.Helper()
	for _, class := range slices.Sorted(maps.Keys(found)) {
		t.Errorf("%s:\n%s", class, strings.Join(found[class][:min(len(found[class]), *shown)], "\n"))
	}
}

// setting is a way to run restatus that must lose nothing.
type setting struct {
	strategy  string
	allScopes bool
}

var settings = []setting{{"strict", false}, {"strict", true}, {"safe", false}, {"safe", true}, {"disjoint", false}, {"disjoint", true}}

func (s setting) String() string {
	if s.allScopes {
		return s.strategy + "/all-scopes"
	}
	return s.strategy + "/default-scope"
}

func (s setting) args() []string {
	if s.allScopes {
		return []string{"--strategy", s.strategy, "--rescue", "status,updates,patches"}
	}
	return []string{"--strategy", s.strategy}
}

// optional has the rescues that only --rescue turns on.
var optional = []Event{Rescue(Update), Rescue(Patch), Rescue(StatusPatch)}

// required lists the events that must happen under this setting for the test to prove anything.
func (s setting) required() []Event {
	events := []Event{Kill, DoubtStored, Removal, TrueAnswer, UnseenChange, Rescue(StatusUpdate)}
	if s.allScopes {
		events = append(events, optional...)
	}
	// strict gives no hidden answer, so a write from its answer seldom conflicts.
	if s.strategy != "strict" {
		events = append(events, HiddenAnswer, FollowUp(StatusUpdate), FollowUp(Update))
		if s.allScopes {
			events = append(events, FollowUpTo(StatusPatch), FollowUpTo(Update), FollowUpTo(Patch))
		}
	}
	return events
}

// wantNothingLost runs a race under each setting, and repeats it until every required event has happened.
func wantNothingLost(t *testing.T, writes int64, killEvery int) {
	for _, s := range settings {
		t.Run(s.String(), func(t *testing.T) {
			missing := s.required()
			for round := uint64(0); len(missing) > 0 && round < maxRounds && !t.Failed(); round++ {
				found, counts := run(t, Options{Seed: *seed + round, Writes: writes, KillEvery: killEvery, Args: s.args()})
				wantClean(t, found)
				for _, event := range optional {
					if !s.allScopes && counts[event] > 0 {
						t.Errorf("%d %s, without --rescue", counts[event], event)
					}
				}
				missing = slices.DeleteFunc(missing, func(event Event) bool { return counts[event] > 0 })
			}
			if len(missing) > 0 && !t.Failed() {
				t.Errorf("the runs had no %q, so they prove too little", missing)
			}
		})
	}
}

// wantCaught races until the checker has found each class of violation.
func wantCaught(t *testing.T, options Options, classes ...Class) {
	t.Helper()
	options.Writes, options.KillEvery = 300, 300
	for round := range uint64(maxRounds) {
		options.Seed = *seed + round
		found, _ := run(t, options)
		if classes = slices.DeleteFunc(classes, func(class Class) bool { return len(found[class]) > 0 }); len(classes) == 0 {
			return
		}
	}
	t.Errorf("the checker never found that %q", classes)
}

func TestTheWritersLoseNothingWithNoProxy(t *testing.T) {
	found, _ := run(t, Options{Seed: *seed, Writes: 400, NoProxy: true})
	wantClean(t, found)
}

func TestNoWriteIsLost(t *testing.T) { wantNothingLost(t, 400, 200) }

func TestTheCheckerCatchesOverwriteLosingIncrementsLocksAndEdits(t *testing.T) {
	wantCaught(t, Options{Args: []string{"--strategy", "overwrite"}}, Counter, Lock, Edit)
}
