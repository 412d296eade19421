package proxy

import (
	"net"
	"net/http"
	"testing"

	"restatus.dev/tests/rig"
)

func TestObserveAnswersBeforeItLooksAndWritesNothing(t *testing.T) {
	each(t, wires, func(t *testing.T, w wire) {
		s, tap := startTapped(t, "--strategy", "observe")
		answered, o := make(chan struct{}), create(t, w.kind)
		tap.on(readTheirs, func(e exchange) {
			receive(t, "the answer", answered)
			e.forward()
		})
		theirs, ours := o.edit("%s", w.specEdit), o.created.withCondition("Ours")
		original := o.rival.speaking(w.encoding).put(o.status, ours)

		equal(t, "the 409", s.speaking(w.encoding).put(o.status, ours).returned("observe").body, original.body)
		close(answered)
		s.counts(1, "restatus_conflicts_total", "reason=observe", "cause=spec", "needs=safe")
		equal(t, "retries", len(tap.requests(retry)), 0)
		equal(t, "the stored object", o.read(), theirs)
	})
}

func TestObserveGivesUpLookingAndStillCounts(t *testing.T) {
	t.Parallel()
	s, tap := startTapped(t, "--strategy", "observe")
	tap.on(readTheirs, func(e exchange) { <-e.Context().Done() })
	o := create(t, widgets)
	s.put(o.status, o.staleWrite()).returned("observe")
	s.put(o.path, o.created).is(http.StatusConflict)
	s.counts(1, "restatus_conflicts_total", "reason=observe", "cause=unknown", "needs=none")
	s.counts(1, "restatus_other_conflicts_total", "verb=update")
}

func (s sidecar) conflicts() []doc {
	s.t.Helper()
	return try(parse([]byte(try(rig.Get(patient(s.t), s.AdminURL+"/conflicts"))(s.t))))(s.t).list("conflicts")
}

func TestConflictsNamesTheObjectTheOtherWriterAndThePaths(t *testing.T) {
	t.Parallel()
	s, o := start(t), create(t, widgets)
	base := o.rival.with("User-Agent", "bystander").patch(o.status, y(`status: {old: 1}`)).ok()
	o.rival.with("User-Agent", "autoscaler/2.0").patch(o.path, y("%s", widgets.specEdit)).ok()
	s.put(o.status, base.with(`status: {phase: Ready}`)).rescued()

	eventually(t, "conflicts", 1, func() int { return len(s.conflicts()) })
	s.conflicts()[0].has(t, `{group: proxy.test, resource: widgets, namespace: default, name: %s, outcome: rescued, cause: spec,
 writers: [autoscaler], their_paths: [spec.size], our_paths: [status.phase]}`, o.name)
}

func TestConflictsKeepsOnlyTheLatest(t *testing.T) {
	t.Parallel()
	const conflicts = 300
	s := startBefore(t, serve(t, alwaysConflict))
	var name string
	for range conflicts {
		name = unique("object")
		s.put(widgets.in("default")+"/"+name+"/status", y(`metadata: {resourceVersion: "1"}`)).is(http.StatusConflict)
	}
	s.counts(conflicts, "restatus_conflicts_total")
	kept := s.conflicts()
	equal(t, "some were dropped", len(kept) < conflicts, true)
	equal(t, "the last", kept[len(kept)-1].text("name"), name)
}

// A service mesh delivers traffic from outside the pod from 127.0.0.6.
func TestConflictsIsNotServedToOtherAddresses(t *testing.T) {
	t.Parallel()
	s := start(t)
	outside := s.with("X-Forwarded-For", "127.0.0.1").with("Authorization").tuned(func(transport *http.Transport) {
		transport.DialContext = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 6)}}).DialContext
	})
	outside.host = s.AdminURL
	outside.get("/conflicts").is(http.StatusForbidden)
	for _, page := range []string{"/metrics", "/healthz", "/readyz"} {
		outside.get(page).is(http.StatusOK)
	}
}

// The same line comes every few minutes, which a unit test shows on a simulated clock.
func TestASummaryIsLoggedAtTheEndIfThereWereConflicts(t *testing.T) {
	t.Parallel()
	s, idle, o := start(t), start(t), create(t, widgets)
	s.put(o.status, o.staleWrite()).rescued()
	s.put(o.path, o.created).is(http.StatusConflict)
	s.Stop()
	idle.Stop()
	equal(t, "summaries of an idle proxy", len(idle.Logs("summary")), 0)
	summaries := s.Logs("summary")
	if len(summaries) != 1 {
		t.Fatalf("%d summaries", len(summaries))
	}
	try(parse(doc(summaries[0]).json()))(t).has(t, `{rescued: 1, returned: 0, other: 1}`)
}

// `restatus report` of release 0.1 sends no header but Host, and fails on a strategy that it does not know.
func TestTheFirstReleasesReportIsNotToldOfDisjoint(t *testing.T) {
	t.Parallel()
	s, o := start(t, "--rule", "gadgets=disjoint"), create(t, widgets)
	o.editStatus(`theirs: 1`)
	s.put(o.status, o.created.with(`status: {ours: 1}`)).returned("state_changed")
	s.counts(1, "restatus_conflicts_total", "needs=disjoint")
	s.conflicts()[0].has(t, `needs: disjoint`)
	contains(t, s.report(), "widgets.proxy.test=disjoint")

	old := s.client
	old.host, old.header = s.AdminURL, http.Header{"User-Agent": nil}
	page := string(old.tuned(func(transport *http.Transport) { transport.DisableCompression = true }).get("/conflicts").is(http.StatusOK).body)
	contains(t, page, `"needs":"merge"`)
	lacks(t, page, "disjoint")

	// A client that asks gets that schema, whatever its headers are. One from a later release gets our newest.
	old = old.tuned(func(transport *http.Transport) { transport.DisableCompression = true })
	for _, schema := range []string{"2", "3"} {
		contains(t, string(old.get("/conflicts?schema="+schema).is(http.StatusOK).body), `"needs":"disjoint"`)
	}
	lacks(t, try(rig.Get(patient(t), s.AdminURL+"/conflicts?schema=1"))(t), "disjoint")
	old.get("/conflicts?schema=new").is(http.StatusBadRequest)
}
