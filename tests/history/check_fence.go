package history

import (
	"net/http"
	"slices"
)

// A fence refuses only so often, and only what it can see. These are the rules for what it may let
// through, and for what it may refuse although the copy is current.

// reportLoss reports a fault in what the current step stored, unless a fence had refused its copy as often as it must.
func (c *checker) reportLoss(class Class, format string, args ...any) {
	s := c.steps[len(c.steps)-1]
	switch {
	case !c.hasOutlastedAFence(s.attempt) || c.isKnownToBeOld(s):
		c.report(class, format, args...)
	case s.sent.marker != "":
		c.accepted[LossAtThirdTry]++
	default:
		c.accepted[LossAtSecondTry]++
	}
}

func (c *checker) hasOutlastedAFence(a *attempt) bool {
	refused := c.refusedBefore(a)
	return a.fenced && (refused >= 2 || refused == 1 && a.sent.marker == "")
}

// refusedBefore counts the writes of this caller, with or without a marker as this one, that may have
// been refused since its copy got its version.
func (c *checker) refusedBefore(a *attempt) (n int) {
	for _, other := range c.refusals[[2]string{a.caller, a.object}] {
		if other != a && other.ended > a.since && other.began < a.ended && (other.sent.marker == "") == (a.sent.marker == "") {
			n++
		}
	}
	return n
}

// isKnownToBeOld says that the body has the managedFields of a rescued body, and of no version since.
func (c *checker) isKnownToBeOld(s step) bool {
	if !s.fencedPut || s.sent.marker != "" || s.sent.managers == 0 {
		return false
	}
	for _, earlier := range slices.Backward(c.steps) {
		if earlier.before.managers == s.sent.managers {
			return false
		}
		if earlier.before.resourceVersion == s.sent.resourceVersion {
			break
		}
	}
	return true
}

// repeatsUnseenChange recognises a change to the value that a true answer has stepped over. Such a body
// is just what a writer sends that has seen the value, and leaves it alone.
func (c *checker) repeatsUnseenChange(s step, f field) bool {
	named := c.stored[s.sent.resourceVersion]
	namesIt := s.verb.method() == http.MethodPatch && !f.place.isList()
	return s.fenced && named != nil && named.fields[f] == s.changes[f] && !namesIt && !c.isKnownToBeOld(s)
}

// mayRefuse says whether a fence may stand at a current copy's version, and may take that copy for another.
func (c *checker) mayRefuse(a *attempt) bool {
	return a.metUnseenChange() && slices.ContainsFunc(c.storedBy[a.sent.resourceVersion], func(s step) bool {
		isFenced := s.caller == a.caller && (s.inDoubt() || s.answer != nil && s.answer.marker != "")
		base := c.stored[s.sent.resourceVersion]
		isKnownToBeFresh := a.sent.marker == "" && c.firstWith[a.sent.managers] == a.sent.resourceVersion && a.sent.managers != 0 &&
			s.rescued() && s.sent.marker == "" && base != nil && base.managers != s.before.managers
		return isFenced && !isKnownToBeFresh
	})
}
