package main

import (
	"fmt"
	"maps"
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

// differences has a line for each count that is not as in the direct run.
func (e effects) differences(direct effects) []string {
	either := effects{}
	maps.Copy(either, e)
	maps.Copy(either, direct)
	var lines []string
	for key := range either {
		if e[key] != direct[key] {
			lines = append(lines, fmt.Sprintf("%s: %d %s, and %d direct", key.object, e[key], key.what, direct[key]))
		}
	}
	slices.Sort(lines)
	return lines
}
