// Command bench compares restatus with no proxy, nginx, HAProxy and kubectl proxy in front of one real
// API server, and measures how its cost and memory grow. docs/benchmark.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"restatus.dev/tests/rig"
	"restatus.dev/tests/workload/trial"
)

// allRows is in running order. The rows that swell the API server come last, so that they slow no other.
var allRows = slices.Concat(
	[]*row{startRow, getRow, parallelRow, putRow, cacheWaitRow, rescueRow, roundTripsRow, watchRow},
	churnRows, growthRows, backlogRows,
	// What a row stores slows the server for the later ones, so the heaviest come last.
	[]*row{largeWritesRow, smallValuesRow, stallRow, unreadRow, listRow, everythingRow, bigConflictsRow, slowListRow, soakRow, writtenRow},
)

var (
	rowNames  = flag.String("rows", "peers,growth,memory", "rows or whole tables to run:"+describeRows())
	peerNames = flag.String("peers", "nginx,haproxy,kubectl", "what to compare with, besides no proxy; may be empty, and may have pgo or the absolute path of another build of restatus")
	repeats   = flag.Int("repeats", 5, "repeats of each row in the peers and growth tables")
	short     = flag.Bool("short", false, "do a tenth of the work, to see that a row runs")
	noCap     = flag.Bool("no-cap", false, "run the memory rows without a cgroup, which takes root to make")
	check     = flag.Bool("check", false, "fail if a goal is missed")
	out       = flag.String("out", "target/bench", "the folder, from the top of the checkout, for benchmark.md and benchmark.svg")
)

func main() {
	flag.Parse()
	trial.Main(run)
}

func run(ctx context.Context) error {
	rows, rowsErr := chooseRows()
	peers, peersErr := choosePeers()
	if err := errors.Join(rowsErr, peersErr); err != nil {
		return err
	}
	if *repeats < 1 {
		return errors.New("-repeats must be at least 1")
	}
	done := trial.Step("Starting etcd and kube-apiserver")
	b, err := newBench(ctx)
	if err != nil {
		return err
	}
	done()

	// A row that fails should not cost the figures of the others.
	var results []*result
	var failures []error
	for _, r := range rows {
		done := trial.Step("%s: %s", r.name, r.title)
		result, err := b.measure(ctx, r, peers)
		done()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			failures = append(failures, fmt.Errorf("the row %s failed", r.name))
			continue
		}
		results = append(results, result)
		if *check {
			failures = append(failures, result.misses()...)
		}
	}
	folder := *out
	if !filepath.IsAbs(folder) {
		folder = filepath.Join(rig.Root(), folder)
	}
	setting := func(table string) string { return b.describe(ctx, table, peers) }
	return errors.Join(append(failures, report(os.Stdout, folder, results, setting))...)
}

func chooseRows() ([]*row, error) {
	names := strings.Split(*rowNames, ",")
	for _, name := range names {
		if !slices.ContainsFunc(allRows, func(r *row) bool { return r.name == name || r.table == name }) {
			return nil, fmt.Errorf("there is no row or table %q. There are:%s", name, describeRows())
		}
	}
	return slices.DeleteFunc(slices.Clone(allRows), func(r *row) bool {
		return !slices.Contains(names, r.name) && !slices.Contains(names, r.table)
	}), nil
}

func choosePeers() ([]*program, error) {
	var peers []*program
	for name := range strings.FieldsFuncSeq(*peerNames, func(c rune) bool { return c == ',' }) {
		peer := map[string]*program{"nginx": nginx, "haproxy": haproxy, "kubectl": kubectlProxy, "pgo": profileGuided()}[name]
		if filepath.IsAbs(name) {
			peer = otherBuild(filepath.Base(name)+" (other)", name)
		}
		if peer == nil {
			return nil, fmt.Errorf("the peer %q is none of nginx, haproxy, kubectl, pgo and an absolute path", name)
		}
		peers = append(peers, peer)
	}
	return peers, nil
}

func describeRows() string {
	var text strings.Builder
	for _, table := range tables {
		fmt.Fprintf(&text, "\n  %s:", table)
		for _, r := range allRows {
			if r.table == table {
				text.WriteString(" " + r.name)
			}
		}
	}
	return text.String() + "\n"
}

// amount is n, or a tenth of it under -short.
func amount(n int) int {
	if *short {
		return max(1, n/10)
	}
	return n
}
