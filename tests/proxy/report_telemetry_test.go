package proxy

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"restatus.dev/tests/rig"
)

func TestAConflictIsCountedByOutcomeCauseAndNeed(t *testing.T) {
	type conflict struct {
		edit   func(client, object)
		labels string
	}
	each(t, map[string]conflict{
		"metadata":    {func(_ client, o object) { o.touch() }, "outcome=rescued reason=none cause=metadata needs=strict"},
		"spec":        {func(_ client, o object) { o.edit("%s", widgets.specEdit) }, "outcome=rescued reason=none cause=spec needs=safe"},
		"a condition": {func(_ client, o object) { o.addCondition("Theirs") }, "outcome=rescued reason=none cause=status needs=safe"},
		"other state": {func(_ client, o object) { o.editStatus(`other: 1`) }, "outcome=returned reason=state_changed cause=status needs=disjoint"},
		"the same state": {
			func(c client, o object) { c.patch(o.status, y(`status: {phase: Theirs}`)).ok() },
			"outcome=returned reason=state_changed cause=own_write needs=overwrite",
		},
		"a new object": {
			func(c client, o object) { o.remove(); create(c.t, widgets, "metadata: {name: "+o.name+"}") },
			"outcome=returned reason=recreated needs=none",
		},
	}, func(t *testing.T, c conflict) {
		s, o := start(t), create(t, widgets)
		c.edit(s.client, o)
		s.put(o.status, o.created.with(`status: {phase: Ours}`))
		s.counts(1, "restatus_conflicts_total", strings.Fields("group=proxy.test resource=widgets "+c.labels)...)
		s.counts(1, "restatus_conflicts_total")
	})
}

func TestTheMetricsDescribeTheTrafficAndNameNoObject(t *testing.T) {
	t.Parallel()
	s, namespace := start(t), newNamespace(t)
	o := s.create(namespace, services)
	o.rival = admin(t)
	s.get(o.path).ok()
	s.get(o.collection).ok()
	s.get(o.path + "-absent").is(http.StatusNotFound)
	s.put(o.status, o.created.withCondition("First")).ok()
	s.put(o.status, o.staleWrite()).rescued()
	s.put(o.path, o.created).is(http.StatusConflict)
	s.patch(o.path, o.created).is(http.StatusConflict)

	for series, want := range map[string]int{
		"restatus_requests_total":                                      8,
		"restatus_requests_total verb=create code=201":                 1,
		"restatus_requests_total verb=get code=404":                    1,
		"restatus_requests_total verb=list code=200":                   1,
		"restatus_requests_total verb=update code=200":                 2,
		"restatus_status_writes_total group= resource=services":        2,
		"restatus_other_conflicts_total resource=services verb=update": 1,
		"restatus_other_conflicts_total resource=services verb=patch":  1,
		"restatus_conflicts_total":                                     1,
		"restatus_rescue_duration_seconds_bucket le=+Inf":              1,
		"restatus_rescue_attempts_bucket le=1":                         1,
		"restatus_build_info command=proxy version=" + rig.Version():   1,
	} {
		words := strings.Fields(series)
		s.counts(want, words[0], words[1:]...)
	}
	equal(t, "memory is reported", s.metric("process_resident_memory_bytes") > 1<<20, true)
	lacks(t, try(rig.Get(patient(t), s.AdminURL+"/metrics"))(t), o.name, namespace)
}

// mentions returns the log entries that name an object.
func (s sidecar) mentions(o object) (entries []string) {
	for _, entry := range s.Logs("") {
		if text := fmt.Sprint(entry); strings.Contains(text, o.name+" ") || strings.Contains(text, o.name+"]") {
			entries = append(entries, text)
		}
	}
	return entries
}

