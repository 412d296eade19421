package main

import (
	"strings"
	"testing"
)

func TestJudgeFailsOnlyOnOtherSideEffectsOrAMissedGoal(t *testing.T) {
	pods := func(a, b int) effects { return effects{{"pods created", "a"}: a, {"pods created", "b"}: b} }
	outcome := func(s setting, lines int, e effects) result { return result{s, conflicts{lines: lines}, e} }
	usual := outcome(direct, 100, pods(3, 3))

	for name, c := range map[string]struct {
		direct, other result
		complaint     string
	}{
		"exactly the goal":           {usual, outcome(recommended(), 2, pods(3, 3)), ""},
		"over the goal":              {usual, outcome(recommended(), 3, pods(3, 3)), "3 of 100 log lines"},
		"the price of a wait":        {usual, result{recommended(), conflicts{lines: 5, earned: 1}, pods(3, 3)}, ""},
		"more than that":             {usual, result{recommended(), conflicts{lines: 6, earned: 1}, pods(3, 3)}, "6 of 100 log lines"},
		"a setting with no goal":     {usual, outcome(through(), 50, pods(3, 3)), ""},
		"a pod too many":             {usual, outcome(through(), 0, pods(4, 3)), "a: 4 pods created, and 3 direct"},
		"differences that cancel":    {usual, outcome(through(), 0, pods(4, 2)), "b: 2 pods created, and 3 direct"},
		"an object with no pods":     {usual, outcome(through(), 0, effects{{"pods created", "a"}: 3}), "b: 0 pods created"},
		"the operator's own fix":     {usual, outcome(setting{name: "gate"}, 0, pods(4, 3)), ""},
		"no rescue":                  {usual, outcome(rescuing(), 0, pods(3, 3)), "nothing was rescued"},
		"no conflicts to begin with": {outcome(direct, 0, pods(3, 3)), outcome(recommended(), 0, pods(3, 3)), "nothing to compare"},
		"no side effects observed":   {outcome(direct, 100, nil), outcome(recommended(), 0, nil), "nothing to compare"},
	} {
		err := judge(operator{}, []result{c.direct, c.other})
		if (err == nil) != (c.complaint == "") || err != nil && !strings.Contains(err.Error(), c.complaint) {
			t.Errorf("%s: got %v, want a complaint of %q", name, err, c.complaint)
		}
	}
}

func TestWhatAnOperatorDoesToItselfIsNotHeldAgainstRestatus(t *testing.T) {
	keys := func(a int) effects { return effects{{"keys", "a"}: a, {"keys", "b"}: 2} }
	stalled := func(object string) effects { return effects{{stall, object}: 1} }
	for name, c := range map[string]struct {
		operator
		direct, through effects
		faults          int
	}{
		"an extra key direct":                   {operator{repeats: "keys"}, keys(3), keys(2), 0},
		"an extra key through restatus":         {operator{repeats: "keys"}, keys(2), keys(3), 1},
		"a key too few through restatus":        {operator{repeats: "keys"}, keys(3), keys(1), 1},
		"a stall with no rescue":                {operator{harmsItself: true}, stalled("a"), stalled("b"), 0},
		"a stall after a rescue":                {operator{harmsItself: true}, stalled("a"), stalled("a"), 1},
		"harm to one that does not harm itself": {operator{}, nil, stalled("b"), 1},
	} {
		r := result{conflicts: conflicts{rescuedObjects: map[string]bool{"a": true}}, effects: c.through}
		if faults := r.faults(c.operator, c.direct); len(faults) != c.faults {
			t.Errorf("%s: got %q, want %d faults", name, faults, c.faults)
		}
	}
}
