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
	// write reports whether its cache wait was skipped. It reads the counter of skipped waits, since an answer
	// also goes out at once if a busy machine has left the watch too far behind.
	write := func() bool {
		_, skipped := s.waits()
		count++
		before, current = current, s.put(o.status, current.with(`status: {count: %d}`, count)).ok()
		_, skippedNow := s.waits()
		return skippedNow > skipped
	}
	// restatus blames a conflict on a skipped wait only within a second, so try again if the machine stalled for longer.
	eventually(t, "a stale write soon after a skipped wait", true, func() bool {
		began := time.Now()
		if !write() {
			return false
		}
		s.put(o.status, before.with(`status: {count: -1}`)).returned("state_changed")
		return time.Since(began) < time.Second
	})
	// After any conflict, answers about that object are held for 250 ms. Sleep past that, so that only
	// the waiting time that was granted for the stale read can explain a wait.
	time.Sleep(300 * time.Millisecond)
	// The sleep by itself earns enough time for at most one wait, so check two writes.
	for range 2 {
		equal(t, "a skipped wait", write(), false)
	}
}
