// Command figures measures how many conflicts a controller still sees behind restatus,
// over enough direct conflicts for a percentage to mean something. It prints the table in docs/results.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"restatus.dev/tests/rig"
	"restatus.dev/tests/workload"
	"restatus.dev/tests/workload/trial"
)

// series is one workload to measure. It runs in batches without restatus until there are enough
// conflicts, and then for the same number of batches on each route.
type series struct {
	name     string
	workload workload.Workload
	batch    int
	busy     bool
	routes   []route
}

// route is one set of restatus flags, which becomes one row of the table.
type route struct {
	flags []string
	// goal is the largest share of the direct run's conflicts that may remain, in percent.
	goal float64
}

const noGoal = -1

var (
	mergeRule   = []string{"--rule", "releases.demo.restatus.dev=merge"}
	noCacheWait = []string{"--no-cache-wait"}
	updates     = []string{"--rescue", "status,updates"}

	allSeries = []series{
		{"policy", workload.Policy, 100, false, []route{{nil, 0}}},
		{"release", workload.Release, 200, false, []route{{nil, 1}, {mergeRule, 0}, {noCacheWait, noGoal}}},
		{"release-busy", workload.Release, 200, true, []route{{nil, 1}, {mergeRule, 0}}},
		{"finalizer", workload.Finalizer, 100, false, []route{{nil, 1}, {updates, 1}}},
		{"finalizer-scattered", workload.ScatteredFinalizer, 100, false, []route{{nil, noGoal}, {updates, 1}}},
		{"site", workload.Site, 100, false, []route{{nil, noGoal}, {updates, 1}}},
		{"kcm", workload.Deployments, 40, false, []route{{nil, 3}, {noCacheWait, noGoal}}},
	}

	only      = flag.String("series", "policy,release,release-busy,finalizer,finalizer-scattered,site,kcm", "the series to run")
	conflicts = flag.Int("conflicts", 500, "the least number of conflicts in each direct run")
	defaults  = flag.Bool("defaults-only", false, "run restatus with its default settings only")
	logs      = flag.String("logs", "", "run restatus at debug level, and keep its logs in this folder")
)

func main() {
	flag.Parse()
	trial.Main(run)
}

func run(ctx context.Context) error {
	var chosen []series
	for name := range strings.SplitSeq(*only, ",") {
		i := slices.IndexFunc(allSeries, func(s series) bool { return s.name == name })
		if i < 0 {
			return fmt.Errorf("there is no series %q", name)
		}
		chosen = append(chosen, allSeries[i])
	}
	lab, err := trial.Start(ctx)
	if err != nil {
		return err
	}
	var report report
	for _, s := range chosen {
		if err := s.measure(ctx, lab, &report); err != nil {
			return err
		}
	}
	fmt.Println("\n| Workload | Objects | Settings | 409s direct | Through restatus | Share | Waits earned | Goal | Reasons | Wrong or lost |")
	fmt.Println("|---|--:|---|--:|--:|--:|--:|--:|---|--:|")
	fmt.Println(strings.Join(report.rows, "\n"))
	return errors.Join(report.misses...)
}

// report collects the rows of the table, and the missed goals and damaged objects that fail the command.
type report struct {
	rows   []string
	misses []error
}

func (s series) measure(ctx context.Context, lab *trial.Lab, report *report) error {
	title := s.workload.Name
	if s.busy {
		title += ", CPU busy"
		for range 2 * runtime.NumCPU() {
			spinner, err := rig.Start(exec.Command("sh", "-c", "while :; do :; done"))
			if err != nil {
				return err
			}
			defer spinner.Kill()
		}
	}

	const mostBatches = 50
	var direct total
	for direct.conflicts < *conflicts {
		if direct.batches == mostBatches {
			return fmt.Errorf("%s: only %d conflicts in %d direct batches", title, direct.conflicts, mostBatches)
		}
		if err := direct.add(ctx, lab, s, "direct", trial.Direct); err != nil {
			return err
		}
	}
	for _, route := range s.routes {
		settings, flags := "defaults", route.flags
		if flags != nil {
			if *defaults {
				continue
			}
			settings = "`" + strings.Join(flags, " ") + "`"
		}
		if *logs != "" {
			flags = append([]string{"--log-level=debug"}, flags...)
		}
		var through total
		for range direct.batches {
			if err := through.add(ctx, lab, s, settings, trial.Through(flags...)); err != nil {
				return err
			}
		}
		share, goal := 100*float64(through.conflicts)/float64(direct.conflicts), "none"
		if route.goal != noGoal {
			goal = fmt.Sprintf("%g%%", route.goal)
			if 100*float64(through.conflicts-trial.PriceOfAWait*through.earned) > route.goal*float64(direct.conflicts) {
				report.misses = append(report.misses, fmt.Errorf("%s with %s: %.1f%% is over the goal of %s and %d for each wait earned",
					title, settings, share, goal, trial.PriceOfAWait))
			}
		}
		for _, line := range through.damage {
			report.misses = append(report.misses, errors.New(line))
		}
		report.rows = append(report.rows, fmt.Sprintf("| %s | %d | %s | %d | %d | %.1f%% | %d | %s | %s | %d |", title,
			s.batch*direct.batches, settings, direct.conflicts, through.conflicts, share, through.earned, goal, through.describeReasons(), len(through.damage)))
	}
	return nil
}

// total adds up the batches of one series on one route.
type total struct {
	batches, conflicts, earned int
	damage                     []string
	reasons                    map[string]int
}

// add runs one more batch.
func (t *total) add(ctx context.Context, lab *trial.Lab, s series, settings string, route trial.Route) error {
	t.batches++
	done := trial.Step("%s, %s, batch %d", s.name, settings, t.batches)
	result, err := lab.Run(ctx, s.workload, s.batch, route)
	if err != nil {
		return err
	}
	done()
	t.conflicts += result.Conflicts
	t.earned += int(result.Proxy.Sum("restatus_cache_waits_earned_total"))
	t.damage = slices.Concat(t.damage, result.Wrong, result.Lost)
	t.addReasons(result)
	if *logs == "" || route == trial.Direct {
		return nil
	}
	file, err := os.CreateTemp(*logs, s.name+"-*.log")
	if err != nil {
		return err
	}
	_, err = file.WriteString(result.ProxyLog)
	return errors.Join(err, file.Close())
}

// addReasons notes why restatus returned each 409 that the controller counted.
func (t *total) addReasons(result trial.Result) {
	if t.reasons == nil {
		t.reasons = map[string]int{}
	}
	for _, sample := range result.Proxy {
		if sample.Metric["outcome"] != "returned" {
			continue
		}
		reason := string(sample.Metric["reason"])
		switch name := sample.Metric["__name__"]; {
		case name == "restatus_conflicts_total":
			t.reasons[reason] += int(sample.Value)
		case name == "restatus_update_conflicts_total" && !result.StatusOnly:
			t.reasons["update: "+reason] += int(sample.Value)
		}
	}
}

func (t *total) describeReasons() string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(t.reasons)) {
		parts = append(parts, fmt.Sprintf("%d %s", t.reasons[reason], reason))
	}
	return strings.Join(parts, ", ")
}
