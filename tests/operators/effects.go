package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// effects counts what an operator did. It counts for each object separately, so that an extra pod
// for one object cannot hide a missing pod for another.
type effects map[effect]int

// effect is one thing that an operator does for one object.
type effect struct {
	what   string // such as "pods created"
	object string // the name of the story's object that it was done for
}

// These side effects are harm.
const (
	stall          = "stalls"
	staleReconcile = "stale reconciles"
	overwrittenID  = "IDs overwritten"
)

func (e effect) isHarm() bool {
	return e.what == stall || e.what == staleReconcile || e.what == overwrittenID
}

// fewest is the lowest count of one side effect that any object has.
func (e effects) fewest(what string) int {
	n := math.MaxInt
	for key, count := range e {
		if key.what == what {
			n = min(n, count)
		}
	}
	return n
}

// String gives the totals over all objects.
func (e effects) String() string {
	totals := map[string]int{}
	for key, count := range e {
		totals[key.what] += count
	}
	var parts []string
	for _, what := range slices.Sorted(maps.Keys(totals)) {
		parts = append(parts, fmt.Sprintf("%d %s", totals[what], what))
	}
	return strings.Join(parts, ", ")
}

// faults has a line for each harm, and for each other count that is not as in the direct run.
func (r result) faults(o operator, direct effects) []string {
	either := effects{}
	maps.Copy(either, r.effects)
	maps.Copy(either, direct)
	var lines []string
	for key := range either {
		isFault := r.effects[key] != direct[key]
		if key.isHarm() {
			isFault = r.effects[key] > 0 && (!o.harmsItself || r.rescuedObjects[key.object])
		} else if key.what == o.repeats && r.effects[key] == direct.fewest(key.what) {
			isFault = false
		}
		if isFault {
			lines = append(lines, fmt.Sprintf("%s: %d %s, and %d direct", key.object, r.effects[key], key.what, direct[key]))
		}
	}
	slices.Sort(lines)
	return lines
}
