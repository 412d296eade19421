//go:build soak

package proxy

import (
	"context"
	"net/http"
	"testing"
	"time"
)

func TestSoakAnAnswerIsForgottenAfterTenMinutesAndStillOpensNothing(t *testing.T) {
	s, o := start(t), create(t, widgets)
	o.edit("%s", widgets.specEdit)
	sent := o.created.withCondition("Ours")
	answer := s.put(o.status, sent).rescued()
	// The time itself is what is tested.
	time.Sleep(10*time.Minute + time.Second)

	s.put(o.path, sent.withVersionOf(answer)).is(http.StatusConflict)
	s.put(o.path, answer.with(finalizer)).returned("not_enabled")
	o.read().has(t, "%s", widgets.specEdit)
}

func TestSoakAQuietControllerNeverRacesItsOwnCache(t *testing.T) {
	const races = 4
	for name, c := range map[string]struct {
		args  []string
		stale int
	}{"without the wait": {[]string{"--no-cache-wait"}, races}, "with it": {[]string{alwaysWait}, 0}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, tap := startTapped(t, c.args...)
			tap.slowWatches(func(context.Context) { time.Sleep(lag) })
			namespace := newNamespace(t)
			o := admin(t).create(namespace, services)
			store, current := serviceCache(t, s.Config(), namespace), o.created
			write := func() {
				current = s.put(o.status, current.with(`status: {conditions: null}`).withCondition(unique("Step"))).ok()
			}
			// The worst start is a backlog that has used up all the time for waiting.
			for range 100 {
				write()
			}
			stale := 0
			for range races {
				// The controller is woken by a timer, so there is no recent watch event to justify a wait.
				time.Sleep(time.Minute)
				write()
				if cachedVersion(store, current) != current.version() {
					stale++
				}
			}
			equal(t, "stale reads", stale, c.stale)
		})
	}
}
