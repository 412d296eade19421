package history

import (
	"maps"
	"reflect"
	"slices"
)

// checkAnswer requires that the answer matches the commit. A rescued answer must also show no change that its
// writer had not read.
func (c *checker) checkAnswer(s step) {
	switch {
	case s.inDoubt():
	case !s.acknowledged():
		c.report(Answer, "the write was stored, but refused")
	case s.rescued() == (s.before.resourceVersion == s.sent.resourceVersion):
		c.report(Answer, "the outcome %q does not say whether the write was retried", s.outcome)
	case s.rescued() && s.answer != nil && s.after != nil:
		c.checkRescuedAnswer(s)
	case !reflect.DeepEqual(s.answer, s.after):
		c.report(Answer, "the answer is %s, but the server stored %s", s.answer, s.after)
	}
}

func (c *checker) checkRescuedAnswer(s step) {
	// If the rescue skipped nothing, the server's own answer is as good as a fresh read.
	if maps.Equal(s.before.fields, s.known) && reflect.DeepEqual(s.answer, s.after) {
		return
	}
	if s.answer.resourceVersion != s.sent.resourceVersion {
		c.report(Unearned, "the caller has not seen %v", s.before.fields.differences(s.known))
	} else if s.answer.marker == "" {
		c.report(Unmarked, "selfLink is empty")
	}

	want := s.known.with(s.changes)
	foreign := slices.DeleteFunc(want.differences(s.answer.fields), func(f field) bool {
		// The answer is built on the base. Without a valid marker, the base is the stored version that the request
		// names, which lacks the caller's rescued writes since then. The caller has seen those older values before.
		_, meant := s.changes[f]
		return !meant && slices.ContainsFunc(s.earlier, func(known fields) bool { return known[f] == s.answer.fields[f] })
	})
	newest := s.sent.generation
	if slices.ContainsFunc(s.changes.sorted(), func(f field) bool { return f.place == inSpec }) {
		newest++
	}
	switch {
	case len(foreign) > 0:
		c.report(Theirs, "the answer differs in %v", foreign)
	case s.answer.generation > newest:
		c.report(Theirs, "the answer has generation %d, but the caller had %d", s.answer.generation, s.sent.generation)
	}
}
