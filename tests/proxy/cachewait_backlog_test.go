package proxy

import (
	"context"
	"testing"
	"time"
)

// waits is how many answers were held, and how many were not because the caller was busy.
func (s sidecar) waits() (held, skipped int) {
	s.t.Helper()
	return s.metric("restatus_cache_wait_seconds_count"), s.metric("restatus_cache_waits_skipped_total")
}

func TestAWorkerWithABacklogIsAnsweredAtOnce(t *testing.T) {
	t.Parallel()
	s, namespace, queue := start(t), newNamespace(t), make([]object, 100)
	for i := range queue {
		queue[i] = admin(t).create(namespace, widgets)
	}
	other := admin(t).create(namespace, widgets)
	s.watch(other.collection, "resourceVersion="+other.created.version()).reaches(other.touch())
	for _, o := range queue {
		s.put(o.status, o.created.with(`status: {count: 1}`)).ok()
	}
	if held, skipped := s.waits(); held == 0 || held > len(queue)/2 || skipped == 0 {
		t.Errorf("of %d answers, %d were held and %d were not", len(queue), held, skipped)
	}
}

func TestAStaleReadAfterASkippedWaitBringsTheWaitBack(t *testing.T) {
	t.Parallel()
	s, tap := startTapped(t)
	tap.slowWatches(func(context.Context) { time.Sleep(lag) })
	o := create(t, widgets)
	events, current := s.watch(o.collection, o.following()), o.touch()
	events.reaches(current)
	before, count := current, 0
	// write says whether its wait was skipped. An answer that is not held says less, since on a busy
	// machine a watch can be too late to be waited for.
	write := func() bool {
		_, skipped := s.waits()
		count++
		before, current = current, s.put(o.status, current.with(`status: {count: %d}`, count)).ok()
		_, skippedNow := s.waits()
		return skippedNow > skipped
	}
	eventually(t, "a skipped wait", true, write)

	s.put(o.status, before.with(`status: {count: -1}`)).returned("state_changed")
	// Any conflict makes its own object wait for a quarter of a second. The grant outlasts that.
	time.Sleep(300 * time.Millisecond)
	// The pause alone earns one wait at most.
	for range 2 {
		equal(t, "a skipped wait", write(), false)
	}
}
