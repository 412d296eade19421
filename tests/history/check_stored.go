package history

import "maps"

// checkStored requires that a commit made exactly its writer's changes, on the values that the writer knew.
//
// It does not require that the writer knew the other fields. A decision may rest on one that has changed,
// which is write skew, and restatus allows that. The rules for deletes and finalizers are stricter.
func (c *checker) checkStored(s step, gone bool) {
	if s.sent.uid != s.before.uid {
		c.report(Edit, "the write was meant for an earlier object of this name")
	}
	if s.verb == Delete && !maps.Equal(s.before.fields, s.known) {
		c.reportLoss(Deletion, "the deleter had not seen %v", s.before.fields.differences(s.known))
	}
	if s.after == nil {
		return
	}
	// The answer to a write that removes the object repeats the request, and was never stored.
	if s.after.marker != "" && !gone {
		c.report(Marker, "selfLink is %q", s.after.marker)
	}
	c.checkPremises(s)
	c.checkEffect(s)
	c.checkCleanup(s)

	changed := s.before.fields.differences(s.after.fields)
	if len(changed) > 0 {
		if c.effective[s.write] {
			c.reportLoss(Twice, "a resent request changed %v again", changed)
		}
		c.effective[s.write] = true
	}
	for _, f := range changed {
		c.changedBy[f] = s.attempt
	}
}

// checkPremises requires that each changed field had the value from which the writer decided.
func (c *checker) checkPremises(s step) {
	for _, f := range s.changes.sorted() {
		switch {
		case f == deleting || s.before.fields[f] == s.known[f] || c.repeatsOwnCondition(s, f):
		case c.repeatsUnseenChange(s, f):
			c.accepted[SameChange]++
		default:
			c.reportLoss(classOf(f), "%s was changed from %q to %q, but it was %q", f, s.known[f], s.changes[f], s.before.fields[f])
		}
	}
}

// repeatsOwnCondition recognises the only repeated change that restatus rescues: a caller sends a condition that
// it has already stored, together with something new. The deployment controller does so in every first sync.
func (c *checker) repeatsOwnCondition(s step, f field) bool {
	last := c.changedBy[f]
	return f.place == inConditions && s.before.fields[f] == s.changes[f] && last != nil && last.caller == s.caller &&
		!maps.Equal(s.before.fields, s.before.fields.with(s.changes))
}

func (c *checker) checkEffect(s step) {
	want := s.before.fields.with(s.changes)
	for _, f := range want.differences(s.after.fields) {
		class := classOf(f)
		if _, meant := s.changes[f]; meant && c.repeatsUnseenChange(s, f) {
			// The body had no change here, so a later one by someone else has stayed.
			c.accepted[SameChange]++
			continue
		} else if meant {
			class = Dropped
		}
		c.reportLoss(class, "%s is %q, not %q", f, s.after.fields[f], want[f])
	}
	// If another writer's value stays, that writer can be thought of as having written a moment later. That does
	// not hold for the writer's own earlier change, so a request that sends the older value must be refused.
	for _, f := range s.sent.fields.differences(s.after.fields) {
		_, meant := s.changes[f]
		if last := c.changedBy[f]; !meant && s.states(f) && last != nil && last.writer == s.writer && s.after.fields[f] == want[f] {
			c.report(Dropped, "%s was sent as %q, but keeps the writer's earlier %q", f, s.sent.fields[f], s.after.fields[f])
		}
	}
}

// checkCleanup requires that whoever removed the guard knew of every resource, and so has cleaned it up.
func (c *checker) checkCleanup(s step) {
	if s.before.fields[guard] == "" || s.after.fields[guard] != "" {
		return
	}
	for _, f := range s.before.fields.differences(s.known) {
		if f.isResource() && s.before.fields[f] != "" {
			c.reportLoss(Leak, "the guard was removed by a writer that had not seen %s=%q", f, s.before.fields[f])
		}
	}
}
