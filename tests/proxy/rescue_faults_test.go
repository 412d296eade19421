package proxy

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"
)

func TestARescueThatBreaksNeverMisreportsTheWrite(t *testing.T) {
	each(t, map[string]func(exchange){
		"the connection closes before the server acts": func(e exchange) { hangUp(e.Request) },
		"the connection closes after":                  func(e exchange) { e.apply(); hangUp(e.Request) },
		"the stream is reset after":                    func(e exchange) { e.apply(); panic(http.ErrAbortHandler) },
		"a gateway answers 504 after":                  func(e exchange) { e.apply(); e.fail(http.StatusGatewayTimeout) },
		"the server answers 500 before":                func(e exchange) { e.fail(http.StatusInternalServerError) },
		"the answer breaks off": func(e exchange) {
			answer := e.apply()
			answer.Body.Truncate(answer.Body.Len() / 2)
			e.answer(answer)
			flush(e.w)
			hangUp(e.Request)
		},
	}, func(t *testing.T, fault func(exchange)) {
		for _, encoding := range encodings {
			for _, step := range []string{firstWrite, readTheirs, readBase, dryRun, retry} {
				if step != dryRun || encoding == protobufType {
					breakRescue(t, encoding, step, fault)
				}
			}
		}
	})
}

func TestARescueDoesNotWaitForEverOnARead(t *testing.T) {
	each(t, map[string]string{readTheirs: readTheirs, readBase: readBase, dryRun: dryRun}, func(t *testing.T, step string) {
		breakRescue(t, protobufType, step, func(e exchange) {
			e.apply()
			<-e.Context().Done()
		})
	})
}

func breakRescue(t *testing.T, encoding, step string, fault func(exchange)) {
	s, tap := startTapped(t)
	defer s.Kill()
	tap.on(step, fault)
	o := create(t, services)
	caller, ours := s.speaking(encoding), o.contestedWrite()
	original := o.rival.speaking(encoding).put(o.status, ours)

	answer, err := caller.attempt(patient(t), http.MethodPut, o.status, caller.encode(ours))
	where := encoding + ", " + step
	equal(t, where+": the step was reached", len(tap.requests(step)) > 0, true)
	if step != firstWrite && step != retry {
		if err != nil {
			t.Fatalf("%s: %v", where, err)
		}
		equal(t, where+": the 409", answer.is(http.StatusConflict).body, original.body)
		// A read that hangs uses up the rescue's time.
		if outcome := answer.outcome(); outcome != "returned; reason=exhausted" {
			equal(t, where+": outcome", outcome, "returned; reason=upstream")
		}
		equal(t, where+": conditions", o.read().conditions(), "Theirs")
		return
	}
	equal(t, where+": writes sent", len(tap.requests(firstWrite, retry)), slices.Index([]string{firstWrite, retry}, step)+1)
	// A broken connection also tells the caller that the result is unknown, so it is as good as a 5xx.
	if err == nil {
		equal(t, where+": the class of the code", answer.isStatus().StatusCode/100, 5)
		equal(t, where+": Retry-After", answer.Header.Get("Retry-After"), "")
	}
}

func TestARescueEndsWhenTheCallerLeaves(t *testing.T) {
	each(t, protocols, func(t *testing.T, protocol func(client) client) {
		s, tap := startTapped(t)
		o := create(t, widgets)
		ctx, leave := context.WithCancel(patient(t))
		tap.on(readTheirs, func(e exchange) {
			leave()
			<-e.Context().Done()
		})
		_, err := protocol(s.client).attempt(ctx, http.MethodPut, o.status, o.staleWrite().json())
		equal(t, "the caller left", err != nil, true)

		s.counts(1, "restatus_conflicts_total", "outcome=returned")
		receive(t, "the end of the read", tap.requests(readTheirs)[0].Context().Done())
		equal(t, "retries", len(tap.requests(retry)), 0)
	})
}

func TestA429EndsTheRescue(t *testing.T) {
	each(t, map[string]string{readTheirs: readTheirs, readBase: readBase, dryRun: dryRun, retry: retry}, func(t *testing.T, step string) {
		s, tap := startTapped(t)
		tap.on(step, func(e exchange) { e.fail(http.StatusTooManyRequests) })
		o := create(t, services)
		s.speaking(protobufType).put(o.status, o.contestedWrite()).returned("overloaded")
		equal(t, "requests of that step", len(tap.requests(step)), 1)
		equal(t, "conditions", o.read().conditions(), "Theirs")
	})
}

func TestAConflictStormIsRescuedOnlyUpToALimit(t *testing.T) {
	t.Parallel()
	const callers, limit = 100, 64
	s, tap := startTapped(t)
	var objects []object
	for range callers {
		objects = append(objects, create(t, widgets))
	}
	// All conflicts reach the proxy at one moment, and no rescue gets past its first read.
	var arrived sync.WaitGroup
	arrived.Add(callers)
	conflict := func(e exchange) {
		arrived.Done()
		arrived.Wait()
		e.fail(http.StatusConflict)
	}
	tap.on(firstWrite, conflict)
	tap.on(retry, conflict)
	tap.on(readTheirs, func(e exchange) { <-e.Context().Done() })

	var answers []<-chan reply
	for _, o := range objects {
		answers = append(answers, s.inBackground(http.MethodPut, o.status, o.created))
	}
	for _, answer := range answers {
		receive(t, "an answer", answer).is(http.StatusConflict)
	}
	s.counts(callers-limit, "restatus_conflicts_total", "reason=overloaded")
	equal(t, "rescues begun", len(tap.requests(readTheirs)), limit)

	tap.on(retry, nil)
	tap.on(readTheirs, nil)
	s.put(objects[0].status, objects[0].staleWrite()).rescued()
}
