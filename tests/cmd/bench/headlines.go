package main

import (
	"fmt"
	"math"
	"slices"
)

// headlines are the figures that the page shows first, each beside the column that it is judged by.
var headlines = []struct {
	title   string
	row     *row
	figure  int
	against *program
}{
	{"A status write of a controller with a backlog", backlogRows[0], 0, noProxy},
	{"From a conflict to its 200", rescueRow, 0, noProxy},
	{"Latency added to a GET", getRow, 1, nginx},
	{"CPU for a status PUT", putRow, 0, nginx},
	{"Memory when idle", startRow, 1, nginx},
}

// headlineTable leaves out a figure whose row or peer was not run.
func headlineTable(results []*result) string {
	lines := [][]string{{"Figure", "restatus", "Compared with", "Ratio"}}
	for _, h := range headlines {
		at := slices.IndexFunc(results, func(r *result) bool { return r.name == h.row.name })
		if at < 0 {
			continue
		}
		r, f := results[at], h.row.figures[h.figure]
		own, other := r.spread(f, restatus.name).median, r.spread(f, h.against.name).median
		if !math.IsNaN(other) {
			lines = append(lines, []string{h.title, number(own) + " " + f.unit,
				fmt.Sprintf("%s: %s %s", h.against.name, number(other), f.unit), fmt.Sprintf("%.2f", own/other)})
		}
	}
	return markdown(lines)
}