func TestARescueIsLoggedAtDebugAndAReturnedConflictAtInfo(t *testing.T) {
	each(t, map[string]int{"info": 0, "debug": 1}, func(t *testing.T, rescueEntries int) {
		s := start(t, "--log-level", []string{"info", "debug"}[rescueEntries])
		rescued, returned := create(t, widgets), create(t, widgets)
		s.put(rescued.status, rescued.staleWrite()).rescued()
		returned.editStatus(`phase: Theirs`)
		s.put(returned.status, returned.created.with(`status: {phase: Ours}`)).returned("state_changed")

		eventually(t, "entries on the returned conflict", 1, func() int { return len(s.mentions(returned)) })
		contains(t, s.mentions(returned)[0], "INFO", "widgets", "default", "state_changed", "status.phase")
		equal(t, "entries on the rescue", len(s.mentions(rescued)), rescueEntries)
	})
}

func TestReturnedConflictsAreLoggedAtALimitedRate(t *testing.T) {
	t.Parallel()
	const conflicts = 100
	s, o := start(t), create(t, widgets)
	o.editStatus(`phase: Theirs`)
	for range conflicts {
		s.put(o.status, o.created).returned("state_changed")
	}
	s.counts(conflicts, "restatus_conflicts_total")
	if entries := len(s.mentions(o)); entries == 0 || entries > conflicts/2 {
		t.Errorf("%d entries for %d conflicts", entries, conflicts)
	}
}

func TestNoLogOrReportHoldsATokenOrAValue(t *testing.T) {
	t.Parallel()
	s, stranger := start(t, "--log-level", "trace", "--strategy", "merge"), newAccount(t)
	for _, w := range []wire{{gadgets, jsonType}, {services, protobufType}} {
		caller, o := s.speaking(w.encoding), create(t, w.kind)
		o.edit(`metadata: {annotations: {note: classified-1}}`)
		answer := caller.put(o.status, o.created.withCondition("Ours")).rescued()
		caller.put(o.path, answer.with(`metadata: {annotations: {note: classified-6}}`)).returned("unseen_change")
		lacks(t, readFile(t, filepath.Join(s.StateDir, "fences.jsonl")), "classified", "note", o.name)
		caller.put(o.status, o.created.with(`metadata: {annotations: {note: classified-2}}`)).returned("collision")
		caller.with("Authorization", "Bearer "+stranger.BearerToken).put(o.status, o.created).is(http.StatusForbidden)
	}
	o := create(t, gadgets)
	o.editStatus(`{phase: classified-3}`)
	s.put(o.status, o.created.with(`status: {phase: classified-4}`)).returned("collision")
	// The server's refusal of the retry quotes the value.
	s.put(o.status, o.created.with(`status: {count: classified-5}`)).returned("rejected")
	s.counts(6, "restatus_conflicts_total")

	pages := try(rig.Get(patient(t), s.AdminURL+"/conflicts"))(t) + try(rig.Get(patient(t), s.AdminURL+"/metrics"))(t)
	s.Stop()
	s.logs(o.name)
	lacks(t, s.Output()+pages, "classified", s.Config().BearerToken, cluster.Admin().BearerToken, stranger.BearerToken)
}

func TestAFieldNameCannotForgeALineOfTheTextLog(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.Kill()
	cmd := try(s.Command())(t)
	cmd.Args = append(cmd.Args, "--log-format", "text")
	process := launch(t, cmd)
	says(t, process, "listening")

	o := create(t, widgets)
	o.editStatus(`"a\nforged \e[31m": 1`)
	s.put(o.status, o.created).returned("state_changed")
	process.Stop()
	contains(t, process.Output(), "INFO", o.name, "state_changed", "forged")
	lacks(t, process.Output(), "\nforged", "\x1b", `"level"`)
}

func TestALineAtDebugLevelNamesItsWriteAndItsRescue(t *testing.T) {
	t.Parallel()
	s, o := start(t, "--log-level=debug"), create(t, widgets)
	s.put(o.status, o.staleWrite()).rescued()
	s.logs(`"name":"write"`)
	contains(t, s.Logs("rescued a status write")[0].Field("spans"), "name:write", "verb:update", o.name, "name:rescue", "strategy:safe")
}
