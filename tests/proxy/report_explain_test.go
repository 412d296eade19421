package proxy

import (
	"testing"
	"time"
)

func TestAnUpdateIsExplainedAfterItsAnswerAndByReadsAlone(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		for _, c := range []struct{ theirs, ours, labels, ourPaths string }{
			{w.specEdit, finalizer, "cause=spec", "metadata.finalizers"},
			{`metadata: {labels: {a: b}}`, w.specEdit, "cause=metadata", "spec"},
		} {
			s, tap := startTapped(t)
			answered, o := make(chan struct{}), create(t, w.kind)
			tap.on(readTheirs, func(e exchange) {
				receive(t, "the answer", answered)
				e.forward()
			})
			theirs, ours := o.edit("%s", c.theirs), o.created.with("%s", c.ours)
			original := o.rival.speaking(w.encoding).put(o.path, ours)

			equal(t, "the 409", s.speaking(w.encoding).put(o.path, ours).returned("not_enabled").body, original.body)
			close(answered)
			s.counts(1, "restatus_update_conflicts_total", "resource="+w.resource, "verb=update", "outcome=returned", "reason=not_enabled", c.labels, "needs=safe")
			s.counts(1, "restatus_other_conflicts_total", "verb=update")
			equal(t, "status conflicts", s.metric("restatus_conflicts_total"), 0)
			equal(t, "writes", len(tap.requests(firstWrite, dryRun, retry)), 1)
			equal(t, "the stored object", o.read(), theirs)
			s.conflicts()[0].has(t, `{name: %s, scope: updates, writers: [rival]}`, o.name)
			contains(t, s.conflicts()[0].text("our_paths"), c.ourPaths)
		}
	})
}

func TestAtMostFiveUpdatesASecondAreExplainedAndAllAreCounted(t *testing.T) {
	t.Parallel()
	const conflicts = 100
	s, tap := startTapped(t)
	o := create(t, widgets)
	o.touch()
	began := time.Now()
	for range conflicts {
		s.put(o.path, o.created).returned("not_enabled")
	}
	allowed := 5 * (1 + int(time.Since(began)/time.Second))
	s.counts(conflicts, "restatus_update_conflicts_total")
	explained := s.metric("restatus_update_conflicts_total", "cause=metadata")
	if reads := len(tap.requests(readTheirs)); explained == 0 || reads > allowed {
		t.Errorf("%d were explained, with %d reads of theirs; at most %d are allowed", explained, reads, allowed)
	}
}

func TestTheReportSuggestsAScopeThatDoesRescueTheRest(t *testing.T) {
	t.Parallel()
	conflict := func(c client) (update, patch reply) {
		o, other := create(t, widgets), create(t, widgets)
		o.edit("%s", widgets.specEdit)
		other.touch()
		return c.put(o.path, o.created.with(finalizer)), c.patch(other.status, y(`status: {id: 1}`).withVersionOf(other.created))
	}
	s := start(t)
	conflict(s.client)
	s.counts(2, "restatus_update_conflicts_total")
	contains(t, s.report(), "Whole-object updates: 0 rescued, 1 returned", `restatus.dev/rescue: "status,updates,patches"`,
		"Locked patches: 0 rescued, 1 returned", "--rescue status,updates,patches", "rival (1)", "Risk")

	resource := s.reportJSON().list("resources")[0]
	suggested := y("%s", resource.list("updates.suggestions")[0].text("annotation"))["restatus.dev/rescue"].(string)
	update, patch := conflict(start(t, "--rescue", suggested).client)
	update.rescued()
	patch.rescued()
}

func TestAProtobufUpdateOfAKindWithoutASpecIsNotSaidToBeRescuable(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, configMaps, `{data: {a: old}, binaryData: {b: b2xk}}`)
	for _, member := range []string{`data: {a: %s}`, `binaryData: {b: %s}`} {
		read := o.read()
		o.edit(member, "dGhlaXJz")
		s.speaking(protobufType).put(o.path, read.with(member, "b3Vycw==")).returned("not_enabled")
	}
	s.counts(2, "restatus_update_conflicts_total", "cause=spec", "needs=none")
}
