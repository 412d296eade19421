package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
)

// report prints one operator's results, of which the first is the direct run.
func report(w io.Writer, title string, results []result) error {
	direct := results[0]
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s\tLog lines\tShare\t409s\tRescued\tWaits earned\tSide effects\n", title)
	fmt.Fprintf(table, "%s\t%d\t\t%d\t\t\t%s\n", direct.name, direct.lines, direct.received, direct.effects)
	for _, r := range results[1:] {
		share, sideEffects := "-", "the same"
		if direct.lines > 0 {
			share = fmt.Sprintf("%.1f%%", 100*float64(r.lines)/float64(direct.lines))
		}
		if !maps.Equal(r.effects, direct.effects) {
			sideEffects = r.effects.String()
		}
		if r.mustRescue {
			harmed := map[string]bool{}
			for key := range r.effects {
				if key.isHarm() && r.rescuedObjects[key.object] {
					harmed[key.object] = true
				}
			}
			sideEffects += fmt.Sprintf("; %d of %d rescued objects harmed", len(harmed), len(r.rescuedObjects))
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%d\t%d\t%s\n", r.name, r.lines, share, r.received, r.rescued, r.earned, sideEffects)
	}
	for _, r := range results {
		if len(r.returned) > 0 {
			fmt.Fprintf(table, "\nReturned with %s:\n", r.name)
		}
		for _, why := range slices.Sorted(maps.Keys(r.returned)) {
			fmt.Fprintf(table, "%6d %s\n", r.returned[why], why)
		}
	}
	fmt.Fprintln(table)
	return table.Flush()
}
