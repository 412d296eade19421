package proxy

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

func TestARunningProxyFollowsItsPodsAnnotations(t *testing.T) {
	t.Parallel()
	volume := t.TempDir()
	annotate := func(pairs ...string) {
		// This is how the kubelet writes them.
		lines := []string{`kubernetes.io/config.source="api"`}
		for i := 0; i < len(pairs); i += 2 {
			lines = append(lines, fmt.Sprintf("restatus.dev/%s=%q", pairs[i], pairs[i+1]))
		}
		project(t, volume, map[string]string{"all": strings.Join(lines, "\n")})
	}
	annotate("strategy", "observe")
	s := start(t, "--strategy=observe", "--annotations", filepath.Join(volume, "all"), "--annotation-default=strategy=safe")
	o := create(t, widgets)
	s.watch(o.collection, o.following())
	becomes := func(want int) {
		t.Helper()
		eventually(t, "the answer to a stale write", want, func() int {
			stale := o.read().withCondition(unique("Step"))
			o.touch()
			return s.put(o.status, stale).StatusCode
		})
	}
	logs := func(text string) {
		t.Helper()
		eventually(t, "a log line with "+text, true, func() bool { return strings.Contains(s.Output(), text) })
	}
	becomes(http.StatusConflict)
	equal(t, "waits under observe", s.metric("restatus_cache_wait_seconds_count"), 0)

	annotate("log-level", "debug")
	// A write that arrives under observe is not held, even if the change comes in time to rescue it.
	logs("log-level=debug")
	becomes(http.StatusOK)
	logs("rescued a status write")
	equal(t, "the watch from before counts", s.metric("restatus_cache_wait_seconds_count") > 0, true)

	annotate("rules", "gadgets=safe,\n widgets=observe")
	becomes(http.StatusConflict)
	annotate("rules", "widgets=obsrve")
	logs("restatus.dev/rules: ")
	s.put(o.status, o.staleWrite()).returned("observe")

	annotate("rescue", "updates", "cache-wait", "false")
	logs("cache-wait=false")
	waits, stale := s.metric("restatus_cache_wait_seconds_count"), o.read().with(`metadata: {annotations: {ours: a}}`)
	o.touch()
	s.put(o.path, stale).rescued()
	equal(t, "waits", s.metric("restatus_cache_wait_seconds_count"), waits)

	annotate("stratgey", "observe")
	logs("looks like restatus.dev/strategy")
	becomes(http.StatusConflict)
}
