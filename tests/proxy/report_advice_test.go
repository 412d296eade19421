package proxy

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"restatus.dev/tests/rig"
)

func (s sidecar) report(args ...string) string {
	s.t.Helper()
	return try(rig.Run(patient(s.t), restatus(s.t, append([]string{"report", "--url", s.AdminURL}, args...)...)))(s.t)
}

func TestTheReportSuggestsARuleThatDoesRescueTheRest(t *testing.T) {
	t.Parallel()
	s := start(t, "--strategy", "observe", "--rule", "gadgets.proxy.test=strict")
	contains(t, s.report(), "No request has come through restatus")
	conflict := func(c client) reply {
		o := create(t, widgets)
		o.editStatus(`theirs: 1`)
		return c.put(o.status, o.created.with(`status: {ours: 1}`))
	}
	conflict(s.client)
	conflict(s.client)
	o := create(t, widgets)
	s.put(o.status, o.staleWrite())
	s.post(o.collection, widgets.manifest().with(`metadata: {name: %s}`, o.name))
	s.counts(3, "restatus_conflicts_total")

	const rules = "gadgets.proxy.test=strict,widgets.proxy.test=disjoint"
	contains(t, s.report(), "widgets.proxy.test", "0 rescued, 4 returned", "Status writes: 0 rescued, 3 returned", "rival (3)", `restatus.dev/rules: "`+rules+`"`, "Risk", "never rescued: create (1)")
	resource := s.reportJSON().list("resources")[0]
	resource.has(t, `{resource: widgets, rescued: 0, returned: 3, top_writers: [{manager: rival, conflicts: 3, own: 0}], other_conflicts: {create: 1}}`)
	suggestions := resource.list("suggestions")
	equal(t, "suggestions", len(suggestions), 1)
	suggestions[0].has(t, `{strategy: disjoint, rescues: 3}`)

	conflict(start(t, "--strategy", "observe", "--rule", y("%s", suggestions[0].text("annotation"))["restatus.dev/rules"].(string)).client).rescued()
}

func TestTheReportSaysWhyItCannotReadAnAddress(t *testing.T) {
	t.Parallel()
	s := start(t)
	for url, cause := range map[string]string{
		"http://" + try(rig.FreeAddr())(t): "refused",
		"https://" + s.Addr:                "speaks plain http",
		s.AdminURL + "/elsewhere":          "404",
	} {
		code, output := finish(t, restatus(t, "report", "--url", url))
		equal(t, "exit code", code, 1)
		contains(t, strings.ToLower(output), url, cause)
	}
}

func (s sidecar) reportJSON() doc {
	s.t.Helper()
	return try(parse([]byte(s.report("-o", "json"))))(s.t)
}

func TestTheReportShowsWhoChangedWhatAndKnowsTheControllersOwnLoops(t *testing.T) {
	each(t, map[string][]string{"safe": nil, "observe": {"--strategy", "observe"}}, func(t *testing.T, args []string) {
		s := start(t, args...)
		issuing, readiness := s.with("User-Agent", "issuing/1"), s.with("User-Agent", "readiness/1")
		conflict := func(other client, field string) {
			o := create(t, widgets)
			other.put(o.status, o.created.with(`status: {%s: a-value}`, field)).ok()
			issuing.put(o.status, o.created.with(`status: {revision: 1}`)).is(http.StatusConflict)
		}
		conflict(readiness, "notAfter")
		conflict(readiness, "notAfter")
		// Another program goes by the same name, and does not pass through the sidecar.
		conflict(admin(t).with("User-Agent", "readiness/1"), "scanned")
		s.counts(3, "restatus_conflicts_total")

		contains(t, s.report(), "2  readiness (its own loop) changed status.notAfter\n", "1  readiness changed status.scanned\n",
			"while the controller changed status.revision (needs disjoint)", "readiness (3, its own loop in 2)")
		lacks(t, s.report(), "a-value")
	})
}

