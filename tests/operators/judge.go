package main

import (
	"errors"
	"fmt"
	"strings"

	"restatus.dev/tests/workload/trial"
)

// goalPercent is the share of the direct run's log lines that a recommended setting may leave.
const goalPercent = 2

// judge says what is wrong with one operator's results, of which the first is the direct run.
func judge(o operator, results []result) error {
	direct := results[0]
	if direct.lines+direct.received == 0 || len(direct.effects) == 0 {
		return errors.New("the direct run had no conflicts or no side effects, so there is nothing to compare with")
	}
	var failures []error
	for _, r := range results[1:] {
		// An operator's own fix is run only for comparison.
		if !r.proxied {
			continue
		}
		if lines := r.faults(o, direct.effects); len(lines) > 0 {
			failures = append(failures, fmt.Errorf("%s: the side effects differ:\n  %s", r.name, strings.Join(lines, "\n  ")))
		}
		if r.mustRescue && r.rescued == 0 {
			failures = append(failures, fmt.Errorf("%s: nothing was rescued, so the run proves nothing", r.name))
		}
		if r.mustMeetGoal && 100*(r.lines-trial.PriceOfAWait*r.earned) > goalPercent*direct.lines {
			failures = append(failures, fmt.Errorf("%s: %d of %d log lines remain, which is over %d%% and %d for each wait earned",
				r.name, r.lines, direct.lines, goalPercent, trial.PriceOfAWait))
		}
	}
	return errors.Join(failures...)
}
