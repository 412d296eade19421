//go:build soak

package proxy

import (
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