func TestTheReportNeverRecommendsAStrategyThatCanLoseWrites(t *testing.T) {
	each(t, map[string]string{"observe": "observe", "safe": "safe", "merge": "merge"}, func(t *testing.T, strategy string) {
		s := start(t, "--strategy", strategy)
		for _, ours := range []string{"claimed", "failed"} {
			o := create(t, widgets)
			o.editStatus(`phase: claimed`)
			s.put(o.status, o.created.with(`status: {phase: %s}`, ours))
		}
		s.counts(1, "restatus_conflicts_total", "needs=merge")
		s.counts(1, "restatus_conflicts_total", "needs=overwrite")

		lacks(t, s.report(), "=merge", "=overwrite")
		if strategy == "merge" {
			contains(t, s.report(), "--strategy safe\n", "would have returned 1")
		} else {
			contains(t, s.report(), "Nothing to do", "2 cannot be shown to be safe")
		}
	})
}

func TestTheReportCountsEach409ThatTheControllerSaw(t *testing.T) {
	each(t, map[string][]string{
		"by default":    nil,
		"under observe": {"--strategy", "observe"},
		"in all scopes": {"--rescue", "status,updates,patches"},
	}, func(t *testing.T, args []string) {
		s, o, lease := start(t, args...), create(t, widgets), create(t, leases)
		lease.touch()
		var seen atomic.Int32
		var writers sync.WaitGroup
		for writer := range 4 {
			writers.Go(func() {
				c := s.with("User-Agent", fmt.Sprint("loop-", writer))
				for round := range 5 {
					read := o.read()
					for _, answer := range []reply{
						c.put(o.status, read.with(`status: {count: %d%d}`, round+1, writer)),
						c.put(o.status, o.read().withCondition(fmt.Sprint("C", writer, round))),
						c.put(o.path, read.with(`spec: {size: %d}`, writer+2)),
						c.patch(o.status, y(`status: {id: %d}`, writer).withVersionOf(read)),
						c.post(o.collection, widgets.manifest().with(`metadata: {name: %s}`, o.name)),
						c.put(lease.path, lease.created),
						c.send(http.MethodDelete, o.path, []byte(`{"preconditions": {"resourceVersion": "1"}}`)),
					} {
						if answer.StatusCode == http.StatusConflict {
							seen.Add(1)
						}
					}
				}
			})
		}
		writers.Wait()
		equal(t, "the requests that always conflict did", seen.Load() >= 60, true)
		s.reportJSON().has(t, `returned: %d`, seen.Load())
		contains(t, s.report(), fmt.Sprint(seen.Load(), " returned to the controller"))
	})
}

func TestARuleThatMatchesNothingIsNamedInTheReportAndTheLog(t *testing.T) {
	t.Parallel()
	s := start(t, "--rule", "widget.proxy.test=disjoint,configmaps=safe,things=strict")
	o, config := create(t, widgets), create(t, configMaps)
	s.put(config.path, config.created).ok()
	s.put("/apis/proxy.test/v1/namespaces/default/absents/a/status", o.created).is(http.StatusNotFound)
	s.put(o.status, o.created.withCondition("Ready")).ok()

	contains(t, s.report(), "The rule widget.proxy.test=disjoint has matched no write. Did you mean widgets.proxy.test?", "things=strict has matched no write.\n")
	lacks(t, s.report(), "configmaps=safe")
	named := func() (rules string) {
		for _, entry := range s.Logs("a rule has matched no write") {
			rules += entry.Field("rule") + ">" + entry.Field("meant") + " "
		}
		return rules
	}
	eventually(t, "the rules that are named at once", "widget.proxy.test=disjoint>widgets.proxy.test ", named)
	s.Stop()
	equal(t, "the rules that are named with the summary", named(), "widget.proxy.test=disjoint>widgets.proxy.test things=strict> ")
}

func TestTheSettingsInForceAreOneSeriesThatFollowsTheAnnotations(t *testing.T) {
	t.Parallel()
	file := writeFile(t, filepath.Join(t.TempDir(), "annotations"), "")
	s := start(t, "--annotations", file, "--rule", "jobs.batch=safe")
	s.counts(1, "restatus_settings_info", "strategy=safe", "rules=jobs.batch=safe", "rescue=status", "cache_wait=true")
	writeFile(t, file, "restatus.dev/strategy=\"strict\"\nrestatus.dev/rescue=\"status,updates\"\n")
	s.counts(1, "restatus_settings_info", "strategy=strict", "rescue=status,updates")
	equal(t, "series", s.metric("restatus_settings_info"), 1)
}
