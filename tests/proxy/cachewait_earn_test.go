package proxy

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"
)

const alwaysWait = "--cache-wait=always"

// holds is how many answers were held at all.
func (s sidecar) holds() int {
	s.t.Helper()
	return s.metric("restatus_cache_wait_seconds_count")
}

func TestAnswersAreHeldOnlyAfterAConflictThatAHoldWouldHavePrevented(t *testing.T) {
	type story struct {
		flags  string
		earned int
		play   func(client, object)
	}
	createTwice := func(c client, o object) {
		manifest := widgets.manifest().set("metadata.name", "child")
		c.post(o.collection, manifest).is(http.StatusCreated)
		c.post(o.collection, manifest).is(http.StatusConflict)
	}
	each(t, map[string]story{
		"a status from before its own": {"", 1, func(c client, o object) {
			c.put(o.status, o.created.with(`status: {count: 1}`)).ok()
			c.put(o.status, o.created.with(`status: {count: 2}`)).returned("state_changed")
		}},
		"an update from before its own": {"", 1, func(c client, o object) {
			c.put(o.path, o.created.with(finalizer)).ok()
			c.put(o.path, o.created.with(finalizer)).returned("not_enabled")
		}},
		"a rescued status from before its own update": {"", 1, func(c client, o object) {
			c.put(o.path, o.created.with(finalizer)).ok()
			c.put(o.status, o.created.withCondition("Ours")).rescued()
		}},
		"a second create":                {"", 1, createTwice},
		"a second create, under observe": {"--strategy=observe", 0, createTwice},
		"a create of someone else's object": {"", 0, func(c client, o object) {
			c.patch(o.path, y(finalizer)).ok()
			c.post(o.collection, widgets.manifest().set("metadata.name", o.name)).is(http.StatusConflict)
		}},
		"someone else's edit": {"", 0, func(c client, o object) {
			c.patch(o.path, y(finalizer)).ok()
			c.put(o.status, o.staleWrite()).rescued()
		}},
		"creates, each with a status, and no pause": {"", 0, func(c client, o object) {
			for range 40 {
				child := c.create(o.created.text("metadata.namespace"), widgets)
				c.put(child.status, child.created.withCondition("Ours")).ok()
			}
		}},
	}, func(t *testing.T, c story) {
		// A watch that a busy machine makes late is not waited for, and then nothing is earned.
		eventually(t, "the waits earned, and the next answers held", [2]int{c.earned, c.earned}, func() [2]int {
			s, o := start(t, strings.Fields(c.flags)...), admin(t).create(newNamespace(t), widgets)
			s.watch(o.collection, "resourceVersion="+o.created.version())
			c.play(s.client, o)
			before := s.holds()
			s.put(o.status, o.read().withCondition("Next")).ok()
			return [2]int{s.metric("restatus_cache_waits_earned_total"), s.holds() - before}
		})
	})
}

// The controller stamps its status for each event, unless the event has the version of its last answer.
func TestAControllerThatDropsTheEventOfItsOwnStampComesToRest(t *testing.T) {
	const looping = 3
	type outcome struct {
		flags         string
		stamps, holds int
	}
	each(t, map[string]outcome{"by default": {"", 1, 0}, "always": {alwaysWait, looping, looping}}, func(t *testing.T, want outcome) {
		// Even direct it relies on the answer coming before the event, which a busy machine can upset.
		eventually(t, "what it did", want, func() outcome {
			s, tap := startTapped(t, strings.Fields(want.flags)...)
			tap.slowWatches(func(context.Context) { time.Sleep(lag) })
			o := create(t, widgets)
			events, current, stamps := s.watch(o.collection, o.following()), o.created, 0
			for isDropped := false; !isDropped && stamps < looping; stamps++ {
				answer := s.inBackground(http.MethodPut, o.status, current.set("status.stamp", stamps))
				current = asDoc(events.next()["object"])
				isDropped = len(answer) > 0
				(<-answer).ok()
			}
			return outcome{want.flags, stamps, s.holds()}
		})
	})
}
