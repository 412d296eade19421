package history

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// history is the record of a race: what the writers were told, and what the server accepted for each object name.
type history struct {
	attempts []*attempt
	commits  map[string][]commit
}

// checker replays the commits of one object after another.
type checker struct {
	found    Violations
	accepted Counts
	// refusals has the attempts that a fence may have refused, by caller and object.
	refusals map[[2]string][]*attempt
	// stored has every version by its resourceVersion, and storedBy the steps that were answered with it.
	stored   map[string]*version
	storedBy map[string][]step
	// firstWith has, for each object's managedFields, the resourceVersion at which they first appeared.
	firstWith map[uint64]string
	// unstored has the attempts, by ID, for which no commit has been seen yet.
	unstored map[string]*attempt
	// effective has the writes that changed something.
	effective map[*write]bool

	// steps has the object's commits so far. The last is the one being checked.
	steps []step
	// changedBy has the attempt that last changed each field of the object.
	changedBy map[field]*attempt
}

// step is a commit, together with the attempt that caused it.
type step struct {
	*attempt
	before, after *version
}

func (h history) check() (Violations, Counts) {
	c := &checker{
		found: Violations{}, accepted: Counts{}, refusals: map[[2]string][]*attempt{},
		stored: map[string]*version{}, storedBy: map[string][]step{}, firstWith: map[uint64]string{},
		unstored: map[string]*attempt{}, effective: map[*write]bool{},
	}
	for _, a := range h.attempts {
		c.unstored[a.id] = a
		if key := [2]string{a.caller, a.object}; a.metUnseenChange() || a.inDoubt() {
			c.refusals[key] = append(c.refusals[key], a)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.commits)) {
		c.replay(h.commits[name])
	}
	for _, a := range h.attempts {
		if c.unstored[a.id] != nil {
			c.checkUnstored(a)
		}
	}
	return c.found, c.accepted
}

func (c *checker) replay(commits []commit) {
	var before *version
	for _, commit := range commits {
		switch a := c.unstored[commit.attempt]; {
		case commit.created:
			c.steps, c.changedBy = nil, map[field]*attempt{}
		case a == nil:
			c.found[Answer] = append(c.found[Answer], fmt.Sprintf("no attempt is left to explain a commit by %q", commit.attempt))
		default:
			delete(c.unstored, a.id)
			s := step{a, before, commit.stored}
			c.steps = append(c.steps, s)
			c.checkStored(s, commit.gone())
			c.checkAnswer(s)
			if s.after != nil {
				c.storedBy[s.after.resourceVersion] = append(c.storedBy[s.after.resourceVersion], s)
			}
		}
		// The answer to a write that removes the object has the version before it.
		if v := commit.stored; v != nil && c.stored[v.resourceVersion] == nil {
			c.stored[v.resourceVersion] = v
			c.firstWith[v.managers] = cmp.Or(c.firstWith[v.managers], v.resourceVersion)
		}
		before = commit.stored
	}
}

// checkUnstored judges an attempt that the server never accepted.
func (c *checker) checkUnstored(a *attempt) {
	var class Class
	switch {
	case a.inDoubt() || a.code == http.StatusNotFound && a.current == nil:
		return
	// The server takes no new finalizer during deletion. An old copy may bring one back, and a writer
	// that has not looked at its answer may add one.
	case a.code == http.StatusUnprocessableEntity && !a.verb.ofStatus() && c.hasOutlastedAFence(a):
		return
	case a.code != http.StatusConflict && a.code != http.StatusNotFound:
		class = Answer
	// A resourceVersion is never reused, so a copy that was current after the refusal was current during it too.
	case a.current != nil && a.current.resourceVersion == a.sent.resourceVersion && maps.Equal(a.current.fields, a.known):
		if c.mayRefuse(a) {
			c.accepted[NeedlessRefusal]++
			return
		}
		class = Refusal
	default:
		return
	}
	c.found[class] = append(c.found[class], fmt.Sprintf("nothing was stored for %s, after %d refusals", a, c.refusedBefore(a)))
}

// report notes a fault in the current step, with the commits since the version that its writer sent.
func (c *checker) report(class Class, format string, args ...any) {
	const longest = 12
	lines := []string{fmt.Sprintf(format, args...)}
	sent := c.steps[len(c.steps)-1].sent.resourceVersion
	first := len(c.steps) - 1
	for first > max(0, len(c.steps)-longest) && c.steps[first].before.resourceVersion != sent {
		first--
	}
	for _, s := range c.steps[first:] {
		lines = append(lines, fmt.Sprintf("    on %s, %s", s.before.resourceVersion, s.attempt))
	}
	c.found[class] = append(c.found[class], strings.Join(lines, "\n"))
}
