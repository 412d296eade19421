package history

import (
	"maps"
	"net/http"
	"slices"
)

// maxFollowUps is how many writes in a row may be rescued from hidden answers.
const maxFollowUps = 4

// checkAnswer requires that the answer matches the commit, unless it has to be hidden.
func (c *checker) checkAnswer(s step) {
	switch {
	case s.inDoubt():
	case !s.acknowledged():
		c.report(Answer, "the write was stored, but refused")
	case s.rescued() == (s.before.resourceVersion == s.sent.resourceVersion):
		c.report(Answer, "the outcome %q does not say whether the write was retried", s.outcome)
	case s.hasHiddenAnswer() && s.after != nil:
		c.checkHiddenAnswer(s)
	case s.rescued() && s.answer != nil && s.after != nil:
		c.checkTrueAnswer(s)
	case !s.after.isUnmarked(s.answer):
		c.report(Answer, "the answer is %s, but the server stored %s", s.answer, s.after)
	}
}

// named is the content of the version that the request names.
func (c *checker) named(s step) fields {
	if named := c.stored[s.sent.resourceVersion]; named != nil {
		return named.fields
	}
	return s.shown
}

func (c *checker) checkTrueAnswer(s step) {
	switch named := c.named(s); {
	case !s.after.isUnmarked(s.answer):
		c.report(Unearned, "the answer is %s, but the server stored %s", s.answer, s.after)
	case s.caller != fabric8 && s.before.fields.swapsSpec(s.shown) && s.before.fields.swapsSpec(named):
		c.report(Swapped, "the caller has not seen %v", s.before.fields.differences(s.shown))
	// If the rescue skipped nothing, the server's own answer is as good as a fresh read.
	case s.answer.marker == "" && !maps.Equal(s.before.fields, named) && !maps.Equal(s.before.fields, s.shown):
		c.report(Unmarked, "selfLink is empty")
	}
}

// checkHiddenAnswer requires that the answer shows no change that its writer had not been shown.
func (c *checker) checkHiddenAnswer(s step) {
	named := c.named(s)
	switch {
	case s.caller == fabric8 || !s.before.fields.swapsSpec(s.shown) && !s.before.fields.swapsSpec(named):
		c.report(Untrue, "the caller has not seen %v", s.before.fields.differences(s.shown))
	case s.answer.marker == "":
		c.report(Unmarked, "selfLink is empty")
	case s.sent.marker != "" && s.hidden > maxFollowUps:
		c.report(Endless, "it follows %d hidden answers", s.hidden)
	}

	want := s.shown.with(s.changes)
	foreign := slices.DeleteFunc(want.differences(s.answer.fields), func(f field) bool {
		// The answer is built on the base. Without a valid marker, the base is the stored version that the request
		// names, which lacks the caller's rescued writes since then. The caller has seen those older values before.
		_, meant := s.changes[f]
		// A patch has no such answer, since the caller's next patch would then undo its own write.
		isOlder := named[f] == s.answer.fields[f] || slices.ContainsFunc(s.earlier, func(known fields) bool { return known[f] == s.answer.fields[f] })
		isOwn := len(s.earlier) > 0 && s.earlier[0][f] != s.known[f]
		// The server ignores the status that an update carries, so the answer has the one from before it.
		isIgnored := s.verb == Update && f.ofStatus() && s.known[f] == s.answer.fields[f]
		return isIgnored || !meant && isOlder && !(isOwn && s.verb.method() == http.MethodPatch)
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
